"""What is stored for a series: a small head, and its numbers in pages.

A new bin changes the head and one page, so a commit writes about two kilobytes for it.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from stream_hawkes.engine.spike_alerts import SpikeWatch
from stream_hawkes.engine.state import State
from stream_hawkes.models import volume_history
from stream_hawkes.models.volume_history import DAY_S, HOUR_S, VolumeHistory, bins_in

PAGE_BINS = 64
MAX_HORIZON_BINS = 10_080
_MIN_EXPIRY_BINS = 60

# time, count, stimulus, bin_s, source, position
Row = tuple[float, float, float, float, str, int]


class Spans(NamedTuple):
    """The lengths, in bins, that follow from a bin width and the settings."""

    block: int
    recent: int
    horizon: int
    refit: int
    scored: int  # how much of a forecast is evaluated
    trial: int  # between forecasts that are kept for evaluation
    expiry: int


@lru_cache(maxsize=1024)
def spans_of(
    bin_s: float, horizon_s: float | None, refit_s: float | None, expiry_s: float
) -> Spans:
    recent = volume_history.recent_bins(bin_s)
    horizon_s = horizon_s or (DAY_S if bin_s <= HOUR_S else 30 * bin_s)
    horizon = min(math.ceil(horizon_s / bin_s), MAX_HORIZON_BINS)
    scored = min(horizon, recent // 2)
    usual_refit = bins_in(min(max(6 * bin_s, HOUR_S), DAY_S), bin_s)
    return Spans(
        block=volume_history.block_bins(bin_s),
        recent=recent,
        horizon=horizon,
        refit=bins_in(refit_s, bin_s) if refit_s else usual_refit,
        scored=scored,
        trial=usual_refit * math.ceil(scored / 3 / usual_refit),
        expiry=max(_MIN_EXPIRY_BINS, bins_in(expiry_s, bin_s)),
    )


class Series(msgspec.Struct, array_like=True, gc=False):
    """Bin `i` starts at `origin + i * bin_s`. Bins from `first` to before `end` are kept."""

    bin_s: float = 0.0  # 0 until the rows in `held` show it
    origin: float = 0.0
    watch: SpikeWatch | None = None
    first: int = 0
    end: int = 0
    first_block: int = 0  # block means are kept from here up to `first`
    stimulus_end: int | None = None
    observed: int = 0
    # The next forecast is due at this `end` once `news_wanted` more counts have come, else later.
    refit_at: float = -math.inf
    stale_at: float = -math.inf
    news_wanted: float = 0.0
    alarm: float = math.inf  # a count above this brings the next forecast forward
    plans: int = 0  # planned bins changed since `end` last moved
    # Daily bins before the last change of clocks started at `origin_before + i * bin_s`.
    clocks_changed_at: int | None = None
    origin_before: float = 0.0
    # Rows that wait for later ones to show the bin width, or to confirm a leap in time.
    held: list[Row] = []
    only_row: Row | None = None  # the first count, until a second one bears out its time
    unbroken_since: float = 0.0
    heard_in_sweep: int = 0
    heard_at: float = 0.0

    def start_of(self, index: int) -> float:
        return self.origin + index * self.bin_s

    def awaits(self, row: Row) -> bool:
        """Whether this is the next bin of a series in good order, as nearly every row is."""
        return (
            row[0] == self.origin + self.end * self.bin_s
            and (row[3] == self.bin_s or row[3] != row[3])
            and self.observed > 1
            and not self.held
        )


def page_keys(series_id: str, start: int, end: int) -> list[str]:
    pages = range(start // PAGE_BINS, (end - 1) // PAGE_BINS + 1)
    return [f"{page}:{series_id}" for page in pages]


_EMPTY_PAGE = np.full(PAGE_BINS, np.nan)


def read_pages(pages: Mapping[str, np.ndarray], series_id: str, start: int, end: int) -> np.ndarray:
    if end <= start:
        return np.empty(0)
    joined = np.concatenate([pages.get(k, _EMPTY_PAGE) for k in page_keys(series_id, start, end)])
    return joined[start % PAGE_BINS :][: end - start]


class Column:
    """One number per series and index, NaN until it is set."""

    def __init__(self, state: State, name: str) -> None:
        self._table = state.table(name, np.ndarray)

    def set(self, series_id: str, index: int, value: float) -> float:
        """Return the value that was there."""
        page = self._page_to_change(series_id, index)
        previous, page[index % PAGE_BINS] = page.item(index % PAGE_BINS), value
        return previous

    def write(self, series_id: str, start: int, values: np.ndarray) -> None:
        while len(values):
            room = self._page_to_change(series_id, start)[start % PAGE_BINS :][: len(values)]
            room[:] = values[: len(room)]
            start, values = start + len(room), values[len(room) :]

    def _page_to_change(self, series_id: str, index: int) -> np.ndarray:
        key = f"{index // PAGE_BINS}:{series_id}"
        page = self._table.rows.get(key)
        return self._table.put(key, _EMPTY_PAGE.copy() if page is None else page)

    def read(self, series_id: str, start: int, end: int) -> np.ndarray:
        return read_pages(self._table.rows, series_id, start, end)

    def release(self, series_id: str, start: int, end: int) -> None:
        """Free the pages from the one that holds `start` to before the one that holds `end`."""
        for key in page_keys(series_id, start, end + 1)[:-1]:
            self._table.pop(key)


class Bins:
    """Every series' recent counts and stimulus, and the block means of the weeks before."""

    def __init__(self, state: State, name: str) -> None:
        self.counts = Column(state, f"{name}_counts")
        self.stimulus = Column(state, f"{name}_stimulus")
        self._blocks = Column(state, f"{name}_blocks")

    def history(self, series_id: str, series: Series, spans: Spans) -> VolumeHistory:
        kept = series.end - series.first
        if series.stimulus_end is None:
            stimulus = np.full(kept + spans.horizon, np.nan)
        else:
            stimulus = self.stimulus.read(series_id, series.first, series.end + spans.horizon)
        return VolumeHistory(
            series.bin_s,
            self._blocks.read(series_id, series.first_block, series.first // spans.block),
            self.counts.read(series_id, series.first, series.end),
            stimulus[:kept],
            stimulus[kept:],
        )

    def trim(self, series_id: str, series: Series, spans: Spans) -> None:
        """Fold the bins that are no longer recent into block means."""
        blocks = (series.end - spans.recent - series.first) // spans.block
        if blocks * spans.block < PAGE_BINS:
            return
        first = series.first + blocks * spans.block
        oldest = series.end // spans.block - volume_history.remembered_blocks(series.bin_s)
        oldest = min(max(oldest, series.first_block), first // spans.block)
        fold_from = max(oldest, series.first // spans.block)
        old = self.counts.read(series_id, fold_from * spans.block, first).reshape(-1, spans.block)
        sums, seen = np.nansum(old, axis=1), np.isfinite(old).sum(axis=1)
        for block in np.flatnonzero(seen).tolist():
            self._blocks.set(series_id, fold_from + block, sums[block] / seen[block])
        self._blocks.release(series_id, series.first_block, oldest)
        self.counts.release(series_id, series.first, first)
        self.stimulus.release(series_id, series.first, first)
        series.first, series.first_block = first, oldest

    def drop(self, series_id: str, series: Series, spans: Spans) -> None:
        self.counts.release(series_id, series.first, series.end + PAGE_BINS)
        self._blocks.release(series_id, series.first_block, series.first // spans.block + PAGE_BINS)
        if series.stimulus_end is not None:
            self.stimulus.release(series_id, series.first, series.stimulus_end + PAGE_BINS)
