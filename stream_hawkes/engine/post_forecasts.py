"""A post's forecast as a record of a few knots, and the message that is built from it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_hawkes.engine.post_views import FIT_FIELDS
from stream_hawkes.jit import int64, kernel
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Forecast, SehpParameters
from stream_hawkes.models import adaptive_features, adaptive_regression, sehp
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW, hourly_curves
from stream_hawkes.models.adaptive_learning import OUTLOOK_FIELDS
from stream_hawkes.models.adaptive_regression import LEVELS, chance_above
from stream_hawkes.models.history import LIFETIME_H

MODELS = ("adaptive", "sehp")
WHOLE_HOURS = list(range(LIFETIME_H + 1))
SEHP = 3  # the curve after COUNT, LOW and HIGH

FORECAST = np.dtype(
    [
        ("posted_at", "<f8"),
        ("age_h", "<f8"),
        *FIT_FIELDS,
        ("observed", "<i8"),
        *OUTLOOK_FIELDS,
        ("partial", "?"),
        ("publishes_sehp", "?"),
    ],
    align=True,
)

_HOURS = np.array(WHOLE_HOURS, float)
_MEDIAN = LEVELS.tolist().index(0.5)
_TOLD = ("posted_at", "age_h", "observed", "partial", "publishes_sehp")


def forecast_id(post_id: str, posted_at: float, age_h: float) -> str:
    return output_id("forecast", post_id, posted_at, age_h)


def told_in(forecasts: np.ndarray) -> Any:
    """For each forecast: posted_at, age_h, observed, partial and publishes_sehp."""
    return zip(*(forecasts[name].tolist() for name in _TOLD), strict=True)


def messages(
    forecasts: np.ndarray, post_ids: Sequence[str], sizes: Sequence[int] = ()
) -> list[Forecast]:
    """`sizes` ascend, and each message gives the chance of passing them."""
    curves = np.zeros((len(forecasts), SEHP + 1, LIFETIME_H))
    chances = np.empty((len(forecasts), len(sizes)))
    _fill_messages(forecasts, np.array(sizes, float), curves, chances)
    whole_curves, names = curves[:, :SEHP].astype(np.int64), list(map(str, sizes))
    fits = map(SehpParameters, *(forecasts[name].tolist() for name, _ in FIT_FIELDS))
    built = []
    for row, (post_id, (posted_at, age_h, observed, partial, is_sehp), fit) in enumerate(
        zip(post_ids, told_in(forecasts), fits, strict=True)
    ):
        ages_h = WHOLE_HOURS[int(age_h) + 1 :]
        count, low, high = (curves if is_sehp else whole_curves)[row, :SEHP, : len(ages_h)].tolist()
        forecast = Forecast(
            id=forecast_id(post_id, posted_at, age_h),
            post_id=post_id,
            model=MODELS[is_sehp],
            posted_at=posted_at,
            as_of=posted_at + age_h * 3600,
            age_h=age_h,
            observed=observed,
            partial_history=partial,
            ages_h=ages_h,
            count=count,
            low=low,
            high=high,
            sehp=fit,
        )
        if names:
            forecast.chance_of_passing = dict(zip(names, chances[row].tolist(), strict=True))
        built.append(forecast)
    return built


_uses = kernel(uses=[adaptive_features, adaptive_regression, sehp], lean=True)


@_uses
def _fill_messages(
    forecasts: np.ndarray, sizes: np.ndarray, curves: np.ndarray, chances: np.ndarray
) -> None:
    for row, forecast in enumerate(forecasts):
        fill_curves(forecast, forecast.publishes_sehp, curves[row])
        for column, size in enumerate(sizes):
            chances[row, column] = np.rint(chance_of_reaching(forecast, size) * 10_000) / 10_000


@_uses
def fill_curves(forecast: Any, with_sehp: bool, curves: np.ndarray) -> None:
    """Rows COUNT, LOW, HIGH and SEHP, at each whole hour after the forecast's age."""
    age_h, observed = forecast.age_h, forecast.observed
    hourly_curves(forecast.pace[:], forecast.to_come[:], age_h, observed, curves)
    hours = _HOURS[int64(age_h) + 1 :]
    if with_sehp:
        to_come = forecast.intensity / forecast.beta
        sehp.expect(hours, observed, to_come, forecast.beta, age_h, curves[SEHP])
    if forecast.publishes_sehp:
        for hour in range(len(hours)):
            curves[COUNT, hour] = curves[SEHP, hour]
            curves[LOW, hour] = min(curves[LOW, hour], curves[SEHP, hour])
            curves[HIGH, hour] = max(curves[HIGH, hour], curves[SEHP, hour])


@_uses
def median_size(forecast: Any) -> float:
    """At 48 h."""
    return forecast.observed + max(math.exp(np.float64(forecast.final[_MEDIAN])) - 0.5, 0.0)


@_uses
def chance_of_reaching(forecast: Any, size: float) -> float:
    if size <= forecast.observed:
        return 1.0
    return chance_above(forecast.final[:], math.log(np.ceil(size) - forecast.observed))
