"""What the adaptive model knows, as one record, and the kernels that read and teach it."""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models import adaptive_features, daily_clock
from stream_hawkes.models import adaptive_regression as regression
from stream_hawkes.models.adaptive_features import FEATURES, KNOTS, count_at_knots, describe
from stream_hawkes.models.adaptive_regression import AGES_H, LEVELS
from stream_hawkes.models.history import LIFETIME_H

_AGES, _FEATURES, _KNOTS = len(AGES_H), len(FEATURES), len(KNOTS)
_FEWEST_KNOTS = 2

# `Coefficients` and `Habits` in adaptive.py say what the fields mean.
KNOWLEDGE = np.dtype(
    [
        ("weights", "<f8", (_AGES, _KNOTS + 1, _FEATURES)),
        ("quantiles", "<f8", (_AGES, _KNOTS, len(LEVELS))),
        ("information", "<f8", (_AGES, _FEATURES * (_FEATURES + 1) // 2)),
        ("remembered_posts", "<f8", _AGES),
        ("taught_at", "<f8", _AGES),
        ("by_hour", "<f8", (2, 24)),
        ("by_age", "<f8", (2, LIFETIME_H)),
        ("log_size", "<f8", 2),
        ("audience", "<f8", 2),
        ("whole_posts", "<i8"),
        ("habits_taught_at", "<f8"),
    ]
)

# One post's predicted future.
OUTLOOK_FIELDS = [
    ("pace", "<f4", 24),
    ("to_come", "<f4", (3, _KNOTS)),  # count, low and high at each knot
    ("final", "<f4", len(LEVELS)),  # quantiles of log(forwards to come by 48 h + ½)
]

# A post as it looked at one of AGES_H, with its counts at the knots that have elapsed.
LESSON = np.dtype(
    [
        ("index_of_age", "i4"),
        ("knots", "i4"),
        ("span", "f8"),
        ("observed", "f8"),
        ("features", "f8", _FEATURES),
        ("actual", "f8", _KNOTS),
    ]
)


class Memory(NamedTuple):
    """Lessons fade only as both posts and time pass: a thin stream keeps enough posts, and a
    dense one keeps every hour of the day."""

    posts: float
    hours: float


_WEIGHTS_MEMORY = Memory(500.0, 24.0)
_QUANTILES_MEMORY = Memory(300.0, 12.0)
_CLOCK_MEMORY = Memory(1000.0, 24.0)

_uses = kernel(uses=[adaptive_features, daily_clock, regression])


@kernel
def share_kept(memory: Memory, elapsed_h: float) -> float:
    return math.exp(-min(1 / memory.posts, max(elapsed_h, 0.0) / memory.hours))


@_uses
def predict(
    known: Any,
    posted_at: float,
    ages_h: np.ndarray,
    counts: np.ndarray,
    age_h: float,
    observed: int,
    audience: float,
    include: float,
    outlook: Any,
) -> None:
    """Fill `outlook`. The 80% interval slides, if it must, to hold `include` forwards to come."""
    pace, features = outlook.pace[:], np.empty(_FEATURES)
    daily_clock.fill_pace(known.by_hour[:], posted_at, pace)
    span = _describe(known, ages_h, counts, pace, age_h, audience, features)
    regression.predict(
        known.weights[:],
        known.quantiles[:],
        features,
        age_h,
        span,
        observed,
        include,
        outlook.to_come[:],
        outlook.final[:],
    )


@_uses
def learn(
    known: Any,
    posted_at: float,
    ages_h: np.ndarray,
    counts: np.ndarray,
    audience: float,
    min_forwards: int,
    until_h: int,
) -> None:
    """Learn from a post's first `until_h` hours."""
    now = posted_at + until_h * 3600
    for lesson in lessons(known, posted_at, ages_h, counts, audience, min_forwards, until_h):
        elapsed_h = (now - known.taught_at[lesson.index_of_age]) / 3600
        known.taught_at[lesson.index_of_age] = now
        weights_kept = share_kept(_WEIGHTS_MEMORY, elapsed_h)
        study(known, lesson, weights_kept, share_kept(_QUANTILES_MEMORY, elapsed_h))

    kept = share_kept(_CLOCK_MEMORY, (now - known.habits_taught_at) / 3600)
    known.habits_taught_at = now
    daily_clock.add_post(
        known.by_hour[:], known.by_age[:], posted_at, ages_h, counts, kept, until_h
    )
    known.whole_posts += until_h == LIFETIME_H
    forwards = 0.0
    for count in counts:
        forwards += count
    _add_to_mean(known.log_size[:], math.log(forwards), kept)
    if not math.isnan(audience):
        _add_to_mean(known.audience[:], audience, kept)


@_uses
def lessons(
    known: Any,
    posted_at: float,
    ages_h: np.ndarray,
    counts: np.ndarray,
    audience: float,
    min_forwards: int,
    until_h: int,
) -> np.ndarray:
    found, pace = np.empty(_AGES, LESSON), np.empty(24, np.float32)
    daily_clock.fill_pace(known.by_hour[:], posted_at, pace)
    usable, groups, observed = 0, 0, 0.0
    for index, age_h in enumerate(AGES_H):
        while groups < len(ages_h) and ages_h[groups] <= age_h:
            observed += counts[groups]
            groups += 1
        if age_h < until_h and observed >= min_forwards:
            lesson = found[usable]
            lesson.index_of_age, lesson.observed = index, observed
            span = _describe(known, ages_h, counts, pace, age_h, audience, lesson.features[:])
            lesson.span = span
            lesson.knots = count_at_knots(ages_h, counts, pace, span, until_h, lesson.actual[:])
            usable += lesson.knots >= _FEWEST_KNOTS
    return found[:usable]


@_uses
def study(known: Any, lesson: Any, weights_kept: float, quantiles_kept: float) -> None:
    age = lesson.index_of_age
    known.remembered_posts[age] = quantiles_kept * known.remembered_posts[age] + 1
    regression.learn(
        known.weights[age],
        known.quantiles[age],
        known.information[age],
        lesson.features[:],
        lesson.span,
        lesson.observed,
        lesson.actual[: lesson.knots],
        weights_kept,
        known.remembered_posts[age],
    )


@kernel(uses=[adaptive_features], inner=True)
def _describe(
    known: Any,
    ages_h: np.ndarray,
    counts: np.ndarray,
    pace: np.ndarray,
    age_h: float,
    audience: float,
    features: np.ndarray,
) -> float:
    # A mean of nothing is 0/0, and NaN is what `describe` takes for unknown.
    usual_log_size = known.log_size[0] / known.log_size[1]
    above_usual = audience - known.audience[0] / known.audience[1] if age_h >= 0.25 else math.nan
    return describe(ages_h, counts, pace, age_h, usual_log_size, above_usual, features)


@kernel(inner=True)
def _add_to_mean(running: np.ndarray, value: float, kept: float) -> None:
    running[0], running[1] = kept * running[0] + value, kept * running[1] + 1
