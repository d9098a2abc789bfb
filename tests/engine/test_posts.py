import struct

import numpy as np
import pytest

from stream_hawkes import fit_sehp
from stream_hawkes.engine import post_views
from stream_hawkes.events import Details, Events
from tests.streams import (
    HOUR,
    T0,
    Running,
    by_id,
    delete,
    forwards,
    in_time_order,
    passing_time,
    post,
    replayed,
    simulated,
)

AGES_S = np.sort(np.random.default_rng(0).exponential(2 * HOUR, 300).round())
EARLY = np.arange(1, 13) * 10.0


def forecast_at(out, age_h, post_id="a"):
    [found] = [
        f for f in out.forecasts if getattr(f, "post_id", "") == post_id and f.age_h == age_h
    ]
    return found


def test_each_refit_is_the_fit_of_the_forwards_up_to_its_age():
    out = replayed(in_time_order(post("a"), forwards("a", AGES_S), passing_time(49)), model="sehp")

    assert [forecast.age_h for forecast in out.forecasts] == [0.25, 0.5, 1, 2, 3, 6, 12, 24]
    for forecast in out.forecasts:
        seen = AGES_S[forecast.age_h * HOUR >= AGES_S] / HOUR
        assert forecast.observed == len(seen)
        assert forecast.as_of == T0 + forecast.age_h * HOUR
        assert forecast.ages_h == list(range(int(forecast.age_h) + 1, 49))
        expected = fit_sehp(seen, forecast.age_h).forecast(forecast.ages_h)
        assert forecast.count == pytest.approx(expected, rel=1e-4, abs=0.006)
        assert not forecast.partial_history


def test_a_refit_needs_ten_forwards_by_its_age():
    ages = [*range(1, 10), 1.5 * HOUR]
    out = replayed(in_time_order(forwards("a", ages), forwards("b", ages[:9]), passing_time(49)))
    assert [(f.post_id, f.age_h) for f in out.forecasts] == [("a", h) for h in (2, 3, 6, 12, 24)]


def test_refit_ages_are_configurable_and_always_include_six_hours():
    out = replayed(in_time_order(forwards("a", EARLY), passing_time(49)), refit_ages=(300.0,))
    assert [forecast.age_h for forecast in out.forecasts] == pytest.approx([1 / 12, 6])


def test_a_refit_sees_late_forwards_within_the_grace_and_no_later_ones():
    running = Running()
    running.feed(forwards("a", [*EARLY, 900, 910, 890, 931, 895]))
    assert forecast_at(running.out, 0.25).observed == 14
    running.feed(passing_time(0.6))
    assert forecast_at(running.out, 0.5).observed == 17


def test_quiet_posts_are_refitted_as_the_idle_clock_moves_but_not_past_the_present():
    running = Running()
    running.feed(forwards("a", EARLY))
    assert [f.age_h for f in running.idle(7 * HOUR, now=T0 + 1.5 * HOUR).forecasts] == [
        0.25,
        0.5,
        1,
    ]
    assert [f.age_h for f in running.idle(7 * HOUR).forecasts] == [2, 3, 6]


@pytest.mark.parametrize("fitted", [False, True])
def test_stored_intensity_equals_the_sum_over_forwards_in_any_order(fitted):
    running = Running(refit_ages=())
    ages = AGES_S[AGES_S < 5 * HOUR]
    if fitted:
        running.feed(forwards("a", [*ages, 6 * HOUR + 10]), passing_time(6.1))
        more = 6 * HOUR + np.array([500.0, 30, 700, -900, 100])
        ages = np.concatenate([ages, [6 * HOUR + 10], more])
        fit = forecast_at(running.out, 6).sehp
        v, alpha, beta = fit.v, fit.alpha, fit.beta
    else:
        more = ages = np.random.default_rng(1).permutation(ages)
        v, alpha, beta = 0, 6, 6
    running.feed(forwards("a", more))

    at_h = ages.max() / HOUR + 0.05
    expected = v * np.exp(-beta * at_h) + alpha * np.exp(-beta * (at_h - ages / HOUR)).sum()
    stored, cascade, _ = running.stored_post("a")
    assert stored.intensity(T0 + at_h * HOUR) == pytest.approx(expected, rel=1e-3)
    assert cascade.counts.sum() == stored.forwards == len(ages)


