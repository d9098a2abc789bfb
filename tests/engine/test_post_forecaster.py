import numpy as np
import pytest

from stream_hawkes.engine.post_forecasts import PostForecasts
from stream_hawkes.engine.post_records import read_forecasts
from stream_hawkes.messages.posts import Evaluation
from stream_hawkes.models.sehp import fit_sehp
from tests.engine.forecasting import T0, Driven, fading, view
from tests.streams import replayed, simulated


def at_6_h(messages):
    return [message for message in messages if message.age_h == 6]


def test_sehp_publishes_the_papers_curve_inside_its_interval():
    driven, ages = Driven(model="sehp"), fading(300)
    driven.live("a", ages)
    (forecast,) = at_6_h(driven.out.forecasts)
    assert (forecast.model, forecast.ages_h) == ("sehp", list(range(7, 49)))
    assert forecast.count == fit_sehp(ages[ages <= 6], 6).forecast(forecast.ages_h).tolist()
    assert (np.diff([forecast.low, forecast.count, forecast.high], axis=0) >= 0).all()
    assert all(each.published.mape == each.sehp.mape for each in driven.out.evaluations)


def test_evaluations_score_each_published_hour_once():
    driven, ages = Driven(), fading(300)
    driven.live("a", ages)
    assert [(each.ages_h[-1], each.final) for each in at_6_h(driven.out.evaluations)] == [
        (12, False),
        (24, False),
        (48, True),
    ]
    assert len({each.id for each in driven.out.evaluations}) == len(driven.out.forecasts) + 2
    for forecast in driven.out.forecasts:
        parts = [each for each in driven.out.evaluations if each.forecast_id == forecast.id]
        assert [age for part in parts for age in part.ages_h] == forecast.ages_h
        sehp = fit_sehp(ages[ages <= forecast.age_h], forecast.age_h)
        for part in parts:
            hours = np.array(part.ages_h) - forecast.ages_h[0]
            count, low, high = np.array([forecast.count, forecast.low, forecast.high])[:, hours]
            actual = np.searchsorted(ages, part.ages_h, "right")
            assert part.actual == actual.tolist()
            covered = (low <= actual) & (actual <= high)
            assert part.coverage == pytest.approx(covered.mean(), abs=1e-4)
            for scores, guess in (
                (part.published, count),
                (part.sehp, sehp.forecast(part.ages_h)),
                (part.no_growth, forecast.observed),
            ):
                errors = abs(guess - actual) / actual
                if scores is part.published:
                    assert scores.percentage_error == pytest.approx(errors, abs=1e-4)
                    assert scores.within_20 == (errors <= 0.2).tolist()
                assert scores.mape == pytest.approx(errors.mean(), abs=1e-4)
                assert scores.accuracy == pytest.approx((errors <= 0.2).mean(), abs=1e-4)


@pytest.mark.parametrize("model", ["adaptive", "sehp"])
def test_stored_forecasts_are_small_and_equal_the_published_ones(model):
    driven = Driven(model=model, sizes=(500,))
    driven.live("a", fading(300), until_h=24)
    driven.commit()
    row = driven.stored["forecasts"][b"a"]
    assert list(PostForecasts(read_forecasts(row), ["a"] * 8, (500,))) == driven.out.forecasts
    assert len(row) < 300 * len(driven.out.forecasts)


def test_chances_fall_with_size_and_agree_with_the_interval():
    now = view("a", fading(3000), 1)
    plain = Driven().forecast(now)
    sizes = (plain.observed, round(plain.low[-1]), round(plain.high[-1]), 10**9)
    chances = Driven(sizes=sizes).forecast(now).chance_of_passing
    assert list(chances) == [str(size) for size in sizes]
    assert list(chances.values()) == pytest.approx([1, 0.9, 0.1, 0], abs=0.01)


@pytest.mark.parametrize("model", ["adaptive", "sehp"])
@pytest.mark.parametrize("age_h", [1e-4, 0.7, 47.5, 48])
@pytest.mark.parametrize("size", [0, 1, 200])
def test_forecast_works_at_any_age_and_count_and_changes_nothing(model, age_h, size):
    driven = Driven(model=model)
    forecast = driven.forecast(view("a", fading(size), age_h))
    assert forecast.ages_h == list(range(int(age_h) + 1, 49))
    assert all(forecast.observed <= count < np.inf for count in forecast.count + forecast.high)
    assert driven.commit() == {}


def test_a_young_model_also_learns_from_the_first_day_of_a_post():
    driven, probe = Driven(), view("next", fading(300), 1)

    def taught_by_a_day():
        before = driven.forecast(probe)
        driven.live("steady", np.linspace(0, 48, 2000), until_h=24)
        return driven.forecast(probe).count[-1] - before.count[-1]

    assert taught_by_a_day() > 0
    for number in range(200):
        driven.live(str(number), fading(20))
    assert taught_by_a_day() == 0


def test_partial_posts_and_those_under_a_day_old_never_teach():
    driven, probe = Driven(), view("next", fading(300), 1)
    before = driven.forecast(probe)
    driven.live("unfinished", fading(500), until_h=23)
    driven.live("partial", fading(500), partial=True)
    assert driven.forecast(probe) == before
    assert all(each.partial_history for each in driven.out.evaluations if each.post_id == "partial")
    driven.live("whole", fading(500))
    assert driven.forecast(probe) != before
    driven.commit()
    assert list(driven.stored["forecasts"]) == [b"unfinished"]


def test_a_restart_after_every_call_changes_nothing():
    def outputs(restart):
        driven = Driven()
        for number, size in enumerate([30, 45, 60] * 10 + [4000]):
            about = {"posted_at": T0 + 5000 * number, "author": f"user{number % 3}"}
            for _ in driven.steps(str(number), fading(size), 48 if number % 5 < 4 else 3, **about):
                if restart:
                    driven.commit()
                    driven.restart()
        return driven.out

    steady = outputs(restart=False)
    assert steady.alerts
    assert outputs(restart=True) == steady


@pytest.fixture(scope="module")
def firehose():
    events = simulated(seed=5, hours=120, posts_per_hour=120)
    events.tags.fill(None)
    return events


def scored(events, **settings):
    evaluations = replayed(events, **settings).evaluations
    return [each for each in evaluations if isinstance(each, Evaluation) and each.final]


def test_beats_both_baselines_on_the_firehose_from_its_first_day(firehose):
    evaluations = scored(firehose, refit_ages=(420.0, 2700.0, 9000.0))
    first_day = [each for each in evaluations if each.as_of < firehose.time[0] + 86400]
    for group in (first_day, evaluations):
        errors = [(each.published.mape, each.sehp.mape, each.no_growth.mape) for each in group]
        ours, sehp, no_growth = np.mean(errors, axis=0)
        assert ours < 0.9 * min(sehp, no_growth)
    assert 0.72 < np.mean([each.coverage for each in evaluations]) < 0.88


def test_sehp_intervals_hold_about_80_percent(firehose):
    assert 0.72 < np.mean([each.coverage for each in scored(firehose, model="sehp")]) < 0.9
