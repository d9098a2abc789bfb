"""Counts per bin in; forecasts, evaluations and spike alerts out.

The rules for a row, which docs/volumes.md spells out:

- A bin that no row names is missing, not zero.
- A row for an earlier bin fills or corrects it while that bin is still kept. Later forecasts and
  evaluations use it; the spike detector sees only each new bin's first count.
- A row with a stimulus and no count plans that bin's stimulus.
- A row that would push most of the history out waits for the next row to confirm it.

Everything is decided row by row, so batch boundaries change nothing.
"""

import math

import msgspec
import numpy as np

from stream_hawkes.engine import series_grid as grid
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series_expiry import Sweeps, sweep
from stream_hawkes.engine.series_forecaster import SeriesForecaster
from stream_hawkes.engine.series_rows import Bins, Row, Series, Spans, spans_of
from stream_hawkes.engine.spike_alerts import new_watch, observe
from stream_hawkes.engine.state import State
from stream_hawkes.errors import InputError
from stream_hawkes.events import Events
from stream_hawkes.messages.base import reject
from stream_hawkes.messages.volumes import VolumeForecast
from stream_hawkes.models.volume import MIN_OBSERVED_BINS
from stream_hawkes.models.volume_history import VolumeHistory
from stream_hawkes.models.volume_network import Networks
from stream_hawkes.settings import Settings

_UNBROKEN_GAP_BINS = 12
_PLANS_ANSWERED = (1, 8, 64, 512)


class NotEnoughHistory(InputError):
    """The series cannot be forecast yet."""


