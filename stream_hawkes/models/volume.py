"""The default forecast of counts per bin."""

from typing import NamedTuple

import numpy as np

from stream_hawkes.models.volume_history import VolumeHistory

MIN_OBSERVED_BINS = 4


class Prediction(NamedTuple):
    bounds: np.ndarray  # rows: low, count, high; a column for each bin ahead
    total_low: float
    total_high: float
    stimulus: np.ndarray
    hip: tuple[float, ...]  # as messages.volumes.HipParameters


def blank_lessons() -> np.ndarray:
    return np.zeros(1)


def predict(history: VolumeHistory, lessons: np.ndarray) -> Prediction:
    level = history.counts[~np.isnan(history.counts)][-7:].mean()
    bounds = np.outer([0.5, 1, 2], np.full(len(history.planned), level))
    return Prediction(bounds, bounds[0].sum(), bounds[2].sum(), np.empty(0), (0.0,) * 8)


def learn(lessons: np.ndarray, bounds: np.ndarray, actual: np.ndarray) -> None:
    pass
