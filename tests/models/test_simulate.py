import tracemalloc
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from stream_hawkes.events import FORWARD, POST, VOLUME, Events
from stream_hawkes.models.simulate import DEFAULT_START, Breakout, TagSpike, firehose

HOUR = 3600


def simulated(**options):
    return Events.concat(list(firehose(**options)))


def hour_of_day(times):
    return np.bincount((times // HOUR % 24).astype(int), minlength=24)


@pytest.fixture(scope="module")
def stream():
    return simulated(seed=1, hours=72, posts_per_hour=500)


def test_events_are_in_order_and_follow_their_post(stream):
    posts, forwards = stream[stream.kind == POST], stream[stream.kind == FORWARD]
    first_row = dict(zip(stream.key[::-1], stream.kind[::-1], strict=True))
    assert (np.diff(stream.time) >= 0).all()
    assert set(first_row.values()) == {POST}
    assert len(first_row) == len(posts) == pytest.approx(72 * 500, rel=0.03)
    assert len(set(forwards.event_id)) == len(forwards)
    assert all(details.author and details.text for details in posts.details)
    assert 0.3 < posts.tags.astype(bool).mean() < 0.5


def test_most_posts_die_small_and_a_few_get_huge(stream):
    forwards = Counter(stream.key[stream.kind == FORWARD])
    sizes = np.sort([forwards[key] for key in stream.key[stream.kind == POST]])
    assert np.median(sizes) <= 2
    assert sizes[-1] > 1000
    assert sizes[-len(sizes) // 100 :].sum() > 0.25 * sizes.sum()


def test_delays_have_a_heavy_tail(stream):
    delays = (stream.time - stream.posted_at)[stream.kind == FORWARD]
    assert np.median(delays) < HOUR
    assert (delays > 12 * HOUR).mean() > 0.02


def test_habits_change_at_the_given_time():
    change = DEFAULT_START + 48 * HOUR
    events = simulated(hours=96, posts_per_hour=300, habits_change_at=change)
    before, after = events[events.time < change], events[events.posted_at >= change]
    assert hour_of_day(before.time).max() > 4 * hour_of_day(before.time).min()
    assert hour_of_day(before.time).argmin() in (3, 4, 5)
    assert hour_of_day(after.time).argmin() in (11, 12, 13)
    early, late = ((part.time - part.posted_at)[part.kind == FORWARD] for part in (before, after))
    assert np.median(late) > 1.5 * np.median(early)


def test_a_seed_fixes_the_stream_and_a_longer_run_extends_it(stream):
    short = simulated(seed=1, hours=2.5, posts_per_hour=500)
    assert (short.time == stream.time[: len(short)]).all()
    assert (short.event_id == stream.event_id[: len(short)]).all()
    assert not set(simulated(seed=2, hours=2).key) & set(short.key)


def test_planted_breakouts_and_tag_spikes_appear():
    at = DEFAULT_START + 10 * HOUR
    events = simulated(
        hours=40,
        posts_per_hour=20,
        breakouts=[Breakout(at, 3000, text="Look", tag="comet")],
        tag_spikes=[TagSpike(at, "storm", posts=200)],
    )
    comet, storm = (
        events[np.array([tags == (tag,) for tags in events.tags])] for tag in ("comet", "storm")
    )
    assert (comet.time[0], comet.details[0].text) == (at, "Look")
    assert 2700 < len(comet) <= 3001
    assert (storm.kind == POST).sum() == 200
    assert at <= storm.posted_at.min() < storm.posted_at.max() <= at + HOUR


def test_volume_series_have_every_bin_and_a_rhythm():
    events = simulated(hours=48, posts_per_hour=50, series=3, bin_s=600)
    series = events[events.key == "series-2"]
    assert (np.diff(events.time) >= 0).all()
    assert (series.kind == VOLUME).all()
    assert (series.time == DEFAULT_START + 600 * np.arange(288)).all()
    hourly = series.count.reshape(2, 24, 6).sum((0, 2))
    assert hourly[20] > 3 * hourly[4]


def test_an_endless_stream_holds_bounded_memory():
    batches = firehose(hours=np.inf, posts_per_hour=100)
    tracemalloc.start()
    held = []
    for _ in range(2):
        assert sum(map(len, islice(batches, 120))) > 50_000
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] < held[0] + 1_000_000
