"""What happens when a post is due: forecasts, evaluations, breakouts and learning."""

import math

import numpy as np

from stream_hawkes.engine.breakouts import Breakouts
from stream_hawkes.engine.ingest import FIRST_PROBE
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_evaluations import evaluate
from stream_hawkes.engine.post_records import (
    CompactForecast,
    PostRecord,
    Standing,
    decode_forecast,
    stored_forecasts,
)
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State, encode_row
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.adaptive import (
    AdaptiveModel,
    Coefficients,
    Habits,
    Outlook,
    StartingModel,
)
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.models.sehp import SehpFit, fit_cascade
from stream_hawkes.settings import Settings
from stream_hawkes.settings.stream import MAIN_REFIT_S

__all__ = ["PostForecaster", "StartingModel", "stored_forecasts"]

_HOURS = np.arange(LIFETIME_H + 1.0)
# Lessons from less than a whole day would mistake the hour of day for the platform.
_FIRST_LESSON_H = 24


class PostForecaster:
    """The adaptive model learns whichever model is published, because it gives the intervals."""

    def __init__(
        self, settings: Settings, state: State, starting_model: StartingModel, rules: Rules
    ) -> None:
        self._published = settings.model
        self._sizes = sorted(set(settings.sizes))
        self._min_forwards = settings.min_forwards
        self._records = state.table("forecasts", PostRecord)
        standings = (record.standing for record in self._records.rows.values())
        self._breakouts = Breakouts(state, rules, standings, min(self._min_forwards, FIRST_PROBE))

        # What has been learned wins over the starting model.
        self._habits = state.table("habits", Habits)
        self._coefficients = state.table("coefficients", Coefficients)
        by_age = [
            self._coefficients.rows.get(str(index), known)
            for index, known in enumerate(starting_model.by_age)
        ]
        self.model = AdaptiveModel(
            StartingModel(self._habits.rows.get("", starting_model.habits), by_age)
        )

    def refit(self, view: PostView, out: Outputs) -> SehpFit:
        """Publish the forecast that is due at the view's age."""
        fit = fit_cascade(view.cascade, view.age_h)
        outlook = self._outlook(view, fit)
        compact = self._compact(view, fit, outlook)
        forecast = compact.message(view.post_id)
        out.forecasts.append(forecast)
        record = self._record_of(view)
        record.forecasts.append(encode_row(compact))
        self._breakouts.check(view, outlook, record.standing, lambda: forecast, out, may_end=True)
        return fit

    def probe(self, view: PostView, out: Outputs) -> None:
        """Look for a breakout between refits."""
        standing = self._record_of(view).standing
        self._breakouts.check(view, self._outlook(view), standing, lambda: self.forecast(view), out)

    def forecast(self, view: PostView) -> Forecast:
        """At any age and any count. Changes nothing."""
        fit = fit_cascade(view.cascade, view.age_h)
        return self._compact(view, fit, self._outlook(view, fit)).message(view.post_id)

    def review(self, view: PostView, out: Outputs) -> None:
        """Score the 6 h forecast so far. At 48 h: score all forecasts, learn, forget the post."""
        if (record := self._records.rows.get(view.post_id)) is None:
            return
        final = view.age_h >= LIFETIME_H
        forecasts = [decode_forecast(packed) for packed in record.forecasts]
        count_by_hour = view.cascade.count_by(_HOURS).astype(np.int64)
        for forecast in forecasts:
            is_main = forecast.age_h * 3600 == MAIN_REFIT_S
            after_h = record.main_scored_until_h if is_main else 0
            if (final or is_main) and after_h < int(view.age_h):
                out.evaluations.append(evaluate(forecast, view, count_by_hour, after_h))
                if is_main:
                    record.main_scored_until_h = int(view.age_h)
                    self._records.touch(view.post_id)

        def latest() -> Forecast:
            return forecasts[-1].message(view.post_id) if forecasts else self.forecast(view)

        if final:
            self._breakouts.finish(view, record.standing, latest, out)
            self._records.pop(view.post_id)
        # A post that was only probed is here because it grew, so it would bias what is learned.
        if forecasts and not view.partial and view.observed >= self._min_forwards:
            if final:
                self._breakouts.learn(view)
            if final or (view.age_h == _FIRST_LESSON_H and self.model.is_young):
                self._learn(view)

    def _learn(self, view: PostView) -> None:
        taught = self.model.learn(
            view.posted_at, view.cascade, view.audience, self._min_forwards, int(view.age_h)
        )
        for index in taught:
            self._coefficients.put(str(index), self.model.by_age[index])
        self._habits.put("", self.model.habits)

    def _record_of(self, view: PostView) -> PostRecord:
        record = self._records.rows.get(view.post_id) or PostRecord(Standing(), [])
        return self._records.put(view.post_id, record)

    def _outlook(self, view: PostView, fit: SehpFit | None = None) -> Outlook:
        include = math.nan
        if fit and self._published == "sehp":
            include = fit.forecast(max(view.age_h, LIFETIME_H)) - fit.observed
        return self.model.predict(
            view.posted_at, view.cascade, float(view.age_h), view.observed, view.audience, include
        )

    def _compact(self, view: PostView, fit: SehpFit, outlook: Outlook) -> CompactForecast:
        return CompactForecast(
            self._published,
            float(view.posted_at),
            float(view.age_h),
            view.observed,
            view.partial,
            (fit.v, fit.alpha, fit.beta, fit.intensity),
            outlook.pace.tobytes(),
            outlook.to_come.tobytes(),
            {str(size): round(outlook.chance_of_reaching(size), 4) for size in self._sizes},
        )
