"""Simulated counts per bin: a daily and weekly rhythm, a drifting level and overdispersed noise."""

import math

import numpy as np

from stream_hawkes.events import VOLUME, Events
from stream_hawkes.models.simulate_audience import Audience

_DAY_S = 86400
_LEVEL_MEMORY_S = 2 * _DAY_S
_LEVEL_SPREAD = 0.2
_DISPERSION = 20.0
_WEEKEND = 0.8


class VolumeSeries:
    def __init__(self, seed: int, series: int, bin_s: float, audience: Audience) -> None:
        self._random = np.random.default_rng([seed, 1])
        self._bin_s, self._audience = bin_s, audience
        self._ids = np.array([f"series-{number + 1}" for number in range(series)], object)
        self._usual = self._random.lognormal(math.log(600), 1.0, series) * bin_s / 3600
        self._drift = np.zeros(series)

    def between(self, opens: float, closes: float) -> Events:
        """The bins that start in [opens, closes), in time order. Call with successive spans."""
        if not len(self._ids):
            return Events.of(0)
        bin_s = self._bin_s
        starts = bin_s * np.arange(math.ceil(opens / bin_s), math.ceil(closes / bin_s))
        counts = np.array([self._next_counts(start) for start in starts])
        return Events.of(
            counts.size,
            kind=VOLUME,
            key=np.tile(self._ids, len(starts)),
            time=np.repeat(starts, len(self._ids)),
            count=counts.ravel(),
            bin_s=bin_s,
            source="simulated",
        )

    def _next_counts(self, start: float) -> np.ndarray:
        kept = math.exp(-self._bin_s / _LEVEL_MEMORY_S)
        shock = self._random.normal(0, _LEVEL_SPREAD * math.sqrt(1 - kept**2), len(self._ids))
        self._drift = kept * self._drift + shock
        rhythm = self._audience.activity(start + self._bin_s * (np.arange(8) + 0.5) / 8).mean()
        # Day 0 of the epoch was a Thursday.
        rhythm *= _WEEKEND if start // _DAY_S % 7 in (2, 3) else 1.0
        mean = self._usual * np.exp(self._drift) * rhythm
        return self._random.negative_binomial(_DISPERSION, _DISPERSION / (_DISPERSION + mean))
