"""An engine whose subclasses see posts as its own forecaster does."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from stream_hawkes.analysis.forecast_volumes import only_trials
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import PostForecaster
from stream_hawkes.engine.post_views import REFIT, REVIEW, PostView, Views
from stream_hawkes.events import Events
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings


class ObservedEngine(LocalEngine):
    def __init__(self, settings: Settings) -> None:
        super().__init__(only_trials(settings))
        for partition in self.partitions:
            observed = _Observed(partition.posts.forecaster, self)
            partition.posts.forecaster = cast(PostForecaster, observed)

    def process(self, events: Events) -> Outputs:
        # Tags cost time and change no post's forecast.
        return super().process(replace(events, tags=np.full(len(events), None)))

    def refitted(self, view: PostView, forecast: Forecast) -> None:
        """Called when `forecast` has been published."""

    def finished(self, view: PostView) -> None:
        """Called when a post that had enough forwards for a refit reaches 48 h."""


class _Observed:
    def __init__(self, forecaster: PostForecaster, observer: ObservedEngine) -> None:
        self._forecaster, self._observer = forecaster, observer

    def process(self, views: Views, out: Outputs) -> None:
        self._forecaster.process(views, made := Outputs())
        out.extend(made)
        forecasts = iter(made.forecasts)
        for row, (purpose, age_h) in enumerate(views.rows[["purpose", "age_h"]].tolist()):
            if purpose == REFIT:
                self._observer.refitted(views[row], cast(Forecast, next(forecasts)))
            elif purpose == REVIEW and age_h == LIFETIME_H:
                self._observer.finished(views[row])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._forecaster, name)