def test_a_repeated_event_id_counts_once_for_over_an_hour_and_across_a_restart():
    running = Running()
    first = forwards("a", [5, 5, 6, 6], event_id=["x", "x", None, None])
    running.feed(first, passing_time(0.9), passing_time(1.8))
    running.restart()
    running.feed(first[:1], forwards("b", [7], event_id="x"))
    assert running.stored_post("a")[0].forwards == 3
    assert running.stored_post("b")[0].forwards == 1
    assert running.out.skipped == {"repeated event_id": 2}


def test_event_ids_are_forgotten_so_that_state_stays_flat():
    running, sizes = Running(), []
    for hour in range(12):
        ages = hour * HOUR + np.arange(3000.0)
        running.feed(
            forwards("old", ages + 100 * HOUR, T0 - 100 * HOUR, event_id=list(map(str, ages)))
        )
        sizes.append(running.stored_bytes())
    assert sizes[-1] <= 1.1 * sizes[4]


def test_evaluations_score_each_elapsed_hour_once_and_never_early():
    events = in_time_order(forwards("a", AGES_S), passing_time(20))
    assert {age for each in replayed(events).evaluations for age in each.ages_h} <= set(range(21))

    out = replayed(in_time_order(events, passing_time(49)))
    assert len(out.evaluations) <= 10
    for forecast in out.forecasts:
        scored = [each for each in out.evaluations if each.forecast_id == forecast.id]
        assert [age for each in scored for age in each.ages_h] == forecast.ages_h
        actual = np.searchsorted(AGES_S / HOUR, forecast.ages_h, "right")
        assert [count for each in scored for count in each.actual] == actual.tolist()
        errors = [error for each in scored for error in each.published.percentage_error]
        assert errors == pytest.approx(abs(forecast.count - actual) / actual, abs=2e-3)


def test_finished_posts_leave_memory_and_the_store():
    running = Running()
    ages = np.linspace(0, 40 * HOUR, 700)
    running.feed(post("finished", details=Details(text="hello")), forwards("finished", ages))
    running.feed(forwards("finished-small", [30 * HOUR]), passing_time(47))
    assert running.partition.posts.live == 4
    running.feed(passing_time(48.5), forwards("finished", [49 * HOUR]))
    assert running.partition.posts.live == 4  # only the posts that tell the time
    assert running.stored_bytes(b"finished") == running.stored_bytes(b"hello") == 0


def test_a_post_with_ten_million_forwards_keeps_at_most_64_kib_and_exact_counts():
    running, random = Running(), np.random.default_rng(2)
    ages = np.sort(random.exponential(3 * HOUR, 10_000_000).round().clip(0, 47 * HOUR))
    for part in np.array_split(ages, 40):
        running.feed(forwards("viral", part))
    assert running.stored_bytes(b"viral") <= 64 * 1024
    for forecast in running.out.forecasts:
        assert forecast.observed == np.searchsorted(ages, forecast.age_h * HOUR, "right")

    running.feed(forwards("viral", [ages[-1]]))
    assert sum(map(len, running.changes["pages"].values)) <= 1024


def test_posted_at_may_come_in_a_post_message_before_or_after_the_forwards():
    opening, bare = post("opening", T0 - 60), forwards("a", EARLY, stated=False)
    expected = by_id(replayed(Events.concat([opening, forwards("a", EARLY), passing_time(49)])))
    for parts in ([post("a"), bare], [bare, post("a")], [bare[5:], bare[:5], post("a")]):
        assert by_id(replayed(Events.concat([opening, *parts, passing_time(49)]))) == expected


def test_forecasts_say_when_the_history_is_partial():
    out = replayed(
        in_time_order(
            forwards("whole", EARLY),
            forwards("undated", EARLY, stated=False),
            forwards("older", 3 * HOUR + EARLY, T0 - 3 * HOUR),
            passing_time(7),
        )
    )
    partial = {f.post_id: f.partial_history for f in out.forecasts if f.age_h == 6}
    assert partial == {"whole": False, "undated": True, "older": True}
    assert forecast_at(out, 6, "undated").posted_at == T0 + 10


