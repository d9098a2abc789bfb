"""The times in the index of a pandas Series. Anything else is read by position."""

from typing import Any

import numpy as np

from stream_hawkes.engine.series_rows import MAX_HORIZON_BINS
from stream_hawkes.errors import InputError


def indexed_times(values: Any, name: str) -> np.ndarray | None:
    """Epoch seconds, or None for a numbered index. A time with no zone is in UTC."""
    if not hasattr(values, "iloc") or values.index.dtype.kind in "iuf":
        return None
    import pandas as pd

    index = values.index
    try:
        index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
        return pd.to_datetime(index, utc=True, format="ISO8601").as_unit("ms").asi8 / 1000
    except (TypeError, ValueError):
        raise InputError(
            f"The index of {name} holds neither times nor ISO 8601 text. Convert it with "
            "pd.to_datetime, or pass .to_numpy() and `bin`."
        ) from None


def on_times(values: Any, times: np.ndarray, name: str) -> Any:
    """The value at each of `times`, or NaN."""
    if (own := indexed_times(values, name)) is None:
        return values
    at = dict(zip(own.tolist(), values.to_numpy(object, na_value=np.nan), strict=True))
    if at and at.keys().isdisjoint(times.tolist()):
        raise InputError(f"{name} has no time in common with the counts. Check their time zones.")
    return [at.get(time, np.nan) for time in times.tolist()]


def from_time(planned: Any, start: float, bin_s: float) -> Any:
    """The plan for each bin from `start` on, or NaN."""
    if (own := indexed_times(planned, "planned")) is None:
        return planned
    bins = np.rint((own - start) / bin_s).astype(np.int64)
    if ((bins < 0) | (bins >= MAX_HORIZON_BINS)).any():
        raise InputError(f"planned must lie in the {MAX_HORIZON_BINS:,} bins after the counts.")
    plan = np.full(bins.max(initial=-1) + 1, np.nan, object)
    plan[bins] = planned.to_numpy(object, na_value=np.nan)
    return plan
