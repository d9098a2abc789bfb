import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hawkes.engine.post_forecasts import FORECAST, chance_of_reaching
from stream_hawkes.models import adaptive_learning, adaptive_regression
from stream_hawkes.models.adaptive import blank_model, knowledge_of
from stream_hawkes.models.adaptive_features import (
    FEATURES,
    KNOTS,
    count_at_knots,
    describe,
    hourly_curves,
)
from stream_hawkes.models.adaptive_learning import Memory, share_kept
from stream_hawkes.models.history import Cascade, cascade_of
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.settings import Settings


class AdaptiveModel:
    def __init__(self, start):
        [self.known] = knowledge_of(start)

    def predict(self, posted_at, cascade, age_h, observed, audience=math.nan, include=math.nan):
        [outlook] = np.zeros(1, FORECAST)
        outlook["observed"] = observed
        adaptive_learning.predict(
            self.known, posted_at, *cascade[:2], age_h, observed, audience, include, outlook
        )
        return outlook

    def learn(self, posted_at, cascade, audience, min_forwards):
        adaptive_learning.learn(self.known, posted_at, *cascade[:2], audience, min_forwards, 48)


SHIPPED = AdaptiveModel(load_starting_model(Settings()))
PACE = (1 + 0.8 * np.sin(np.arange(24) * np.pi / 12)).astype(np.float32)


def curves(model, cascade, age_h, posted_at=0.0, **options):
    observed = int(cascade.counts.sum())
    outlook = model.predict(posted_at, cascade, age_h, observed, **options)
    curves = np.empty((3, max(48 - int(age_h), 0)))
    hourly_curves(outlook["pace"], outlook["to_come"], age_h, observed, curves)
    return curves


def seen_by(ages, age_h):
    return cascade_of(ages[ages <= age_h], age_h)


def clock_time(ages):
    return np.interp(ages, np.arange(49), np.append(0, np.cumsum(np.tile(PACE, 2), dtype=float)))


def test_features_match_direct_sums():
    ages = np.sort(np.random.default_rng(0).uniform(0, 48, 400) ** 2 / 48).round(2)
    cascade, features = cascade_of(ages, 48), np.empty(len(FEATURES))
    span = describe(cascade.ages_h, cascade.counts, PACE, 6.5, math.nan, math.nan, features)

    positions = clock_time(ages[ages <= 6.5]) / clock_time(6.5)
    for rate in (2, 4, 8, 16, 32, 64):
        share = rate * np.exp(-rate * (1 - positions)).mean()
        named = features[FEATURES.index(f"share of the last 1/{rate}")]
        assert named == pytest.approx(math.log(share + 0.05) + 1)
    assert span == pytest.approx(math.log(48 / clock_time(6.5)))

    actual = np.empty(len(KNOTS))
    assert count_at_knots(cascade.ages_h, cascade.counts, PACE, span, 48, actual) == len(KNOTS)
    knot_times = clock_time(6.5) * np.exp(KNOTS * span)
    assert actual.tolist() == [(clock_time(ages) <= time + 1e-9).sum() for time in knot_times]
    elapsed = count_at_knots(cascade.ages_h, cascade.counts, PACE, span, 24, actual)
    assert elapsed == (knot_times <= 24).sum()


def test_newton_direction_matches_a_library_solve():
    rows = np.random.default_rng(0).normal(size=(40, len(FEATURES)))
    matrix, prior = rows.T @ rows, adaptive_regression._PRIOR_INFORMATION
    direction = adaptive_regression._solve(matrix[np.tril_indices(len(FEATURES))], rows[0])
    assert direction == pytest.approx(
        np.linalg.solve(matrix + prior * np.eye(len(matrix)), rows[0])
    )


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    age_h=st.floats(0, 48),
    positions=st.lists(st.floats(0, 1), max_size=20, unique=True),
    repeats=st.sampled_from([1, 7, 10**7]),
    include=st.sampled_from([math.nan, 0.0, 1e12]),
)
def test_curves_rise_from_the_observed_count_and_stay_finite(age_h, positions, repeats, include):
    size = len(positions)
    cascade = Cascade(np.sort(positions) * age_h, np.full(size, float(repeats)), np.zeros(size))
    count, low, high = all_three = curves(SHIPPED, cascade, age_h, include=include)
    assert len(count) == 48 - int(age_h)
    assert np.isfinite(all_three).all()
    assert (np.diff(all_three) >= 0).all()
    assert ((size * repeats <= low) & (low <= count) & (count <= high)).all()


