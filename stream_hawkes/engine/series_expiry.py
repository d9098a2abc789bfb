"""Which series have gone idle, judged by the times of those that still report.

Series keep their own time, and one of them may be wrong. So the present is the lower median of
the series heard since the last sweep, and a series that was heard is never expired.
"""

from collections.abc import Callable, Mapping
from statistics import median_low

import msgspec

from stream_hawkes.engine.series_rows import Series

_MIN_ROWS_BETWEEN_SWEEPS = 64


class Sweeps(msgspec.Struct, array_like=True, gc=False):
    number: int = 0
    rows_left: int = _MIN_ROWS_BETWEEN_SWEEPS
    present: float = 0.0


def sweep(
    sweeps: Sweeps, everyone: Mapping[str, Series], expiry_s: Callable[[Series], float]
) -> list[str]:
    """Start the next round, and name the series to forget."""
    heard = [one for one in everyone.values() if one.heard_in_sweep == sweeps.number]
    heard = [one for one in heard if one.observed]
    if heard:
        sweeps.present = median_low(map(_own_time, heard))
    # A lone series is believed only about the times that it has lived through.
    witnessed_from = heard[0].unbroken_since if len(heard) == 1 else 0.0
    idle = [
        series_id
        for series_id, one in everyone.items()
        if one.heard_in_sweep != sweeps.number
        and witnessed_from <= _idle_since(one) + expiry_s(one) < sweeps.present
    ]
    sweeps.number += 1
    sweeps.rows_left = max(_MIN_ROWS_BETWEEN_SWEEPS, 2 * (len(everyone) - len(idle)))
    return idle


def _idle_since(series: Series) -> float:
    if series.observed:
        return max(_own_time(series), series.heard_at)
    # Only plans may lie in the future, so their time says nothing.
    return series.heard_at or _own_time(series)


def _own_time(series: Series) -> float:
    return series.start_of(series.end)