def test_news_of_an_old_post_is_not_taken_for_the_start_of_the_stream():
    older = forwards("a", 5 * HOUR + EARLY, T0 - 5 * HOUR)
    out = replayed(Events.concat([post("old", T0 - 20 * HOUR), older, passing_time(2)]))
    assert forecast_at(out, 6).partial_history


def test_one_stale_forward_does_not_end_a_post_that_has_no_posted_at():
    ages = [*EARLY, -72 * HOUR, *(EARLY + 200)]
    out = replayed(Events.concat([forwards("a", ages, stated=False), passing_time(1)]))
    assert forecast_at(out, 0.25).observed == 24
    assert [each.reason for each in out.rejected] == ["too late"]


def test_a_long_outage_of_a_thin_stream_is_noticed():
    events = simulated(start=T0, hours=40, posts_per_hour=10)
    events.tags[:] = None
    out = replayed(Events.concat([events, passing_time(40 + 72)]))
    cut_short = [each for each in out.evaluations if each.final and each.as_of > T0 + 30 * HOUR]
    assert {each.partial_history for each in cut_short} == {True}


def test_posts_that_lived_through_an_outage_are_partial_and_teach_nothing():
    events = simulated(start=T0, hours=75, posts_per_hour=200)
    events.tags[:] = None
    silent = (events.time > T0 + 20 * HOUR) & (events.time < T0 + 23 * HOUR)
    assert not any(forecast.partial_history for forecast in replayed(events).forecasts)

    out = replayed(events[~silent])
    for forecast in out.forecasts:
        if forecast.as_of < T0 + 20 * HOUR or forecast.posted_at > T0 + 23.1 * HOUR:
            assert not forecast.partial_history
        elif forecast.as_of > T0 + 20.5 * HOUR and forecast.posted_at < T0 + 23 * HOUR:
            assert forecast.partial_history

    # What those posts did after the outage changes no other post's forecast.
    affected = (events.posted_at < T0 + 20 * HOUR) & (events.time > T0 + 20 * HOUR)
    thinned = affected & (np.arange(len(events)) % 2 == 0)
    other = replayed(events[~silent & ~thinned])
    later = [
        [f.count for f in each.forecasts if f.posted_at > T0 + 23.1 * HOUR] for each in (out, other)
    ]
    assert later[0] == later[1]


@pytest.mark.parametrize("received_at", [T0 + 60, np.inf])
def test_one_wild_time_does_not_make_honest_events_late(received_at):
    wild = post("wild", T0 + 1000 * HOUR, received_at=received_at)
    honest = forwards("a", AGES_S)
    out = Running().feed(honest[:5], wild, honest[5:])
    assert by_id(out) == by_id(Running().feed(honest))
    assert len(out.forecasts) >= 6


def test_rows_that_contradict_a_post_have_defined_results():
    running = Running()
    running.feed(
        forwards("a", [10]),
        forwards("a", [10], T0 + 100),
        forwards("a", [-30, -90], stated=False, position=[2, 3]),
        forwards("ancient", [1000 * HOUR], T0 - 1000 * HOUR),
    )
    stored, cascade, _ = running.stored_post("a")
    assert (stored.posted_at, stored.forwards) == (T0, 3)
    assert (cascade.ages_h * HOUR).round().tolist() == [0, 10, 110]
    assert running.stored_post("ancient") is None
    assert sorted(running.out.skipped.values()) == [1, 1]

    running.feed(passing_time(50), forwards("a", [20], position=9))
    assert [(each.reason, each.position) for each in running.out.rejected] == [
        ("forward before its post", 3),
        ("too late", 9),
    ]


def test_a_deleted_posts_text_leaves_the_store_and_does_not_come_back():
    running, said = Running(), Details("ann", "secret words")
    running.feed(post("a", details=said), forwards("a", [1]))
    assert running.stored_post("a")[2].text == "secret words"
    running.feed(
        delete("a"), delete("unknown"), forwards("a", EARLY, details=said), passing_time(1)
    )
    assert running.stored_post("a")[0].forwards == 13
    assert running.stored_post("unknown") is None
    assert running.stored_bytes(b"secret") == 0


