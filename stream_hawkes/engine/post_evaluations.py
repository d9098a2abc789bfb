"""Scores of a published forecast, the paper's SEHP and no growth, at ages that have elapsed."""

from typing import Any

import msgspec
import numpy as np

from stream_hawkes.engine import post_forecasts, post_views
from stream_hawkes.engine.outputs import Score
from stream_hawkes.engine.post_forecasts import SEHP, hours_from, ids_of, models_of, moments_of
from stream_hawkes.engine.post_views import AGES, COUNTS, Views
from stream_hawkes.jit import int64, kernel
from stream_hawkes.messages.base import VERSION, output_ids
from stream_hawkes.messages.batch import Batch
from stream_hawkes.messages.columns import BOOLEAN, TEN_THOUSANDTHS, Lists, encode_objects
from stream_hawkes.messages.posts import Evaluation
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW
from stream_hawkes.models.history import LIFETIME_H

_TOLERANCE = 0.2
_LARGEST_ERROR = 1e14  # that fits an int64 in ten-thousandths

# The arrays hold a value for each hour from `first` to `last`.
_SCORE = np.dtype(
    [
        ("first", "i8"),
        ("last", "i8"),
        ("actual", "i8", LIFETIME_H),
        ("errors", "i8", LIFETIME_H),  # in ten-thousandths
        ("hits", "u1", LIFETIME_H),
        # MAPE and accuracy of the published count, of SEHP and of no growth; then coverage.
        ("means", "f8", 7),
    ]
)


class PostEvaluations(Batch[Evaluation]):
    decoder = msgspec.json.Decoder(Evaluation)

    def __init__(self, forecasts: np.ndarray, reviewed: np.ndarray, views: Views) -> None:
        """Score each forecast's hours after its `after_h`, up to the age of its view."""
        self.subjects = [views.post_ids[row] for row in reviewed["row"].tolist()]
        self._forecasts = forecasts
        self._partial = forecasts["partial"] | views.rows["partial"][reviewed["row"]]
        self._scores, curves = np.zeros(len(forecasts), _SCORE), np.empty((SEHP + 1, LIFETIME_H))
        _score_each(forecasts, reviewed, views.rows, views.cascades, curves, self._scores)
        self._hours = self._scores["last"] + 1 - self._scores["first"]
        self._final = self._scores["last"] == LIFETIME_H

    def sums(self) -> list[tuple[int, Score]]:
        """By the forecasts' age in seconds, over the posts whose history is whole."""
        ages_s = np.rint(self._forecasts["age_h"] * 3600).astype(np.int64)
        found = np.unique(ages_s[~self._partial])
        of_age = (ages_s == found[:, None]) & ~self._partial
        hours = self._hours[:, None]
        terms = np.hstack([hours, self._final[:, None], hours * self._scores["means"]])
        sums = zip(found.tolist(), np.einsum("ij,jk", of_age, terms).tolist(), strict=True)
        return [(age_s, Score(total, int(final), *rest)) for age_s, (total, final, *rest) in sums]

    def encode(self) -> list[bytes]:
        scores, forecast_ids = self._scores, ids_of(self._forecasts, self.subjects)
        means = scores["means"].T.tolist()
        fields = {
            "type": Evaluation.__struct_config__.tag,
            "id": output_ids("evaluation", forecast_ids, scores["last"].tolist()),
            "version": VERSION,
            "forecast_id": forecast_ids,
            "post_id": self.subjects,
            "model": models_of(self._forecasts),
            **moments_of(self._forecasts),
            "partial_history": self._partial.tolist(),
            "final": self._final.tolist(),
            "ages_h": hours_from(scores["first"]),
            "actual": Lists(scores["actual"]),
            "published": {
                "mape": means[0],
                "accuracy": means[1],
                "percentage_error": Lists(scores["errors"], TEN_THOUSANDTHS),
                "within_20": Lists(scores["hits"], BOOLEAN),
            },
            "sehp": {"mape": means[2], "accuracy": means[3]},
            "no_growth": {"mape": means[4], "accuracy": means[5]},
            "coverage": means[6],
        }
        return encode_objects(fields, self._hours)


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
        post_forecasts.fill_curves(forecast, curves)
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
                score.errors[hour] = np.rint(min(error, _LARGEST_ERROR) * 10_000)
                score.hits[hour] = error <= _TOLERANCE
        means[6] += curves[LOW, at] <= actual <= curves[HIGH, at]
    for index in range(len(means)):
        means[index] = np.rint(means[index] / hours * 10_000) / 10_000
