"""Whole series from files, for scoring and training."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_hawkes.engine import series_grid as grid
from stream_hawkes.errors import InputError
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.formats.files import read_files
from stream_hawkes.formats.tally import Tally
from stream_hawkes.models.volume_history import DAY_S, HOUR_S, recent_bins
from stream_hawkes.settings import Settings


class WholeSeries(NamedTuple):
    """Every bin from the first count to the last. NaN is missing."""

    series_id: str
    start: float
    bin_s: float
    counts: np.ndarray
    stimulus: np.ndarray

    def events(self, start: int, end: int, planned: bool = False) -> Events:
        """The rows of these bins, or just their stimulus."""
        bins = np.arange(start, end)
        return Events.of(
            len(bins),
            kind=VOLUME,
            key=self.series_id,
            time=self.start + bins * self.bin_s,
            count=np.nan if planned else self.counts[bins],
            stimulus=self.stimulus[bins],
            bin_s=self.bin_s,
        )


def read_whole_series(
    paths: Sequence[str | Path], settings: Settings, tally: Tally | None = None
) -> tuple[list[WholeSeries], int]:
    """The series by id, and how many rows belong to none of them."""
    parts, tally = [], tally or Tally()
    for decoded in read_files(paths, settings, time.time()):
        parts.append(decoded.events[decoded.events.kind == VOLUME])
        tally.add(decoded)
    events = Events.concat(parts)
    rows_of: dict[str, list[int]] = {}
    for row, series_id in enumerate(events.key.tolist()):
        rows_of.setdefault(series_id, []).append(row)
    found = [_assemble(events[np.array(rows_of[key])], settings, tally) for key in sorted(rows_of)]
    tally.require_one_count_a_bin(len(events))
    series = [one for one, _ in found if one]
    if len(events) and not series:
        raise InputError(f"No series has evenly spaced counts: {grid.SAY_THE_WIDTH}.")
    return series, len(events) - sum(used for _, used in found)


def _assemble(rows: Events, settings: Settings, tally: Tally) -> tuple[WholeSeries | None, int]:
    stated = rows.bin_s[rows.bin_s > 0]
    bin_s = float(stated[0]) if len(stated) else settings.bin
    if not bin_s:
        bin_s, _ = grid.find_grid(rows.time[: grid.MAX_ROWS_TO_FIND_WIDTH].tolist()) or (0.0, 0.0)
    if not bin_s or not (rows.count >= 0).any():
        return None, 0
    # The middle row's phase is the grid's, whatever a few rows say.
    phases = (rows.time - rows.time[0]) % bin_s
    origin = rows.time[np.argsort(phases)[len(phases) // 2]]
    index = np.round((rows.time - origin) / bin_s).astype(np.int64)
    offset = np.abs(rows.time - origin - index * bin_s)
    usable = (offset < grid.TOLERANCE_S) | ((offset == HOUR_S) & (bin_s == DAY_S))
    usable &= ~(rows.count < 0) & ~(rows.stimulus < 0)
    usable &= np.isnan(rows.count) | (rows.time + bin_s <= time.time())

    # A gap after which the engine would start afresh splits a series. Keep its longest part.
    counted = np.unique(index[usable & (rows.count >= 0)])
    gaps = np.flatnonzero(
        np.diff(counted) > max(recent_bins(bin_s), settings.series_expiry / bin_s)
    )
    longest = max(np.split(counted, gaps + 1), key=len)
    if not len(longest):
        return None, 0
    inside = usable & (index >= longest[0]) & (index <= longest[-1])
    columns = np.full((2, longest[-1] - longest[0] + 1), np.nan)
    for column, values in zip(columns, (rows.count, rows.stimulus), strict=True):
        given = inside & (values >= 0)
        column[index[given] - longest[0]] = values[given]
    given = inside & (rows.count >= 0)
    if replaced := int((columns[0, index[given] - longest[0]] != rows.count[given]).sum()):
        tally.skipped[grid.REPLACED] += replaced
    start = float(origin + longest[0] * bin_s)
    used = np.count_nonzero(inside | (usable & np.isnan(rows.count)))
    return WholeSeries(rows.key[0], start, bin_s, *columns), int(used)