@pytest.mark.parametrize("age_h", [1 / 60, 0.4, 6.0, 47.0])
def test_the_shipped_start_ignores_size_time_of_day_and_followers(age_h):
    cascade = cascade_of(np.linspace(0, 1, 50) ** 3 * age_h, age_h)
    larger = cascade._replace(counts=cascade.counts * 1000)
    small = SHIPPED.predict(0.0, cascade, age_h, 50)["to_come"][0]
    large = SHIPPED.predict(13.4 * 3600, larger, age_h, 50_000, audience=9.0)["to_come"][0]
    assert large == pytest.approx(1000 * small, rel=1e-5)


def test_the_shipped_start_ranks_dead_fading_and_steady_posts():
    even = np.linspace(0, 1, 1000)
    shapes = 0.1 * even, even**4, even
    dead, fading, steady = (curves(SHIPPED, cascade_of(6 * x, 6), 6.0)[0, -1] for x in shapes)
    assert 1000 <= dead < 1100 < fading < steady


def test_forecasts_change_smoothly_with_age():
    ages = np.linspace(0, 1, 3000) ** 3 * 48
    before, after = (curves(SHIPPED, seen_by(ages, age), age)[:, -1] for age in (5.999, 6.001))
    assert before == pytest.approx(after, rel=0.02)


def power_law_posts(seed, posts, tail):
    random = np.random.default_rng(seed)
    for _ in range(posts):
        ages = np.sort(random.lognormal(-1, 0.5) * random.pareto(tail, random.integers(100, 400)))
        yield ages[ages <= 48]


def learn_and_score(model, posts, first_day=0):
    """Each post is forecast at 1 h before it teaches. Returns errors, coverage and chances."""
    rows = []
    for day, ages in enumerate(posts, first_day):
        posted_at, seen = day * 90_000.0, seen_by(ages, 1.0)
        count, low, high = curves(model, seen, 1.0, posted_at)[:, -1]
        outlook = model.predict(posted_at, seen, 1.0, int(seen.counts.sum()))
        chance = chance_of_reaching(outlook, float(len(ages)))
        rows.append((abs(count / len(ages) - 1), low <= len(ages) <= high, chance))
        model.learn(posted_at, cascade_of(ages, 48), math.nan, 10)
    return np.array(rows).T


def test_learns_from_nothing_and_recovers_from_a_change():
    model = AdaptiveModel(blank_model())
    errors, covered, chances = learn_and_score(model, power_law_posts(0, 1000, tail=1.5))
    assert errors[500:].mean() < min(0.5 * errors[:10].mean(), 0.06)
    assert covered[500:].mean() == pytest.approx(0.8, abs=0.06)
    # The chance of reaching what really happened is uniform if the chances are right.
    assert np.quantile(chances[500:], [0.25, 0.5, 0.75]) == pytest.approx(
        [0.25, 0.5, 0.75], abs=0.1
    )

    errors, covered, _ = learn_and_score(model, power_law_posts(1, 1000, tail=0.3), 1000)
    assert covered[:20].mean() < 0.6
    assert covered[500:].mean() == pytest.approx(0.8, abs=0.06)
    assert errors[500:].mean() < 0.5 * errors[:20].mean()


def test_followers_count_once_the_stream_shows_that_they_matter():
    model, random = AdaptiveModel(blank_model()), np.random.default_rng(0)
    early = np.linspace(0.01, 1, 100)
    for day in range(300):
        audience = random.uniform(4, 6)
        ages = np.append(early, np.linspace(2, 40, round(100 * math.exp(audience - 5))))
        model.learn(day * 90_000.0, cascade_of(ages, 48), audience, 10)
    finals = [curves(model, cascade_of(early, 1), 1.0, audience=each)[0, -1] for each in (4.2, 5.8)]
    assert finals == pytest.approx([145, 322], rel=0.1)


def test_lessons_fade_only_as_both_posts_and_time_pass():
    memory = Memory(posts=100, hours=10)
    assert share_kept(memory, elapsed_h=1000) == math.exp(-1 / 100)
    assert share_kept(memory, elapsed_h=0.001) == math.exp(-0.001 / 10)
    assert share_kept(memory, elapsed_h=-5) == 1
