import numpy as np
import pytest

from stream_hawkes.models.daily_clock import DailyClock, fill_pace
from stream_hawkes.models.history import cascade_of


def activity(hours, quietest):
    return 1 - 0.8 * np.cos(2 * np.pi * (hours - quietest) / 24)


def pace_of(clock):
    fill_pace(clock.by_hour, 0.0, pace := np.empty(24, np.float32))
    return pace


def teach(clock, quietest, posts=300, kept=1.0, posted_hours=None):
    random = np.random.default_rng(0)
    for posted_hour in random.uniform(0, 24, posts) if posted_hours is None else posted_hours:
        ages = random.pareto(0.5, 1500)
        ages = ages[ages < 48]
        ages = ages[1.8 * random.random(len(ages)) < activity(posted_hour + ages, quietest)]
        clock.learn(3600 * posted_hour, cascade_of(ages, 48), kept)
    return clock


@pytest.mark.parametrize("quietest", [4, 19])
def test_finds_the_rhythm_in_any_time_zone(quietest):
    pace = pace_of(teach(DailyClock.flat(), quietest))
    assert pace == pytest.approx(activity(np.arange(24) + 0.5, quietest), abs=0.15)
    assert pace.mean() == pytest.approx(1)


def test_a_rush_of_posting_is_not_taken_for_activity():
    hours = np.random.default_rng(1).uniform(0, 24, 600)
    hours[::2] = 15.5
    pace = pace_of(teach(DailyClock.flat(), 4, posted_hours=hours))
    assert pace == pytest.approx(activity(np.arange(24) + 0.5, 4), abs=0.2)


def test_one_huge_post_weighs_as_one_post():
    clock = teach(DailyClock.flat(), 4)
    before = pace_of(clock)
    clock.learn(0.0, cascade_of(np.full(1_000_000, 4.5), 48), 1.0)
    assert pace_of(clock) == pytest.approx(before, abs=0.1)


def test_follows_a_rhythm_that_moves():
    clock = teach(teach(DailyClock.flat(), 4, kept=0.98), 12, kept=0.98)
    assert pace_of(clock) == pytest.approx(activity(np.arange(24) + 0.5, 12), abs=0.25)
