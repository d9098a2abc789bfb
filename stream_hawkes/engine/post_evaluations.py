"""Scores of a published forecast, the paper's SEHP and no growth, at ages that have elapsed."""

import numpy as np

from stream_hawkes.engine.post_records import SEHP, WHOLE_HOURS, CompactForecast
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.jit import kernel
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Errors, Evaluation, MeanErrors
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW
from stream_hawkes.models.history import LIFETIME_H

_TOLERANCE = 0.2


def evaluate(
    forecast: CompactForecast, view: PostView, count_by_hour: np.ndarray, after_h: int
) -> Evaluation:
    """Score the hours after `after_h` up to the view's age."""
    first, last = max(after_h + 1, forecast.first_hour), int(view.age_h)
    actual = count_by_hour[first : last + 1]
    errors, hits = np.empty(len(actual)), np.empty(len(actual), np.bool_)
    skipped = first - forecast.first_hour
    means = _score(forecast.curves(), skipped, forecast.observed, actual, errors, hits)
    forecast_id = forecast.id_for(view.post_id)
    return Evaluation(
        id=output_id("evaluation", forecast_id, last),
        forecast_id=forecast_id,
        post_id=view.post_id,
        model=forecast.model,
        as_of=forecast.as_of,
        age_h=forecast.age_h,
        observed=forecast.observed,
        partial_history=forecast.partial or view.partial,
        final=last == LIFETIME_H,
        ages_h=WHOLE_HOURS[first : last + 1],
        actual=actual.tolist(),
        published=Errors(means[0], means[1], errors.tolist(), hits.tolist()),
        sehp=MeanErrors(means[2], means[3]),
        no_growth=MeanErrors(means[4], means[5]),
        coverage=means[6],
    )


@kernel
def _score(
    curves: np.ndarray,
    skipped: int,
    observed: int,
    actual: np.ndarray,
    errors: np.ndarray,
    hits: np.ndarray,
) -> tuple[float, ...]:
    """Fill the published `errors` and `hits`, leaving out the first `skipped` hours of `curves`.

    Returns the MAPE and accuracy of the published count, of SEHP and of no growth, then coverage.
    """
    means = np.zeros(7)
    for i in range(len(actual)):
        at = skipped + i
        for model, count in enumerate((curves[COUNT, at], curves[SEHP, at], float(observed))):
            error = abs(count - actual[i]) / max(actual[i], 1)
            means[2 * model] += error
            means[2 * model + 1] += error <= _TOLERANCE
            if model == 0:
                errors[i], hits[i] = _rounded(error), error <= _TOLERANCE
        means[6] += curves[LOW, at] <= actual[i] <= curves[HIGH, at]
    for j in range(len(means)):
        means[j] = _rounded(means[j] / len(actual))
    return means[0], means[1], means[2], means[3], means[4], means[5], means[6]


@kernel(inline="always")
def _rounded(fraction: float) -> float:
    """To 2 decimals of a percentage."""
    return np.rint(fraction * 10_000) / 10_000
