"""The audience's daily rhythm, learned from finished posts, so that a night is not read as death.

    forwards(post, age) ≈ size(post) · profile(age) · activity(hour of day)

Dividing by the age profile keeps the hours at which people post out of the hours at which they
forward. Hours are UTC, and whatever time zone the audience lives in shows in the activity.
"""

from typing import Self

import msgspec
import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models.history import LIFETIME_H, Cascade

_SKIPPED_H = 2  # a post's first hours say more about the post than about the time of day
_HALF_WEIGHT_FORWARDS = 20.0  # no post weighs more than 1, however large
_PRIOR_POSTS = 2.0
_USUAL_PROFILE = (np.arange(LIFETIME_H) + 0.5) ** -1.2
_USUAL_PROFILE /= _USUAL_PROFILE[_SKIPPED_H:].sum()


class DailyClock(msgspec.Struct):
    """Each array has a row of forwards seen and a row of forwards that were to be expected."""

    by_hour: np.ndarray
    by_age: np.ndarray

    @classmethod
    def flat(cls) -> Self:
        return cls(np.zeros((2, 24)), np.zeros((2, LIFETIME_H)))

    def learn(
        self, posted_at: float, cascade: Cascade, kept: float, until_h: int = LIFETIME_H
    ) -> None:
        """Add a post's first `until_h` hours, after scaling all earlier posts by `kept`."""
        add_post(self.by_hour, self.by_age, posted_at, *cascade[:2], kept, until_h)


@kernel(inline="always")
def _activity(by_hour: np.ndarray, hour: int) -> float:
    return (by_hour[0, hour % 24] + _PRIOR_POSTS / 24) / (by_hour[1, hour % 24] + _PRIOR_POSTS / 24)


@kernel(lean=True)
def fill_pace(by_hour: np.ndarray, posted_at: float, pace: np.ndarray) -> None:
    """How fast the clock runs in each of a post's first 24 hours. The mean is 1."""
    posted_hour = posted_at / 3600 % 24
    first = int(posted_hour)
    into_next = posted_hour - first
    total = 0.0
    for age in range(24):
        pace[age] = (1 - into_next) * _activity(by_hour, first + age)
        pace[age] += into_next * _activity(by_hour, first + age + 1)
        pace[age] = max(pace[age], 0.02)
        total += pace[age]
    for age in range(24):
        pace[age] *= 24 / total


@kernel
def add_post(
    by_hour: np.ndarray,
    by_age: np.ndarray,
    posted_at: float,
    ages_h: np.ndarray,
    counts: np.ndarray,
    kept: float,
    until_h: int,
) -> None:
    posted_hour = posted_at / 3600 % 24
    first = int(posted_hour)
    forwards, shape = np.zeros(LIFETIME_H), np.zeros(LIFETIME_H)
    total, total_shape, total_activity = 0.0, 0.0, 0.0
    for i in range(len(ages_h)):
        age = int(posted_hour + ages_h[i]) - first
        if _SKIPPED_H <= age < until_h:
            forwards[age] += counts[i]
            total += counts[i]
    for hour in range(24):
        total_activity += _activity(by_hour, hour)
    for age in range(_SKIPPED_H, until_h):
        seen = by_age[0, age] + _PRIOR_POSTS * _USUAL_PROFILE[age]
        profile = seen / (by_age[1, age] + _PRIOR_POSTS)
        activity = _activity(by_hour, first + age) * 24 / total_activity
        total_shape += profile * activity
        shape[age] = profile

    weight = total / (total + _HALF_WEIGHT_FORWARDS)
    size = weight / total_shape
    for age in range(_SKIPPED_H, until_h):
        forwards[age] /= total + _HALF_WEIGHT_FORWARDS
        activity = _activity(by_hour, first + age) * 24 / total_activity
        by_age[0, age] = kept * by_age[0, age] + forwards[age]
        by_age[1, age] = kept * by_age[1, age] + size * activity
    for hour in range(24):
        by_hour[0, hour] *= kept
        by_hour[1, hour] *= kept
    for age in range(_SKIPPED_H, until_h):
        by_hour[0, (first + age) % 24] += forwards[age]
        by_hour[1, (first + age) % 24] += size * shape[age]
