"""Forecasts and evaluations of single posts."""

import msgspec

from stream_hawkes.messages.base import Output


class SehpParameters(msgspec.Struct, gc=False):
    """The paper's fit. Rates are per hour."""

    v: float
    alpha: float
    beta: float
    intensity: float


class Forecast(Output, tag="forecast", kw_only=True):
    """Cumulative forwards at each of `ages_h`, with an 80% interval."""

    post_id: str
    model: str
    posted_at: float
    as_of: float
    age_h: float
    observed: int
    partial_history: bool
    ages_h: list[int]
    count: list[int | float]
    low: list[int | float]
    high: list[int | float]
    sehp: SehpParameters
    chance_of_passing: dict[str, float] = {}


class MeanErrors(msgspec.Struct, gc=False):
    """Over the scored ages: the mean relative error, and the share within 20%."""

    mape: float
    accuracy: float


class Errors(MeanErrors):
    """The means, and the error at each scored age as a fraction of the actual count."""

    percentage_error: list[float]
    within_20: list[bool]


class Evaluation(Output, tag="evaluation", kw_only=True):
    """What happened at ages of one forecast that have elapsed and were not scored before."""

    forecast_id: str
    post_id: str
    model: str
    as_of: float
    age_h: float
    observed: int
    partial_history: bool
    final: bool
    ages_h: list[int]
    actual: list[int]
    published: Errors
    sehp: MeanErrors
    no_growth: MeanErrors
    coverage: float