@pytest.mark.parametrize("restart", [False, True])
def test_a_delete_that_overtakes_its_post_still_keeps_the_text_out(restart):
    running, said = Running(), Details("ann", "secret words")
    running.feed(passing_time(0), delete("a"))
    if restart:
        running.restart()
    running.feed(post("a", details=said), post("b", details=Details("bob")), passing_time(5))
    running.feed(forwards("a", [5 * HOUR], details=said))
    assert running.stored_post("a")[0].forwards == 1
    assert running.stored_post("b")[2].author == "bob"
    assert running.stored_bytes(b"secret") == 0


@pytest.mark.parametrize("seed", range(3))
def test_outputs_do_not_depend_on_batch_boundaries_or_restarts(seed):
    random = np.random.default_rng(seed)
    events = simulated(seed=seed, hours=110, posts_per_hour=25, series=2, bin_s=HOUR)
    late = random.exponential(60, len(events)) * (random.random(len(events)) < 0.1)
    events = events[np.argsort(np.arange(len(events)) + late, kind="stable")]
    events = events[np.sort(np.r_[: len(events), random.integers(len(events), size=200)])]
    events.posted_at[(events.kind == 0) & (random.random(len(events)) < 0.3)] = np.nan
    expected = by_id(Running().feed(events))
    assert len(expected) > 500

    running = Running()
    cuts = np.cumsum(random.choice([1, 2, 30, 900], len(events)))
    for rows in np.split(np.arange(len(events)), cuts[cuts < len(events)]):
        running.feed(events[rows])
        if random.random() < 0.3:
            running.restart()
    assert by_id(running.out) == expected


def test_no_forecast_depends_on_later_events():
    events = simulated(start=T0, hours=80, posts_per_hour=30)
    whole = by_id(replayed(events), ["forecasts"])
    early = by_id(replayed(events[events.time <= T0 + 60 * HOUR]), ["forecasts"])
    assert len(early) > 100
    assert early.items() <= whole.items()


def test_a_stored_post_begins_with_the_documented_numbers():
    running = Running()
    running.feed(post("a", details=Details("ana")), forwards("a", [60]))
    running.restart()
    numbers = struct.unpack_from("<dddff", running.stored["posts"][b"a"])
    assert numbers == (T0, 6, T0 + 60, 6, 6)


@pytest.mark.parametrize("sizes", [[12] * 1100, [8190, 8190, 8190, 60_000]])
def test_timers_that_review_and_refit_stay_within_their_buffers(sizes, monkeypatch):
    views, cascades = post_views.new_buffers()
    rooms = [np.zeros(each.nbytes + 100_000, np.uint8) for each in (views, cascades)]
    guarded = [
        room[: each.nbytes].view(each.dtype).reshape(each.shape)
        for room, each in zip(rooms, (views, cascades), strict=True)
    ]
    monkeypatch.setattr(post_views, "new_buffers", lambda: guarded)
    random, running = np.random.default_rng(0), Running()
    # Each post also has a forward within the grace of its 12 h refit.
    events = in_time_order(
        *(
            forwards(str(n), [*30 * 1400 ** random.random(size), 12 * HOUR + 20], T0 + n / 1000)
            for n, size in enumerate(sizes)
        )
    )
    running.feed(events[events.time < T0 + 12 * HOUR])
    running.feed(events[events.time >= T0 + 12 * HOUR], passing_time(13))
    assert sum(forecast.age_h == 12 for forecast in running.out.forecasts) == len(sizes)
    assert not any(room[-100_000:].any() for room in rooms)


def test_rows_that_change_places_within_the_grace_change_no_forecast():
    events = simulated(start=T0, hours=100, posts_per_hour=30)
    events.tags.fill(None)
    expected = by_id(replayed(events, partitions=3), ["forecasts"])
    for delays in np.random.default_rng(0).uniform(0, 15, (3, len(events))):
        shuffled = events[np.argsort(events.time + delays, kind="stable")]
        assert by_id(replayed(shuffled, partitions=3), ["forecasts"]) == expected