class SeriesEngine:
    """The series of one partition. Its tables' names start with `name`.

    `networks` stands in for the shipped correction, to score one that has not seen these series.
    """

    def __init__(
        self,
        settings: Settings,
        state: State,
        name: str,
        rules: Rules,
        networks: Networks | None = None,
    ) -> None:
        self._settings = settings
        self._rules = rules
        self._heads = state.table(name, Series)
        self._bins = Bins(state, name)
        self._forecaster = SeriesForecaster(state, name, self._bins, networks)
        self._sweeps = state.table(f"{name}_sweeps", Sweeps)
        # Within a batch: each series' first unwatched bin, and the counts from there on.
        self._unwatched: dict[str, tuple[int, list[float]]] = {}

    @property
    def series_ids(self) -> list[str]:
        return sorted(self._heads.rows)

    def process(self, events: Events, out: Outputs) -> None:
        """Take VOLUME rows in arrival order."""
        if not len(events):
            return
        sweeps = self._sweeps.put("", self._sweeps.rows.get("") or Sweeps())
        columns = events.time, events.count, events.stimulus, events.bin_s
        rows = zip(*(c.tolist() for c in (*columns, events.source, events.position)), strict=True)
        for series_id, row, received_at in zip(
            events.key.tolist(), rows, events.received_at.tolist(), strict=True
        ):
            if fault := grid.fault_in(row, received_at):
                _reject(series_id, row, *fault, out)
                continue
            if math.isnan(row[1]) and math.isnan(row[2]):
                continue
            rejected = len(out.rejected)
            self._take(series_id, row, out)
            if len(out.rejected) == rejected:
                series = self._heads.rows[series_id]
                series.heard_in_sweep, series.heard_at = sweeps.number, sweeps.present
            self._heads.touch(series_id)
            sweeps.rows_left -= 1
            if not sweeps.rows_left:
                for idle in sorted(sweep(sweeps, self._heads.rows, self._expiry_s)):
                    self._expire(idle, out)
        for series_id in list(self._unwatched):
            self._watch(series_id, out)

    def forecast(
        self, series_id: str, planned: np.ndarray | None = None, as_of: float | None = None
    ) -> VolumeForecast:
        """Forecast from the series' newest bin on. Raises NotEnoughHistory. Changes no state.

        `planned` replaces the stored plan and the horizon: a stimulus, or NaN, for each bin.
        `as_of` is the start of a later bin to forecast from. The bins before it are missing.
        """
        history, series = self.history(series_id), self._heads.rows[series_id]
        if (
            as_of is not None
            and (end := round((as_of - series.origin) / series.bin_s)) > series.end
        ):
            series = msgspec.structs.replace(series, end=end)
            history = self._bins.history(series_id, series, self._spans(series))
        if planned is not None:
            history = history._replace(planned=planned)
        return self._forecaster.forecast(series_id, series, history)

    def history(self, series_id: str) -> VolumeHistory:
        """What a forecast would rest on. Raises NotEnoughHistory."""
        series = self._heads.rows.get(series_id, Series())
        if series.held and not series.bin_s:
            raise NotEnoughHistory(
                f"not enough history to tell the bin width: {grid.SAY_THE_WIDTH}"
            )
        if series.observed < MIN_OBSERVED_BINS:
            raise NotEnoughHistory(
                f"not enough history: {series.observed} of the {MIN_OBSERVED_BINS} bins needed"
            )
        return self._bins.history(series_id, series, self._spans(series))

    def waiting_rows(self, series_id: str) -> list[Row]:
        """Rows that are neither used nor rejected until the series' next row arrives."""
        return self._heads.rows[series_id].held

    def drop(self, series_id: str) -> None:
        series = self._heads.pop(series_id)
        if series and series.bin_s:
            self._bins.drop(series_id, series, self._spans(series))
            self._forecaster.drop(series_id)

    def _spans(self, series: Series) -> Spans:
        given = self._settings
        return spans_of(series.bin_s, given.horizon, given.series_refit, given.series_expiry)

    def _expiry_s(self, series: Series) -> float:
        if not series.bin_s:
            return max(self._settings.series_expiry, grid.LONGEST_WAIT_FOR_WIDTH_S)
        return self._spans(series).expiry * series.bin_s

    def _expire(self, series_id: str, out: Outputs) -> None:
        self._watch(series_id, out)
        series = self._heads.rows[series_id]
        for row in series.held:
            _reject_held(series_id, series, row, out)
        self.drop(series_id)
        out.skipped["idle series forgotten"] += 1

    def _start(self, series_id: str, bin_s: float, origin: float, out: Outputs) -> Series:
        self._watch(series_id, out)
        self.drop(series_id)
        series = Series(float(bin_s), origin, new_watch(bin_s), unbroken_since=origin)
        return self._heads.put(series_id, series)

    def _take(self, series_id: str, row: Row, out: Outputs) -> None:
        series = self._heads.rows.get(series_id)
        if series is None or not series.bin_s:
            return self._find_width(series_id, series, row, out)
        time, count, _, bin_s, _, _ = row
        if bin_s != series.bin_s and not math.isnan(bin_s):
            detail = f"bin_s is {bin_s:g}, but the series has bins of {series.bin_s:g} s"
            return _reject(series_id, row, "bin width changed", detail, out)

        spans = self._spans(series)
        index = grid.index_of(series, time)
        counted = not math.isnan(count)
        fits = index is not None and abs(index - series.end) <= spans.recent // 2
        if counted and series.held and self._settle_held(series_id, series, row, fits, out):
            self._take(series_id, row, out)
        elif counted and not fits and _might_be_right(series, spans, time):
            series.held = [row]
        elif index is None:
            _reject_off_grid(series_id, series, row, out)
        else:
            self._store(series_id, series, spans, index, row, out)

    def _find_width(self, series_id: str, series: Series | None, row: Row, out: Outputs) -> None:
        time, _, _, bin_s, _, _ = row
        rows = [*series.held, row] if series else [row]
        stated = self._settings.bin if math.isnan(bin_s) else bin_s
        if found := (stated, time) if stated else grid.find_grid([r[0] for r in rows]):
            self._start(series_id, *found, out)
            for held in rows:
                self._take(series_id, held, out)
            return
        series = self._heads.put(series_id, Series(origin=time, unbroken_since=time, held=rows))
        if len(rows) >= grid.MAX_ROWS_TO_FIND_WIDTH:
            _reject_held(series_id, series, rows.pop(0), out)

    def _settle_held(
        self, series_id: str, series: Series, row: Row, fits: bool, out: Outputs
    ) -> bool:
        """Accept the held row if `row` goes on from it, and say so. Otherwise reject it."""
        held = series.held.pop()
        if fits or row[0] <= held[0] or not grid.on_grid(row[0], held[0], series.bin_s):
            _reject_held(series_id, series, held, out)
            return False
        spans = self._spans(series)
        index = grid.index_of(series, held[0])
        if index is None or not 0 <= index - series.end <= spans.expiry:
            only_row = series.only_row
            series, index = self._start(series_id, series.bin_s, held[0], out), 0
            if only_row:
                _reject_held(series_id, series, only_row, out)
            else:
                out.skipped["series begun afresh after a leap in time"] += 1
        self._store(series_id, series, spans, index, held, out)
        return True

    def _store(
        self, series_id: str, series: Series, spans: Spans, index: int, row: Row, out: Outputs
    ) -> None:
        time, count, stimulus, _, _, _ = row
        if index < series.first:
            if index < series.end - spans.recent:
                detail = f"{grid.as_text(time)} is before the last {spans.recent} bins"
                return _reject(series_id, row, "bin too late", detail, out)
            series.first_block = index // spans.block
            series.first = series.first_block * spans.block
        elif math.isnan(count) and index >= series.end + max(spans.horizon, spans.recent):
            detail = f"plans reach {max(spans.horizon, spans.recent)} bins past the newest count"
            return _reject(series_id, row, "plan too far ahead", detail, out)

        planned = False
        if not math.isnan(stimulus):
            planned = self._bins.stimulus.set(series_id, index, stimulus) != stimulus
            if series.stimulus_end is None or index >= series.stimulus_end:
                series.stimulus_end = index + 1
        if math.isnan(count):
            if planned and 0 <= index - series.end < spans.horizon:
                self._replan(series_id, series, spans, index, out)
            return
        if not series.observed:
            series.end = series.refit_at = index
        series.observed += math.isnan(self._bins.counts.set(series_id, index, count))
        series.only_row = row if series.observed == 1 else None
        if index >= series.end:
            if not grid.on_grid(time, series.origin, series.bin_s):
                self._watch(series_id, out)
                grid.follow_clocks(series, index, time)
            self._advance(series_id, series, spans, index, count, out)

    def _advance(
        self, series_id: str, series: Series, spans: Spans, index: int, count: float, out: Outputs
    ) -> None:
        _, unwatched = self._unwatched.setdefault(series_id, (series.end, []))
        if index > series.end:
            unwatched += [math.nan] * (index - series.end)
            if index > series.end + _UNBROKEN_GAP_BINS:
                series.unbroken_since = series.start_of(index)
        unwatched.append(count)
        series.end, series.plans = index + 1, 0
        due = series.end >= series.refit_at or count > series.alarm
        if due and series.observed >= MIN_OBSERVED_BINS:
            self._publish(series_id, series, spans, out)

    def _replan(
        self, series_id: str, series: Series, spans: Spans, index: int, out: Outputs
    ) -> None:
        """Answer a changed plan at once, but a long one only a few times and at its last bin."""
        series.plans += 1
        due = series.plans in _PLANS_ANSWERED or index == series.end + spans.horizon - 1
        if due and series.observed >= MIN_OBSERVED_BINS:
            self._publish(series_id, series, spans, out)

    def _publish(self, series_id: str, series: Series, spans: Spans, out: Outputs) -> None:
        self._watch(series_id, out)
        self._forecaster.publish(series_id, series, spans, out)

    def _watch(self, series_id: str, out: Outputs) -> None:
        """Show the detector the new bins, with what was forecast before they arrived."""
        if not (unwatched := self._unwatched.pop(series_id, None)):
            return
        start, counts = unwatched
        series = self._heads.rows[series_id]
        assert series.watch is not None
        end = start + len(counts)
        starts = np.array([series.start_of(index) for index in range(start, end)])
        expected = self._forecaster.expected(series_id, start, end)
        observe(series.watch, series_id, starts, np.array(counts), expected, self._rules, out)


