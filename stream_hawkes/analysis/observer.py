"""A look at posts as the engine's own forecaster sees them."""

from typing import Any, Protocol, cast

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import PostForecaster
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.models.sehp import SehpFit
from stream_hawkes.runtime.local import LocalEngine


class PostObserver(Protocol):
    def refitted(self, view: PostView, fit: SehpFit, forecast: Forecast) -> None:
        """The engine has published `forecast`."""

    def finished(self, view: PostView) -> None:
        """A post that had enough forwards for a refit has reached 48 h."""


def attach(engine: LocalEngine, observer: PostObserver) -> None:
    for partition in engine.partitions:
        observed = _Observed(partition.posts.forecaster, observer)
        partition.posts.forecaster = cast(PostForecaster, observed)


class _Observed:
    def __init__(self, forecaster: PostForecaster, observer: PostObserver) -> None:
        self._forecaster, self._observer = forecaster, observer

    def refit(self, view: PostView, out: Outputs) -> SehpFit:
        fit = self._forecaster.refit(view, out)
        self._observer.refitted(view, fit, cast(Forecast, out.forecasts[-1]))
        return fit

    def review(self, view: PostView, out: Outputs) -> None:
        self._forecaster.review(view, out)
        if view.age_h >= LIFETIME_H:
            self._observer.finished(view)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._forecaster, name)
