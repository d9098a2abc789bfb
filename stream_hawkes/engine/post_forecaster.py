"""Forecasts of posts, and their evaluation as the truth arrives."""

import math
from typing import Any

import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.engine.state import State, row_decoder
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Errors, Evaluation, Forecast, SehpParameters
from stream_hawkes.models.adaptive import StartingModel
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.models.sehp import SehpFit, fit_cascade
from stream_hawkes.settings import Settings


def stored_forecasts(post_id: str, row: bytes) -> list[Forecast]:
    return row_decoder(list[Forecast])(row)


class PostForecaster:
    def __init__(
        self, settings: Settings, state: State, starting_model: StartingModel, rules: Any
    ) -> None:
        self._forecasts = state.table("forecasts", list[Forecast])

    def refit(self, view: PostView, out: Outputs) -> SehpFit:
        fit = fit_cascade(view.cascade, view.age_h)
        forecast = self._forecast(view, fit)
        self._forecasts.put(view.post_id, [*self._forecasts.rows.get(view.post_id, ()), forecast])
        out.forecasts.append(forecast)
        return fit

    def probe(self, view: PostView, out: Outputs) -> None:
        pass

    def forecast(self, view: PostView) -> Forecast:
        return self._forecast(view, fit_cascade(view.cascade, view.age_h))

    def review(self, view: PostView, out: Outputs) -> None:
        final = view.age_h >= LIFETIME_H
        totals = np.concatenate([[0], np.cumsum(view.cascade.counts)])
        for forecast in self._forecasts.rows.get(view.post_id, ()):
            if not final and forecast.age_h != 6:
                continue
            after = {12: 6, 24: 12, 48: 24}[round(view.age_h)] if forecast.age_h == 6 else 0
            ages = np.array(forecast.ages_h)
            scored = (ages > after) & (ages <= view.age_h)
            actual = totals[np.searchsorted(view.cascade.ages_h, ages[scored], "right")]
            errors = _errors(np.array(forecast.count)[scored], actual)
            inside = (np.array(forecast.low)[scored] <= actual) & (
                actual <= np.array(forecast.high)[scored]
            )
            out.evaluations.append(
                Evaluation(
                    id=output_id("evaluation", forecast.id, view.age_h),
                    forecast_id=forecast.id,
                    post_id=view.post_id,
                    model=forecast.model,
                    as_of=forecast.as_of,
                    age_h=forecast.age_h,
                    observed=forecast.observed,
                    partial_history=view.partial,
                    final=final,
                    ages_h=ages[scored].tolist(),
                    actual=actual.astype(int).tolist(),
                    published=errors,
                    sehp=errors,
                    no_growth=_errors(np.full(len(actual), forecast.observed), actual),
                    coverage=float(inside.mean()),
                )
            )
        if final:
            self._forecasts.pop(view.post_id)

    def _forecast(self, view: PostView, fit: SehpFit) -> Forecast:
        ages = np.arange(math.floor(view.age_h) + 1, LIFETIME_H + 1)
        count = np.asarray(fit.forecast(ages.astype(float)))
        return Forecast(
            id=output_id("forecast", view.post_id, view.posted_at, view.age_h),
            post_id=view.post_id,
            model="sehp",
            posted_at=view.posted_at,
            as_of=view.posted_at + view.age_h * 3600,
            age_h=view.age_h,
            observed=view.observed,
            partial_history=view.partial,
            ages_h=ages.tolist(),
            count=count.round(2).tolist(),
            low=[float(view.observed)] * len(ages),
            high=(2 * count).round(2).tolist(),
            sehp=SehpParameters(fit.v, fit.alpha, fit.beta, fit.intensity),
        )


def _errors(count: np.ndarray, actual: np.ndarray) -> Errors:
    error = np.abs(count - actual) / actual
    hit = error <= 0.2
    return Errors(error.round(4).tolist(), hit.tolist(), float(error.mean()), float(hit.mean()))
