"""Which bin a row belongs to."""

import math
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from stream_hawkes.engine.series_rows import Row, Series
from stream_hawkes.events import Events
from stream_hawkes.models.volume_history import DAY_S, HOUR_S
from stream_hawkes.settings.volumes import NARROWEST_BIN_S, WIDEST_BIN_S

SAY_THE_WIDTH = "bins run from a minute to a day. Pass --bin, such as --bin 5m, or give a bin_s"
REPLACED = "count replaced by a later row for the same series and bin"
MAX_VALUE = 1e15
MAX_ROWS_TO_FIND_WIDTH = 32
LONGEST_WAIT_FOR_WIDTH_S = 60 * DAY_S
_EQUAL_GAPS_TO_FIND_WIDTH = 3
TOLERANCE_S = 0.001
_CLOCK_SKEW_S = 300.0
LAST_TIME = 1e11
_MONTHS_WHEN_CLOCKS_CHANGE = (3, 4, 9, 10, 11)


def plain_counts(events: Events) -> np.ndarray:
    """Which rows have a sound count and no stimulus."""
    sound = (events.count >= 0) & (events.count <= MAX_VALUE) & (events.time <= events.received_at)
    return sound & np.isnan(events.stimulus)


def fault_in(row: Row, received_at: float) -> tuple[str, str] | None:
    """The reason and detail if no series could use this row."""
    time, count, stimulus, bin_s, _, _ = row
    if count < 0:
        return "negative count", f"count is {count:g}"
    if stimulus < 0:
        return "negative stimulus", f"stimulus is {stimulus:g}"
    if count > MAX_VALUE or stimulus > MAX_VALUE:
        return "number too large", f"a count or stimulus may be at most {MAX_VALUE:g}"
    if bin_s < NARROWEST_BIN_S or bin_s > WIDEST_BIN_S:
        return "bad bin width", f"bin_s is {bin_s:g}, but bins run from 60 to 86400 seconds"
    if not 0 <= time < LAST_TIME:
        return "bad time", f"time is {time:g}"
    if time > received_at + _CLOCK_SKEW_S and not math.isnan(count):
        return "time in the future", f"a count for the bin at {as_text(time)}, which has not begun"
    return None


def find_grid(times: list[float]) -> tuple[float, float] | None:
    """The bin width and the first bin's start, from the narrowest gap that keeps recurring."""
    times = sorted(set(times))
    gaps = [round(later - earlier, 3) for earlier, later in pairwise(times)]
    seen = Counter(gaps)
    width = min((gap for gap in seen if seen[gap] > 1), default=0.0)
    if seen[width] < _EQUAL_GAPS_TO_FIND_WIDTH or not NARROWEST_BIN_S <= width <= WIDEST_BIN_S:
        return None
    origin = times[gaps.index(width)]
    return width, next(time for time in times if on_grid(time, origin, width))


def on_grid(time: float, origin: float, bin_s: float) -> bool:
    return abs(math.remainder(time - origin, bin_s)) < TOLERANCE_S


def index_of(series: Series, time: float) -> int | None:
    """The bin that starts at `time`, or None if that is off the series' grid."""
    index = round((time - series.origin) / series.bin_s)
    origin = series.origin
    if series.clocks_changed_at is not None and index < series.clocks_changed_at:
        origin = series.origin_before
    offset = abs(time - origin - index * series.bin_s)
    if offset < TOLERANCE_S:
        return index
    # Local midnight moves by an hour when summer time starts or ends.
    if series.bin_s == DAY_S and offset == HOUR_S and index >= series.end:
        month = datetime.fromtimestamp(time, UTC).month
        if index > series.end or month in _MONTHS_WHEN_CLOCKS_CHANGE:
            return index
    return None


def follow_clocks(series: Series, index: int, time: float) -> None:
    """Move the grid to where a new bin says that local midnight now is."""
    series.clocks_changed_at, series.origin_before = index, series.origin
    series.origin = time - index * series.bin_s


def as_text(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"
