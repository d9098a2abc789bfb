"""A post's forecast as a record of a few knots, and the message that is built from it."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.engine.post_views import FIT_FIELDS
from stream_hawkes.jit import int64, kernel
from stream_hawkes.messages.base import VERSION, output_ids
from stream_hawkes.messages.batch import Batch
from stream_hawkes.messages.columns import Lists, encode_objects
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models import adaptive_features, adaptive_regression, sehp
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW, hourly_curves
from stream_hawkes.models.adaptive_learning import OUTLOOK_FIELDS
from stream_hawkes.models.adaptive_regression import LEVELS, chance_above
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.packed import Packed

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

_MODELS = np.array(["adaptive", "sehp"], object)
_HOURS = np.arange(LIFETIME_H + 1.0)
_MEDIAN = LEVELS.tolist().index(0.5)


def ids_of(forecasts: np.ndarray, post_ids: list[str]) -> list[str]:
    moments = forecasts["posted_at"].tolist(), forecasts["age_h"].tolist()
    return output_ids("forecast", post_ids, *moments)


def models_of(forecasts: np.ndarray) -> list[str]:
    return _MODELS[forecasts["publishes_sehp"].view(np.uint8)].tolist()


def moments_of(forecasts: np.ndarray) -> dict[str, list[Any]]:
    return {
        "as_of": (forecasts["posted_at"] + forecasts["age_h"] * 3600).tolist(),
        "age_h": forecasts["age_h"].tolist(),
        "observed": forecasts["observed"].tolist(),
    }


def hours_from(first: np.ndarray) -> Lists:
    return Lists(first[:, None] + np.arange(LIFETIME_H))


class PostForecasts(Batch[Forecast]):
    decoder = msgspec.json.Decoder(Forecast)

    def __init__(self, forecasts: np.ndarray, post_ids: list[str], sizes: Sequence[int]) -> None:
        """`sizes` ascend, and each message gives the chance of passing them."""
        self.subjects, self._forecasts, self._sizes = post_ids, forecasts, sizes
        self._hours = np.maximum(LIFETIME_H - forecasts["age_h"].astype(np.int64), 0)
        self._are_sehp = bool(forecasts["publishes_sehp"].any())
        self._curves = np.zeros((len(forecasts), SEHP + self._are_sehp, LIFETIME_H))
        self._chances = np.empty((len(forecasts), len(sizes)))
        _fill_each(forecasts, np.array(sizes, float), self._curves, self._chances)

    def growth(self) -> np.ndarray:
        """The forwards that each expects by 48 h."""
        final = self._curves[np.arange(len(self)), COUNT, self._hours - 1]
        return final - self._forecasts["observed"]

    def curves_at(self, rows: list[int]) -> tuple[list[float], list[float], list[bytes]]:
        """Their posted_at, their age, and float64 counts that start with what was observed."""
        forecasts = self._forecasts.take(rows)
        counts = np.column_stack([forecasts["observed"], self._curves[rows, COUNT]])
        starts = counts.strides[0] * np.arange(len(rows))
        curves = Packed.gather(counts.view(np.uint8).ravel(), starts, 8 * (self._hours[rows] + 1))
        return forecasts["posted_at"].tolist(), forecasts["age_h"].tolist(), list(curves)

    def encode(self) -> list[bytes]:
        forecasts = self._forecasts
        fields = {
            "type": Forecast.__struct_config__.tag,
            "id": ids_of(forecasts, self.subjects),
            "version": VERSION,
            "post_id": self.subjects,
            "model": models_of(forecasts),
            "posted_at": forecasts["posted_at"].tolist(),
            **moments_of(forecasts),
            "partial_history": forecasts["partial"].tolist(),
            "ages_h": hours_from(LIFETIME_H + 1 - self._hours),
            "count": self._curve(COUNT),
            "low": self._curve(LOW),
            "high": self._curve(HIGH),
            "sehp": {name: forecasts[name].tolist() for name, _ in FIT_FIELDS},
            "chance_of_passing": dict(
                zip(map(str, self._sizes), self._chances.T.tolist(), strict=True)
            ),
        }
        return encode_objects(fields, self._hours)

    def _curve(self, which: int) -> Lists | list[list[float]]:
        curves = self._curves[:, which]
        if not self._are_sehp:
            return Lists(curves)
        return [curve[:hours].tolist() for curve, hours in zip(curves, self._hours, strict=True)]


_uses = kernel(uses=[adaptive_features, adaptive_regression, sehp], lean=True)


@_uses
def _fill_each(
    forecasts: np.ndarray, sizes: np.ndarray, curves: np.ndarray, chances: np.ndarray
) -> None:
    for row, forecast in enumerate(forecasts):
        fill_curves(forecast, curves[row])
        for column, size in enumerate(sizes):
            chances[row, column] = np.rint(chance_of_reaching(forecast, size) * 10_000) / 10_000


@_uses
def fill_curves(forecast: Any, curves: np.ndarray) -> None:
    """Rows COUNT, LOW, HIGH and, given room, SEHP, at each whole hour after its age."""
    age_h, observed = forecast.age_h, forecast.observed
    hourly_curves(forecast.pace[:], forecast.to_come[:], age_h, observed, curves)
    hours = _HOURS[int64(age_h) + 1 :]
    if len(curves) > SEHP:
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