def _might_be_right(series: Series, spans: Spans, time: float) -> bool:
    """A leap ahead may be real, and a series' only row so far may be the wrong one."""
    return series.observed <= 1 or time > series.start_of(series.end + spans.recent // 2)


def _reject(series_id: str, row: Row, reason: str, detail: str, out: Outputs) -> None:
    out.rejected.append(reject(reason, f"series {series_id}: {detail}", *row[4:]))


def _reject_off_grid(series_id: str, series: Series, row: Row, out: Outputs) -> None:
    detail = (
        f"{grid.as_text(row[0])} is not a whole number of {series.bin_s:g} s bins "
        f"from {grid.as_text(series.origin)}"
    )
    _reject(series_id, row, "bin off the grid", detail, out)


def _reject_held(series_id: str, series: Series, row: Row, out: Outputs) -> None:
    if not series.bin_s:
        detail = f"its rows are not evenly spaced by a minute to a day: {grid.SAY_THE_WIDTH}"
        _reject(series_id, row, "unknown bin width", detail, out)
    elif grid.index_of(series, row[0]) is None:
        _reject_off_grid(series_id, series, row, out)
    else:
        detail = f"{grid.as_text(row[0])} is far from its other bins, and no row went on from it"
        _reject(series_id, row, "bin far from the others", detail, out)
