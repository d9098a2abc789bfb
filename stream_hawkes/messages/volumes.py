"""Forecasts and evaluations of counts per bin."""

import msgspec

from stream_hawkes.messages.base import Output


class HipParameters(msgspec.Struct, gc=False):
    """HIP as fitted to the recent counts, in bins. The kernel's `theta` and `c` are fixed."""

    mu: float
    eta: float
    C: float
    theta: float
    c: float
    branching_factor: float
    endogenous_response: float
    viral_potential: float


class VolumeForecast(Output, tag="volume_forecast", kw_only=True):
    """Counts in the bins from `as_of` on, and their total, with 80% intervals."""

    series_id: str
    model: str
    as_of: float
    bin_s: float
    count: list[float]
    low: list[float]
    high: list[float]
    total: float
    total_low: float
    total_high: float
    # The mean count per bin over the day before `as_of`, or over 7 bins if that is longer.
    usual: float
    # What was assumed for each bin, planned or forecast. Empty for a series that has none.
    stimulus: list[float]
    planned_bins: int
    hip: HipParameters


class VolumeErrors(msgspec.Struct, gc=False):
    """One model's forecast of the scored bins. The percentage is None if nothing happened."""

    total: float
    percentage_error: float | None
    mean_absolute_error: float


class VolumeEvaluation(Output, tag="volume_evaluation", kw_only=True):
    """What happened in one forecast's bins. Missing bins are left out on both sides."""

    forecast_id: str
    series_id: str
    model: str
    as_of: float
    bin_s: float
    scored_bins: int
    missing_bins: int
    actual: float
    published: VolumeErrors
    # The baseline: the last day again, or the last week for bins wider than an hour.
    repeat: VolumeErrors
    coverage: float
