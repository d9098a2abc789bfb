"""When the simulated audience is awake, and how quickly it reacts."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

_DAY_S = 86400


@dataclass(frozen=True)
class Audience:
    """At `habits_change_at` its day moves 8 h later and its delays become three times as long."""

    habits_change_at: float = math.inf
    PEAK: ClassVar[float] = 1.55

    def activity(self, times: np.ndarray) -> np.ndarray:
        """Relative to the daily mean: lowest at 04:00 UTC, with peaks at noon and at 20:00."""
        quietest_s = np.where(times < self.habits_change_at, 4 * 3600, 12 * 3600)
        angle = (2 * np.pi / _DAY_S * ((times - quietest_s) % _DAY_S)).astype(np.float32)
        return 1 - 0.55 * np.cos(angle) - 0.28 * np.cos(2 * angle) - 0.1 * np.sin(angle)

    def slowness(self, times: np.ndarray) -> np.ndarray:
        return np.where(times < self.habits_change_at, 1.0, 3.0)
