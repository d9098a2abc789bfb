"""Forecasts and evaluations of counts per bin."""

from stream_hawkes.messages.base import Output


class VolumeForecast(Output, tag="volume_forecast", kw_only=True):
    """Counts in the bins from `as_of` on, with an 80% interval."""

    series_id: str
    model: str
    as_of: float
    bin_s: float
    count: list[float]
    low: list[float]
    high: list[float]
    total: float
    hip: dict[str, float]


class VolumeEvaluation(Output, tag="volume_evaluation", kw_only=True):
    forecast_id: str
    series_id: str
