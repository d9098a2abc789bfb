"""What happens to the posts that are due: forecasts, learning, evaluations and breakouts."""

import math
from functools import partial

import numpy as np

from stream_hawkes.engine import post_forecasts, post_views
from stream_hawkes.engine.breakouts import Breakouts
from stream_hawkes.engine.ingest import FIRST_PROBE
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_evaluations import PostEvaluations
from stream_hawkes.engine.post_forecasts import FORECAST, PostForecasts
from stream_hawkes.engine.post_ids import PostIds
from stream_hawkes.engine.post_norms import Norms
from stream_hawkes.engine.post_records import PostRecords
from stream_hawkes.engine.post_views import AGES, COUNTS, FIT_FIELDS, REFIT, REVIEW, Views
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.jit import int64, kernel
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models import adaptive_learning
from stream_hawkes.models.adaptive import StartingModel, knowledge_of
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.settings import Settings

__all__ = ["PostForecaster", "StartingModel"]

# Until this many posts have finished, unfinished ones are worth learning from.
_YOUNG_POSTS = 200
# Lessons from less than a whole day would mistake the hour of day for the platform.
_FIRST_LESSON_H = 24


class PostForecaster:
    """The adaptive model learns whichever model is published, because it gives the intervals."""

    def __init__(
        self,
        settings: Settings,
        state: State,
        ids: PostIds,
        starting_model: StartingModel,
        rules: Rules,
    ) -> None:
        self._publishes_sehp = settings.model == "sehp"
        self._sizes = sorted(set(settings.sizes))
        self._min_forwards = settings.min_forwards
        # What has been learned wins over the starting model.
        self.knowledge = state.array("knowledge", knowledge_of(starting_model))
        self._records = PostRecords(state, ids)
        smallest = min(self._min_forwards, FIRST_PROBE)
        self._norms = Norms(state, rules, self._records.standings, smallest)
        self._breakouts = Breakouts(state, rules)

    def process(self, views: Views, out: Outputs) -> None:
        """Refits publish a forecast, probes look for a breakout, and reviews score the 6 h
        forecast so far. The review at 48 h scores all forecasts, teaches, and ends the post."""
        if self._publishes_sehp:
            # Its intervals rest on the fit, so probes need one too.
            post_views.fit(views.rows, views.cascades)
        forecasts, taught = self._predict_and_learn(views.rows, views.cascades)
        scored, reviewed = self._records.update(views, forecasts)
        refits = np.flatnonzero(views.rows["purpose"] == REFIT)
        if len(refits):
            post_ids = [views.post_ids[row] for row in refits.tolist()]
            out.forecasts.extend(PostForecasts(forecasts.take(refits), post_ids, self._sizes))
        if len(scored):
            out.evaluations.extend(evaluations := PostEvaluations(scored, reviewed, views))
            out.scores += evaluations.sums()
        for comparison in self._norms.rank(views.rows, forecasts, taught, self._records.standings):
            row = comparison.row
            message = partial(self._message, views, row, forecasts[row : row + 1])
            purpose = views.rows["purpose"][row]
            self._breakouts.check(views[row], purpose, forecasts[row], comparison, message, out)

    def forecast(self, views: Views) -> PostForecasts:
        """For probes, at any age and any count. Changes nothing else."""
        post_views.fit(views.rows, views.cascades)
        forecasts, _ = self._predict_and_learn(views.rows, views.cascades)
        return PostForecasts(forecasts, views.post_ids, self._sizes)

    def _message(self, views: Views, row: int, forecast: np.ndarray) -> Forecast:
        if math.isnan(forecast["beta"][0]):
            # Few probes raise an alert, so none is fitted until it does.
            post_views.fit(views.rows[row : row + 1], views.cascades)
            for name, _ in FIT_FIELDS:
                forecast[name] = views.rows[name][row]
        return PostForecasts(forecast, [views.post_ids[row]], self._sizes)[0]

    def _predict_and_learn(
        self, views: np.ndarray, cascades: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        forecasts, taught = np.zeros(len(views), FORECAST), np.zeros(len(views), bool)
        forecasts["publishes_sehp"] = self._publishes_sehp
        _predict_and_learn(self.knowledge, views, cascades, self._min_forwards, forecasts, taught)
        return forecasts, taught


@kernel(uses=[adaptive_learning, post_forecasts, post_views], lean=True)
def _predict_and_learn(
    knowledge: np.ndarray,
    views: np.ndarray,
    cascades: np.ndarray,
    min_forwards: int,
    forecasts: np.ndarray,
    taught: np.ndarray,
) -> None:
    """In order, so that each forecast rests on just what had been learned by its moment."""
    known = knowledge[0]
    for row, view in enumerate(views):
        ages_h = cascades[AGES, view.start : view.end]
        counts = cascades[COUNTS, view.start : view.end]
        # A post that was only probed is here because it grew, so it would bias what is learned.
        if view.purpose == REVIEW and view.refitted:
            young = view.age_h == _FIRST_LESSON_H and known.whole_posts < _YOUNG_POSTS
            whole = not view.partial and view.observed >= min_forwards
            taught[row] = whole and (young or view.age_h == LIFETIME_H)
            if taught[row]:
                until_h = int64(view.age_h)
                adaptive_learning.learn(
                    known, view.posted_at, ages_h, counts, view.audience, min_forwards, until_h
                )
            continue
        forecast, include = forecasts[row], math.nan
        forecast.posted_at, forecast.age_h = view.posted_at, view.age_h
        forecast.observed, forecast.partial = view.observed, view.partial
        forecast.v, forecast.alpha = view.v, view.alpha
        forecast.beta, forecast.intensity = view.beta, view.intensity
        if forecast.publishes_sehp:
            faded = -math.expm1(-view.beta * (LIFETIME_H - view.age_h))
            include = view.intensity / view.beta * max(faded, 0.0)
        adaptive_learning.predict(
            known,
            view.posted_at,
            ages_h,
            counts,
            view.age_h,
            view.observed,
            view.audience,
            include,
            forecast,
        )
