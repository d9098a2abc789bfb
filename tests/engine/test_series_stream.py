"""Refits, evaluations, plans, expiry, and what is stored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import SeriesEngine
from stream_hawkes.engine.state import State
from stream_hawkes.events import Events
from stream_hawkes.models.volume_history import history_at
from stream_hawkes.models.volume_simulation import simulate_series
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.series import read_series
from tests.series_helpers import DAY, START, Stream, fed, in_time_order, rows

NAN = np.nan


def noise(bins, mean=50, seed=0):
    return np.random.default_rng(seed).poisson(mean, bins).astype(float)


def untidy_rows(seed):
    """Series of several widths, with gaps, late rows, corrections, plans, spikes and strays."""
    random, parts = np.random.default_rng(seed), []
    for number, (width, bins) in enumerate([(DAY, 520), (3600, 600), (300, 1100), (DAY, 20)]):
        counts, stimulus = simulate_series(random, width, bins)
        counts[bins * 3 // 4] += 100 * counts.max() + 500
        stated = width if number % 2 else NAN
        whole = rows(counts, key=f"s{number}", width=width, stimulus=stimulus, bin_s=stated)
        again = whole[random.integers(bins, size=bins // 10)]
        again.count = random.choice([NAN, 3.0, -1.0], len(again))
        again.stimulus[:] = 2.0
        again.time += random.choice([0, 0, 5 * width, 17, 1e8], len(again))
        parts += [whole[random.random(bins) > 0.05], again]
    events = Events.concat(parts)
    arrival = np.where(events.time > START + 6e7, events.time - 1e8, events.time)
    return events[np.argsort(arrival + random.exponential(200, len(events)))]


def by_id(outputs):
    return sorted(outputs, key=lambda output: output.id)


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed):
    events = untidy_rows(seed)
    whole, pieces = fed(events, min_news=300 * seed), Stream(min_news=300 * seed)
    cuts = np.flatnonzero(np.random.default_rng(seed).random(len(events)) < 0.3)
    for number, piece in enumerate(np.split(np.arange(len(events)), cuts)):
        pieces.feed(events[piece])
        if number % 2:
            pieces.restart()
    for kind in ("forecasts", "evaluations", "alerts", "rejected"):
        assert getattr(whole.out, kind)
        assert by_id(getattr(pieces.out, kind)) == by_id(getattr(whole.out, kind))
    assert len({forecast.id for forecast in whole.out.forecasts}) == len(whole.out.forecasts)
    assert pieces.stored == whole.stored
    for forecast in whole.out.forecasts:
        assert np.isfinite([*forecast.high, forecast.total_high]).all()


def test_no_forecast_sees_its_future():
    counts = noise(200)
    changed = np.append(counts[:120], counts[120:] * 9)
    before = [
        [one for one in fed(rows(values)).out.forecasts if one.as_of <= START + 120 * DAY]
        for values in (counts, changed)
    ]
    assert len(before[0]) == 117
    assert before[0] == before[1]


def test_refits_are_periodic_and_do_not_change_what_is_learned():
    events = rows(noise(288 * 4), width=300)
    hourly, seldom = fed(events), fed(events, series_refit=1e9)
    assert set(np.diff([one.as_of for one in hourly.out.forecasts[1:]])) == {3600}
    assert len(seldom.out.forecasts) == 1 + 4 * 3
    assert seldom.out.evaluations == hourly.out.evaluations
    assert seldom.forecast() == hourly.forecast() == hourly.out.forecasts[-1]


def test_with_min_news_only_a_busy_series_is_refitted_every_hour():
    quiet, busy = (fed(rows(noise(288, mean), width=300), min_news=300) for mean in (1, 50))
    assert (len(quiet.out.forecasts), len(busy.out.forecasts)) == (1 + 3, 1 + 24)
    assert quiet.forecast() == fed(rows(noise(288, 1), width=300)).forecast()


def test_a_surge_is_answered_before_the_next_refit():
    stream = fed(rows(noise(290), width=300), rows([2000], 290, width=300))
    *_, before, latest = stream.out.forecasts
    assert latest.as_of == START + 291 * 300
    assert latest.count[0] > 1.5 * before.count[0]


def test_an_evaluation_scores_its_forecast_on_the_bins_that_were_seen():
    counts = noise(80)
    counts[[25, 26]] = NAN
    stream = fed(rows(counts))
    [evaluation] = [one for one in stream.out.evaluations if one.as_of == START + 20 * DAY]
    [forecast] = [one for one in stream.out.forecasts if one.id == evaluation.forecast_id]
    seen = ~np.isnan(counts[20:50])
    actual, said = counts[20:50][seen], np.array(forecast.count)[seen]
    assert (evaluation.scored_bins, evaluation.missing_bins) == (28, 2)
    assert evaluation.actual == actual.sum()
    published = evaluation.published
    assert published.percentage_error == pytest.approx(abs(said.sum() / actual.sum() - 1), abs=1e-4)
    assert published.mean_absolute_error == pytest.approx(np.abs(said - actual).mean(), abs=1e-3)
    assert evaluation.repeat.total == np.resize(counts[13:20], 30)[seen].sum()
    inside = (forecast.low <= counts[20:50]) & (counts[20:50] <= forecast.high)
    assert evaluation.coverage == inside.sum() / 28


def test_each_change_to_a_daily_plan_is_answered():
    stimulus = noise(60, 20)
    stream = fed(rows(noise(60, 100 + 30 * stimulus, 1), stimulus=stimulus))
    unplanned, published = stream.forecast(), len(stream.out.forecasts)
    plan = rows([NAN] * 30, 60, stimulus=60.0)
    stream.feed(plan, plan)
    answers = stream.out.forecasts[published:]
    assert [one.planned_bins for one in answers] == [*range(1, 31)]
    assert answers[-1] == stream.forecast()
    assert answers[-1].as_of == unplanned.as_of
    assert answers[-1].stimulus == [60] * 30
    assert answers[-1].total > 1.8 * unplanned.total


def test_an_hourly_plan_is_answered_a_few_times_and_in_full_with_the_next_count():
    stream = fed(rows(noise(62), width=3600, stimulus=noise(62, 20)))
    published = len(stream.out.forecasts)
    stream.feed(rows([NAN] * 12, 62, width=3600, stimulus=60.0), rows([50], 62, width=3600))
    assert [one.planned_bins for one in stream.out.forecasts[published:]] == [1, 8, 11]


def test_a_plan_may_come_before_the_counts():
    past, plan = rows(noise(60), stimulus=noise(60, 5)), rows([NAN] * 30, 60, stimulus=9.0)
    first, last = fed(plan, past).forecast(), fed(past, plan).forecast()
    assert first.planned_bins == 30
    assert first.total == pytest.approx(last.total, rel=0.05)


def test_state_is_bounded_and_a_new_bin_writes_little():
    stream, week = Stream(), 168
    stream.feed(rows(noise(8 * week), width=3600, stimulus=1.0))
    early = stream.stored_bytes
    stream.feed(rows(noise(40 * week), 8 * week, width=3600, stimulus=1.0))
    assert stream.stored_bytes < 1.15 * early < 25_000
    assert stream.feed(rows([50], 48 * week, width=3600)) < 3_000


def test_what_is_kept_is_the_recent_bins_and_older_hourly_means():
    counts = noise(288 * 40)
    kept = fed(rows(counts, width=300), series_refit=1e9).engine.history("s")
    assert len(kept.counts) >= 3 * 288
    assert_array_equal(kept.counts, counts[-len(kept.counts) :])
    hourly = np.append(kept.earlier, kept.counts.reshape(-1, 12).mean(axis=1))
    assert_allclose(hourly, counts.reshape(-1, 12).mean(axis=1)[-35 * 24 :])
    trained_on = history_at(counts, counts * NAN, 300, len(counts), 288)
    assert_allclose(trained_on.earlier[: len(kept.earlier)], kept.earlier)


@pytest.mark.parametrize("others", [1, 3])
def test_an_idle_series_expires_and_leaves_nothing(others):
    going_on = [rows(noise(300), key=f"on{number}") for number in range(others)]
    stream = fed(in_time_order(rows(noise(70), key="idle", stimulus=1.0), *going_on))
    assert "idle" not in stream.engine.series_ids
    assert len(stream.engine.series_ids) == others
    assert not [key for table in stream.stored.values() for key in table if b"idle" in key]


@pytest.mark.parametrize("first", [150, 5000])
@pytest.mark.parametrize("was_right_before", [False, True])
def test_one_series_far_ahead_expires_no_other(first, was_right_before):
    keys = ["a", "b", "wrong"] if was_right_before else ["a", "b"]
    stream = fed(in_time_order(*(rows(noise(32), key=key) for key in keys)))
    stream.feed(rows(noise(300), first, key="wrong"))
    assert stream.engine.series_ids == ["a", "b", "wrong"]


def test_a_backfill_outlives_series_that_are_years_ahead():
    live = in_time_order(*(rows(noise(200), 3000, key=key) for key in "abc"))
    stream, old = Stream(), rows(noise(200), key="old")
    for row in range(200):
        stream.feed(live[3 * row : 3 * row + 3], old[row : row + 1])
    assert stream.forecast("old") == fed(old).forecast("old")


def test_a_dropped_series_leaves_nothing():
    stream = fed(
        rows(noise(2000), width=300, stimulus=1.0), rows([NAN], 2200, width=300, stimulus=1)
    )
    stream.engine.drop("s")
    stream.feed(Events.of(0))
    assert [name for name, table in stream.stored.items() if table] == ["volumes_sweeps"]


async def test_a_stored_series_can_be_read_without_its_engine():
    store, state, out = MemoryStore(), State(), Outputs()
    counts = noise(150)
    SeriesEngine(Settings(), state, "tags", Rules()).process(rows(counts, stimulus=2.0), out)
    fence, _ = await store.claim(0)
    await store.commit(fence, state.take_changes())
    stored = await read_series(store, 0, "tags", "s", last_bins=100)
    assert (stored.bin_s, stored.start, stored.forecast) == (
        DAY,
        START + 50 * DAY,
        out.forecasts[-1],
    )
    assert_array_equal(stored.counts, counts[50:])
    assert_array_equal(stored.stimulus, 2.0)
    assert await read_series(store, 0, "tags", "other") is None


def test_a_plan_after_a_vanishing_stimulus_gives_a_finite_forecast():
    past = rows(noise(150), width=900, stimulus=5e-324)
    stream = fed(past, rows([np.nan] * 50, 150, width=900, stimulus=1.0))
    assert np.isfinite(stream.forecast().high).all()
