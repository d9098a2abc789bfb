"""What is remembered of a post's forecasts: a few knots each, from which the message is rebuilt."""

import msgspec
import numpy as np

from stream_hawkes.engine.state import row_decoder
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Forecast, SehpParameters
from stream_hawkes.models.adaptive import curves_of
from stream_hawkes.models.adaptive_features import COUNT, HIGH, LOW
from stream_hawkes.models.history import LIFETIME_H, Cascade
from stream_hawkes.models.sehp import SehpFit

_HOURS = np.arange(LIFETIME_H + 1.0)
_NO_CASCADE = Cascade(np.zeros(0), np.zeros(0), np.zeros(0))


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

    def sehp_curve(self) -> np.ndarray:
        v, alpha, beta, intensity = self.sehp
        fit = SehpFit(v, alpha, beta, 0.0, intensity, self.observed, self.age_h, _NO_CASCADE)
        return fit.forecast(_HOURS[self.first_hour :])

    def curves(self) -> np.ndarray:
        """The published count, low and high at each hour from `first_hour` on."""
        pace, to_come = np.frombuffer(self.pace, "<f4"), np.frombuffer(self.to_come, "<f4")
        curves = curves_of(pace, to_come.reshape(3, -1), self.age_h, self.observed)
        if self.model == "sehp":
            curves = curves.astype(np.float64)
            curves[COUNT] = self.sehp_curve()
            np.minimum(curves[LOW], curves[COUNT], out=curves[LOW])
            np.maximum(curves[HIGH], curves[COUNT], out=curves[HIGH])
        return curves

    def message(self, post_id: str) -> Forecast:
        count, low, high = self.curves().tolist()
        return Forecast(
            id=self.id_for(post_id),
            post_id=post_id,
            model=self.model,
            posted_at=self.posted_at,
            as_of=self.as_of,
            age_h=self.age_h,
            observed=self.observed,
            partial_history=self.partial,
            ages_h=list(range(self.first_hour, LIFETIME_H + 1)),
            count=count,
            low=low,
            high=high,
            sehp=SehpParameters(*self.sehp),
            chance_of_passing=self.chance_of_passing,
        )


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
