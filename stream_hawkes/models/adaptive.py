"""The adaptive model: forecasts of a post at any age, learned from the stream's finished posts.

This is the form in which it is saved. adaptive_learning.py has the form in which it runs.
"""

import msgspec
import numpy as np

from stream_hawkes.models.adaptive_features import FEATURES, KNOTS
from stream_hawkes.models.adaptive_learning import KNOWLEDGE
from stream_hawkes.models.adaptive_regression import AGES_H, LEVELS
from stream_hawkes.models.daily_clock import DailyClock

_START_POSTS = 300.0


class Coefficients(msgspec.Struct):
    """What is known about posts at one of AGES_H."""

    weights: np.ndarray  # a row for each knot and one for the spread, a column for each feature
    quantiles: np.ndarray  # a row for each knot, a column for each of LEVELS
    information: np.ndarray  # how firmly the weights are known, as a packed lower triangle
    remembered_posts: float = 0.0  # how firmly the quantiles are
    taught_at: float = 0.0


class Habits(msgspec.Struct):
    """What is known about the stream as a whole. Each mean is a [sum, weight]."""

    clock: DailyClock
    log_size: list[float]
    audience: list[float]
    whole_posts: int = 0  # those that taught all of their 48 h
    taught_at: float = 0.0


class StartingModel(msgspec.Struct):
    """What a partition believes before its own posts have taught it."""

    habits: Habits
    by_age: list[Coefficients]


def blank_model() -> StartingModel:
    weights = np.zeros((len(KNOTS) + 1, len(FEATURES)))
    weights[: len(KNOTS), 0] = -1.5
    quantiles = np.tile(0.7 * np.log(LEVELS / (1 - LEVELS)), (len(KNOTS), 1))
    information = np.zeros(len(FEATURES) * (len(FEATURES) + 1) // 2)
    return StartingModel(
        Habits(DailyClock.flat(), [0.0, 0.0], [0.0, 0.0]),
        [Coefficients(weights.copy(), quantiles.copy(), information.copy()) for _ in AGES_H],
    )


def knowledge_of(start: StartingModel) -> np.ndarray:
    """One KNOWLEDGE record."""
    knowledge, habits = np.zeros(1, KNOWLEDGE), start.habits
    for name in Coefficients.__struct_fields__:
        knowledge[name][0] = [getattr(known, name) for known in start.by_age]
    knowledge["by_hour"], knowledge["by_age"] = habits.clock.by_hour, habits.clock.by_age
    knowledge["log_size"], knowledge["audience"] = habits.log_size, habits.audience
    knowledge["whole_posts"], knowledge["habits_taught_at"] = habits.whole_posts, habits.taught_at
    return knowledge


def as_start(knowledge: np.ndarray) -> StartingModel:
    """What has been learned, held loosely enough for another stream to outweigh it soon."""
    [known] = knowledge.copy()
    scale = _START_POSTS / max(known["log_size"][1], _START_POSTS)
    habits = Habits(
        DailyClock(known["by_hour"] * scale, known["by_age"] * scale),
        (known["log_size"] * scale).tolist(),
        (known["audience"] * scale).tolist(),
        int(known["whole_posts"]),
    )
    firmness = np.maximum(known["information"][:, :1], _START_POSTS)
    by_age = map(
        Coefficients,
        known["weights"],
        known["quantiles"],
        known["information"] * (_START_POSTS / firmness),
        np.minimum(known["remembered_posts"], _START_POSTS).tolist(),
    )
    return StartingModel(habits, list(by_age))
