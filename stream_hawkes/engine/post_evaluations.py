"""Scores of a published forecast, the paper's SEHP and no growth, at ages that have elapsed."""

from typing import Any

import numpy as np

from stream_hawkes.engine import post_forecasts, post_views
from stream_hawkes.engine.post_forecasts import MODELS, SEHP, WHOLE_HOURS, forecast_id, told_in
from stream_hawkes.engine.post_views import AGES, COUNTS, Views
from stream_hawkes.jit import int64, kernel
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Errors, Evaluation, MeanErrors
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW
from stream_hawkes.models.history import LIFETIME_H

_TOLERANCE = 0.2

# The arrays hold a value for each hour from `first` to `last`.
_SCORE = np.dtype(
    [
        ("first", "i8"),
        ("last", "i8"),
        ("actual", "i8", LIFETIME_H),
        ("errors", "f8", LIFETIME_H),
        ("hits", "u1", LIFETIME_H),
        # MAPE and accuracy of the published count, of SEHP and of no growth; then coverage.
        ("means", "f8", 7),
    ]
)


def evaluate(forecasts: np.ndarray, reviewed: np.ndarray, views: Views) -> list[Evaluation]:
    """Score each forecast's hours after its `after_h`, up to the age of its view."""
    scores, curves = np.zeros(len(forecasts), _SCORE), np.empty((SEHP + 1, LIFETIME_H))
    _score_each(forecasts, reviewed, views.rows, views.cascades, curves, scores)
    actual, errors, hits = scores["actual"], scores["errors"], scores["hits"].view(bool)
    columns = (
        reviewed["row"],
        views.rows["partial"][reviewed["row"]],
        scores["first"],
        scores["last"],
        scores["means"],
    )
    evaluations = []
    for row, (told, view, became_partial, first, last, means) in enumerate(
        zip(told_in(forecasts), *(column.tolist() for column in columns), strict=True)
    ):
        posted_at, age_h, observed, partial, is_sehp = told
        post_id, hours = views.post_ids[view], (row, slice(last + 1 - first))
        scored_id = forecast_id(post_id, posted_at, age_h)
        evaluation = Evaluation(
            id=output_id("evaluation", scored_id, last),
            forecast_id=scored_id,
            post_id=post_id,
            model=MODELS[is_sehp],
            as_of=posted_at + age_h * 3600,
            age_h=age_h,
            observed=observed,
            partial_history=partial or became_partial,
            final=last == LIFETIME_H,
            ages_h=WHOLE_HOURS[first : last + 1],
            actual=actual[hours].tolist(),
            published=Errors(means[0], means[1], errors[hours].tolist(), hits[hours].tolist()),
            sehp=MeanErrors(means[2], means[3]),
            no_growth=MeanErrors(means[4], means[5]),
            coverage=means[6],
        )
        evaluations.append(evaluation)
    return evaluations


_uses = kernel(uses=[post_forecasts, post_views], lean=True)


@_uses
def _score_each(
    forecasts: np.ndarray,
    reviewed: np.ndarray,
    views: np.ndarray,
    cascades: np.ndarray,
    curves: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row, forecast in enumerate(forecasts):
        score, view = scores[row], views[reviewed[row].row]
        score.first = max(reviewed[row].after_h, int64(forecast.age_h)) + 1
        score.last = view.age_h
        group, total = view.start, 0.0
        for hour in range(score.first, score.last + 1):
            while group < view.end and cascades[AGES, group] <= hour:
                total += cascades[COUNTS, group]
                group += 1
            score.actual[hour - score.first] = total
        post_forecasts.fill_curves(forecast, bool(1), curves)
        _score(curves, score.first - int64(forecast.age_h) - 1, forecast.observed, score)


@kernel(inner=True)
def _score(curves: np.ndarray, skipped: int, observed: int, score: Any) -> None:
    """Compare `score.actual` with `curves`, whose first `skipped` hours were scored before."""
    hours, means = score.last + 1 - score.first, score.means
    for hour in range(hours):
        at, actual = skipped + hour, score.actual[hour]
        for model, count in enumerate((curves[COUNT, at], curves[SEHP, at], float(observed))):
            error = abs(count - actual) / max(actual, 1)
            means[2 * model] += error
            means[2 * model + 1] += error <= _TOLERANCE
            if model == 0:
                score.errors[hour], score.hits[hour] = _rounded(error), error <= _TOLERANCE
        means[6] += curves[LOW, at] <= actual <= curves[HIGH, at]
    for index in range(len(means)):
        means[index] = _rounded(means[index] / hours)


@kernel(inner=True)
def _rounded(fraction: float) -> float:
    """To 2 decimals of a percentage."""
    return np.rint(fraction * 10_000) / 10_000
