"""What is remembered of a post's forecasts: a few knots each, from which the message is rebuilt."""

import msgspec
import numpy as np

from stream_hawkes.engine.state import row_decoder
from stream_hawkes.jit import kernel
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Forecast, SehpParameters
from stream_hawkes.models import adaptive_features, sehp
from stream_hawkes.models.adaptive_features import COUNT, HIGH, KNOTS, LOW, hourly_curves
from stream_hawkes.models.history import LIFETIME_H

WHOLE_HOURS = list(range(LIFETIME_H + 1))
_HOURS = np.array(WHOLE_HOURS, float)
SEHP = 3


class CompactForecast(msgspec.Struct, array_like=True, gc=False):
    model: str
    posted_at: float
    age_h: float
    observed: int
    partial: bool
    sehp: tuple[float, float, float, float]  # v, alpha, beta, intensity
    pace: bytes  # the Outlook's arrays, as float32
    to_come: bytes
    chance_of_passing: dict[str, float]

    def id_for(self, post_id: str) -> str:
        return output_id("forecast", post_id, self.posted_at, self.age_h)

    @property
    def first_hour(self) -> int:
        return int(self.age_h) + 1

    @property
    def as_of(self) -> float:
        return self.posted_at + self.age_h * 3600

    def curves(self) -> np.ndarray:
        """Rows COUNT, LOW, HIGH and SEHP, at each hour from `first_hour` on."""
        _, _, beta, intensity = self.sehp
        curves = np.empty((4, max(LIFETIME_H - int(self.age_h), 0)))
        _fill_curves(
            self.pace,
            self.to_come,
            self.age_h,
            self.observed,
            beta,
            intensity,
            self.model == "sehp",
            curves,
        )
        return curves

    def message(self, post_id: str) -> Forecast:
        curves = self.curves()[:SEHP]
        count, low, high = (curves if self.model == "sehp" else curves.astype(np.int64)).tolist()
        return Forecast(
            id=self.id_for(post_id),
            post_id=post_id,
            model=self.model,
            posted_at=self.posted_at,
            as_of=self.as_of,
            age_h=self.age_h,
            observed=self.observed,
            partial_history=self.partial,
            ages_h=WHOLE_HOURS[self.first_hour :],
            count=count,
            low=low,
            high=high,
            sehp=SehpParameters(*self.sehp),
            chance_of_passing=self.chance_of_passing,
        )


@kernel(uses=[adaptive_features, sehp])
def _fill_curves(
    pace: bytes,
    to_come: bytes,
    age_h: float,
    observed: int,
    beta: float,
    intensity: float,
    publishes_sehp: bool,
    curves: np.ndarray,
) -> None:
    at_knots = np.frombuffer(to_come, np.float32).reshape(3, len(KNOTS))
    hourly_curves(np.frombuffer(pace, np.float32), at_knots, age_h, observed, curves[:SEHP])
    sehp.expect(_HOURS[int(age_h) + 1 :], observed, intensity / beta, beta, age_h, curves[SEHP])
    if publishes_sehp:
        for hour in range(curves.shape[1]):
            curves[COUNT, hour] = curves[SEHP, hour]
            curves[LOW, hour] = min(curves[LOW, hour], curves[SEHP, hour])
            curves[HIGH, hour] = max(curves[HIGH, hour], curves[SEHP, hour])


class Standing(msgspec.Struct, array_like=True, gc=False):
    """A post's place among the live posts, and its breakout episode."""

    size_bin: int = 0
    ratio_bin: int = 0
    level: int = 0
    episode: str | None = None  # while one is open
    first_target: float = 0.0  # the lowest rung of the rule that started it


class PostRecord(msgspec.Struct, array_like=True, gc=False):
    """A row of the table "forecasts"."""

    standing: Standing
    # Encoded CompactForecasts, which take half the memory of decoded ones.
    forecasts: list[bytes]
    main_scored_until_h: int = 0


decode_forecast = row_decoder(CompactForecast)


def stored_forecasts(post_id: str, row: bytes) -> list[Forecast]:
    """The forecasts published for a live post, from its row of the table "forecasts"."""
    record = row_decoder(PostRecord)(row)
    return [decode_forecast(packed).message(post_id) for packed in record.forecasts]
