"""Scores of a published forecast, the paper's SEHP and no growth, at ages that have elapsed."""

import numpy as np

from stream_hawkes.engine.post_records import CompactForecast
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.jit import kernel
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Errors, Evaluation
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW
from stream_hawkes.models.history import LIFETIME_H

_TOLERANCE = 0.2


def evaluate(
    forecast: CompactForecast, view: PostView, count_by_hour: np.ndarray, after_h: int
) -> Evaluation:
    """Score the hours after `after_h` up to the view's age."""
    first, last = max(after_h + 1, forecast.first_hour), int(view.age_h)
    actual = count_by_hour[first : last + 1]
    errors, hits = np.empty((3, len(actual))), np.empty((3, len(actual)), np.bool_)
    means = np.empty((2, 3))
    coverage = _score(
        forecast.curves(),
        forecast.sehp_curve(),
        forecast.observed,
        first - forecast.first_hour,
        actual,
        errors,
        hits,
        means,
    )
    published, sehp, no_growth = map(Errors, errors.tolist(), hits.tolist(), *means.tolist())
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
        ages_h=list(range(first, last + 1)),
        actual=actual.tolist(),
        published=published,
        sehp=sehp,
        no_growth=no_growth,
        coverage=coverage,
    )


@kernel
def _score(
    curves: np.ndarray,
    sehp: np.ndarray,
    observed: int,
    skipped: int,
    actual: np.ndarray,
    errors: np.ndarray,
    hits: np.ndarray,
    means: np.ndarray,
) -> float:
    """Fill each model's errors and hits, and `means` with their MAPEs and accuracies.

    Returns the interval's coverage.
    """
    hours = len(actual)
    for model in range(3):
        total_error, total_hits = 0.0, 0
        for i in range(hours):
            at = skipped + i
            count = curves[COUNT, at] if model == 0 else sehp[at] if model == 1 else observed
            error = abs(count - actual[i]) / max(actual[i], 1)
            errors[model, i], hits[model, i] = _rounded(error), error <= _TOLERANCE
            total_error += error
            total_hits += hits[model, i]
        means[0, model] = _rounded(total_error / hours)
        means[1, model] = _rounded(total_hits / hours)
    inside = 0
    for i in range(hours):
        inside += curves[LOW, skipped + i] <= actual[i] <= curves[HIGH, skipped + i]
    return _rounded(inside / hours)


@kernel(inline="always")
def _rounded(fraction: float) -> float:
    """To 2 decimals of a percentage."""
    return np.rint(fraction * 10_000) / 10_000
