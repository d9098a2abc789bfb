import numpy as np

from stream_hawkes.engine.rules import BreakoutRules, Rules, Watchlist
from tests.engine.forecasting import T0, Driven, fading
from tests.streams import replayed, simulated

LATER = T0 + 10 * 86400


def with_history(sizes, rules=None, author=None):
    driven = Driven(rules)
    for number, size in enumerate(sizes):
        driven.live(f"past-{number}", fading(size), posted_at=T0 + 3600 * number, author=author)
    return driven


def steps(alerts):
    return [(alert.status, alert.severity) for alert in alerts]


def test_one_episode_starts_early_escalates_and_ends():
    driven, ages = Driven(Rules(breakout=BreakoutRules(sizes=(1000, 5000, 10**6)))), fading(9000)
    alerts = driven.live("a", ages, author="ana", tags=("news",))
    assert steps(alerts) == [("started", "notice"), ("escalated", "warning"), ("ended", "warning")]
    assert len({alert.episode for alert in alerts}) == 1
    assert len({alert.id for alert in alerts}) == 3

    first = alerts[0]
    assert first.time < T0 + 15 * 60, "before the first refit"
    assert first.observed < 1000
    assert "to pass 1,000 forwards" in first.why
    assert (first.forecast.as_of, first.forecast.observed) == (first.time, first.observed)
    assert (first.kind, first.author, first.text, first.tags) == (
        "breakout",
        "ana",
        "text",
        ["news"],
    )


def test_a_post_that_stalls_ends_its_episode():
    driven = Driven(Rules(breakout=BreakoutRules(sizes=(1000,))))
    started, ended = driven.live("a", np.linspace(0.001, 0.1, 330))
    assert (started.status, ended.status) == ("started", "ended")
    assert "fallen behind" in ended.why


def test_a_second_wave_after_falling_behind_is_a_new_episode():
    driven = Driven(Rules(breakout=BreakoutRules(sizes=(1000,))))
    alerts = driven.live("a", np.append(np.linspace(0.001, 0.1, 330), np.linspace(7, 8, 2000)))
    assert [alert.status for alert in alerts] == ["started", "ended"] * 2
    assert len({alert.episode for alert in alerts}) == 2


def test_a_post_that_keeps_growing_ends_at_48_hours():
    alerts = Driven().live("a", np.linspace(0.01, 47, 3000))
    assert (alerts[-1].status, alerts[-1].time) == ("ended", T0 + 48 * 3600)


def test_the_default_size_follows_the_stream():
    assert with_history([20, 30, 40] * 10).live("a", fading(600), posted_at=LATER)
    assert not with_history([400, 600, 800] * 10).live("a", fading(600), posted_at=LATER)


def test_far_ahead_of_the_stream_without_reaching_a_named_size():
    driven = with_history([20, 30, 40] * 10, Rules(breakout=BreakoutRules(sizes=(10**6,))))
    assert not driven.live("usual", fading(100), posted_at=LATER)
    first = driven.live("a", fading(900), posted_at=LATER)[0]
    assert "normal for this stream" in first.why
    assert first.observed >= 10 * first.expected


def test_far_ahead_of_its_author_only():
    driven = with_history([400, 600, 800] * 10)
    for number in range(3):
        driven.live(f"own-{number}", fading(20), posted_at=LATER, author="ana")
    assert not driven.live("b", fading(600), posted_at=LATER, author="ben")
    first = driven.live("a", fading(600), posted_at=LATER, author="ana")[0]
    assert "normal for its author" in first.why


def test_a_watchlist_keeps_other_posts_quiet():
    driven = Driven(Rules(watch=Watchlist(authors=frozenset({"ana"}), tags=frozenset({"news"}))))
    assert not driven.live("a", fading(5000), author="ben")
    assert driven.live("b", fading(5000), author="ana")
    assert driven.live("c", fading(5000), tags=("News",))


def test_defaults_are_rare_on_a_firehose_and_catch_its_largest_post():
    events = simulated(seed=4, hours=48, posts_per_hour=600)
    events.tags.fill(None)
    started = [alert.post_id for alert in replayed(events).alerts if alert.status == "started"]
    posts, sizes = np.unique(events.key.astype(str), return_counts=True)
    assert posts[sizes.argmax()] in started
    assert len(started) <= 40
