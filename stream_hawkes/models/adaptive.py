"""The adaptive model: forecasts of a post at any age, learned from the stream's finished posts."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from stream_hawkes.models import adaptive_regression as regression
from stream_hawkes.models.adaptive_features import (
    FEATURES,
    KNOTS,
    count_at_knots,
    describe,
)
from stream_hawkes.models.adaptive_regression import AGES_H, LEVELS
from stream_hawkes.models.daily_clock import DailyClock
from stream_hawkes.models.history import LIFETIME_H, Cascade

_MEDIAN = LEVELS.tolist().index(0.5)


class Memory(NamedTuple):
    """Lessons fade only as both posts and time pass: a thin stream keeps enough posts, and a
    dense one keeps every hour of the day."""

    posts: float
    hours: float

    def kept(self, elapsed_h: float) -> float:
        return math.exp(-min(1 / self.posts, max(elapsed_h, 0.0) / self.hours))


_WEIGHTS_MEMORY = Memory(500, 24)
_QUANTILES_MEMORY = Memory(300, 12)
_CLOCK_MEMORY = Memory(1000, 24)
_START_POSTS = 300.0
_YOUNG_POSTS = 200
_FEWEST_KNOTS = 2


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


class Outlook(msgspec.Struct, gc=False):
    """One post's predicted future."""

    observed: int
    pace: np.ndarray
    to_come: np.ndarray  # count, low and high at each knot
    final: np.ndarray  # quantiles of log(forwards to come by 48 h + ½)

    @property
    def median_size(self) -> float:
        return self.observed + max(math.exp(self.final.item(_MEDIAN)) - 0.5, 0.0)

    def chance_of_reaching(self, size: float) -> float:
        if size <= self.observed:
            return 1.0
        return regression.chance_above(self.final, math.log(math.ceil(size) - self.observed))


class Lesson(NamedTuple):
    """A post as it looked at one of AGES_H, with its counts at the knots that have elapsed."""

    index_of_age: int
    features: np.ndarray
    span: float
    observed: float
    actual: np.ndarray


class AdaptiveModel:
    """Starts from a copy of `start`. Only `learn` and `study` change it."""

    def __init__(self, start: StartingModel) -> None:
        start = copy.deepcopy(start)
        self.habits, self.by_age = start.habits, start.by_age
        # Forecasts blend two ages, so each age's arrays become views of one array.
        self._weights = np.stack([known.weights for known in start.by_age])
        self._quantiles = np.stack([known.quantiles for known in start.by_age])
        for index, known in enumerate(self.by_age):
            known.weights, known.quantiles = self._weights[index], self._quantiles[index]

    def predict(
        self,
        posted_at: float,
        cascade: Cascade,
        age_h: float,
        observed: int,
        audience: float = math.nan,
        include: float = math.nan,
    ) -> Outlook:
        """The 80% interval slides, if it must, to hold `include` forwards to come by 48 h."""
        pace = self.habits.clock.pace(posted_at)
        features, span = self._describe(cascade, pace, age_h, audience)
        to_come, final = np.empty((3, len(KNOTS)), np.float32), np.empty(len(LEVELS))
        regression.predict(
            self._weights, self._quantiles, features, age_h, span, observed, include, to_come, final
        )
        return Outlook(observed, pace, to_come, final)

    @property
    def is_young(self) -> bool:
        """Too few posts have finished, so unfinished ones are worth learning from."""
        return self.habits.whole_posts < _YOUNG_POSTS

    def as_start(self) -> StartingModel:
        """What has been learned, held loosely enough for another stream to outweigh it soon."""
        start = copy.deepcopy(StartingModel(self.habits, self.by_age))
        habits = start.habits
        scale = _START_POSTS / max(habits.log_size[1], _START_POSTS)
        habits.clock = DailyClock(habits.clock.by_hour * scale, habits.clock.by_age * scale)
        habits.log_size = [part * scale for part in habits.log_size]
        habits.audience = [part * scale for part in habits.audience]
        habits.taught_at = 0.0
        for known in start.by_age:
            known.information *= _START_POSTS / max(known.information[0], _START_POSTS)
            known.remembered_posts = min(known.remembered_posts, _START_POSTS)
            known.taught_at = 0.0
        return start

    def learn(
        self,
        posted_at: float,
        cascade: Cascade,
        audience: float,
        min_forwards: int,
        until_h: int = LIFETIME_H,
    ) -> list[int]:
        """Learn from a post's first `until_h` hours. Returns the indices of the ages it taught."""
        now, taught = posted_at + until_h * 3600, []
        for lesson in self.lessons(posted_at, cascade, audience, min_forwards, until_h):
            known = self.by_age[lesson.index_of_age]
            elapsed_h = (now - known.taught_at) / 3600
            known.taught_at = now
            self.study(lesson, _WEIGHTS_MEMORY.kept(elapsed_h), _QUANTILES_MEMORY.kept(elapsed_h))
            taught.append(lesson.index_of_age)

        habits = self.habits
        kept = _CLOCK_MEMORY.kept((now - habits.taught_at) / 3600)
        habits.taught_at = now
        habits.clock.learn(posted_at, cascade, kept, until_h)
        habits.whole_posts += until_h == LIFETIME_H
        habits.log_size = _with_value(habits.log_size, math.log(cascade.counts.sum()), kept)
        if not math.isnan(audience):
            habits.audience = _with_value(habits.audience, audience, kept)
        return taught

    def lessons(
        self,
        posted_at: float,
        cascade: Cascade,
        audience: float,
        min_forwards: int,
        until_h: int = LIFETIME_H,
    ) -> Iterator[Lesson]:
        pace = self.habits.clock.pace(posted_at)
        observed = cascade.count_by(AGES_H).tolist()
        for index, age_h in enumerate(AGES_H.tolist()):
            if age_h < until_h and observed[index] >= min_forwards:
                features, span = self._describe(cascade, pace, age_h, audience)
                actual = np.empty(len(KNOTS))
                knots = count_at_knots(cascade.ages_h, cascade.counts, pace, span, until_h, actual)
                if knots >= _FEWEST_KNOTS:
                    yield Lesson(index, features, span, observed[index], actual[:knots])

    def study(self, lesson: Lesson, weights_kept: float, quantiles_kept: float) -> None:
        known = self.by_age[lesson.index_of_age]
        known.remembered_posts = quantiles_kept * known.remembered_posts + 1
        regression.learn(
            known.weights,
            known.quantiles,
            known.information,
            *lesson[1:],
            weights_kept,
            known.remembered_posts,
        )

    def _describe(
        self, cascade: Cascade, pace: np.ndarray, age_h: float, audience: float
    ) -> tuple[np.ndarray, float]:
        features = np.empty(len(FEATURES))
        usual_log_size = _mean(self.habits.log_size)
        audience = audience - _mean(self.habits.audience) if age_h >= 0.25 else math.nan
        ages_h, counts, _ = cascade
        return features, describe(ages_h, counts, pace, age_h, usual_log_size, audience, features)


def _mean(running: list[float]) -> float:
    return running[0] / running[1] if running[1] else math.nan


def _with_value(running: list[float], value: float, kept: float) -> list[float]:
    return [kept * running[0] + value, kept * running[1] + 1]
