"""A simulated firehose of posts and forwards. It is on purpose not the model that we fit.

A post's appeal is heavy-tailed, so most get a few forwards or none. Delays follow a power law
whose scale and exponent differ from post to post. A forward by a large account starts a wave of
its own. Everything thins out while the audience sleeps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from stream_hawkes.errors import InputError
from stream_hawkes.events import Events
from stream_hawkes.models.simulate_audience import Audience
from stream_hawkes.models.simulate_content import AUTHORS, TAGS, Content
from stream_hawkes.models.simulate_volumes import VolumeSeries

DEFAULT_START = 1_735_689_600.0  # 2025-01-01 00:00 UTC

_POSTS_PER_WINDOW = 100_000
_ROWS_PER_BATCH = 65_536
_LONGEST_DELAY_S = 72 * 3600.0
_LARGEST_APPEAL = 50_000
_WAVE_FOLLOWERS = 20_000
_ROW = np.dtype(
    [
        ("time", "f8"),
        ("posted_at", "f8"),
        ("post", "i8"),
        ("followers", "f4"),
        ("author", "i4"),
        ("topic", "i4"),
        ("is_post", "?"),
    ]
)


@dataclass(frozen=True)
class Breakout:
    """A post created at `at`, in epoch seconds, that draws about `forwards` forwards."""

    at: float
    forwards: int = 5000
    text: str | None = None
    tag: str | None = None
    delay_s: float = 3600.0  # the scale of its forwards' delays


@dataclass(frozen=True)
class TagSpike:
    """From `at`, in epoch seconds, `posts` extra posts carry `tag`, most of them early on."""

    at: float
    tag: str
    posts: int = 300
    hours: float = 1.0


def firehose(
    *,
    seed: int = 0,
    start: float = DEFAULT_START,
    hours: float = 72.0,
    posts_per_hour: float = 1000.0,
    habits_change_at: float = math.inf,
    breakouts: Sequence[Breakout] = (),
    tag_spikes: Sequence[TagSpike] = (),
    series: int = 0,
    bin_s: float = 300.0,
) -> Iterator[Events]:
    """Yield batches in time order. `hours` may be infinite; a longer run extends a shorter one.

    From `habits_change_at` the audience is awake at other hours and slower to forward.
    `series` adds that many volume series with bins of `bin_s`. Times are epoch seconds.
    """
    if not (hours > 0 and 0 <= posts_per_hour < math.inf and bin_s > 0 and seed >= 0):
        raise InputError("hours and bin_s must be above 0, and posts_per_hour and seed at least 0.")
    random = np.random.default_rng(seed)
    audience = Audience(habits_change_at)
    content = Content(seed, start)
    posts = _Posts(random, audience, content)
    volumes = VolumeSeries(seed, series, bin_s, audience)
    window_s = 3600 * min(1.0, _POSTS_PER_WINDOW / max(posts_per_hour, 1))
    end = start + hours * 3600

    pending = np.empty(0, _ROW)
    for window in count():
        opens, closes = start + window * window_s, start + (window + 1) * window_s
        if opens >= end:
            return
        created = [
            posts.ordinary(opens, closes, posts_per_hour),
            *(posts.breakout(plan) for plan in breakouts if opens <= plan.at < closes),
            *(posts.tag_spike(plan) for plan in tag_spikes if opens <= plan.at < closes),
        ]
        pending = np.concatenate([pending, *created])
        is_due = pending["time"] < min(closes, end)
        due, pending = pending.compress(is_due), pending.compress(~is_due)
        due = due.take(np.argsort(due["time"], kind="stable"))
        yield from _batches(due, content, volumes.between(opens, min(closes, end)))


def _batches(rows: np.ndarray, content: Content, volumes: Events) -> Iterator[Events]:
    for first in range(0, max(len(rows), 1), _ROWS_PER_BATCH):
        following = first + _ROWS_PER_BATCH
        events = content.events(rows[first:following])
        until = rows["time"][following] if following < len(rows) else math.inf
        if bins := int(np.searchsorted(volumes.time, until)):
            events, volumes = Events.concat([events, volumes[:bins]]), volumes[bins:]
            events = events[np.argsort(events.time, kind="stable")]
        if len(events):
            yield events


class _Posts:
    """Draws posts with all of their future forwards, as unordered rows."""

    def __init__(self, random: np.random.Generator, audience: Audience, content: Content) -> None:
        self._random, self._audience, self._content = random, audience, content
        self._author_followers = self._followers(AUTHORS)
        self._created = 0

    def ordinary(self, opens: float, closes: float, per_hour: float) -> np.ndarray:
        at_peak = per_hour * (closes - opens) / 3600 * Audience.PEAK
        times = self._random.uniform(opens, closes, self._random.poisson(at_peak))
        return self._with_usual_forwards(self._posts(times[self._awake(times)]))

    def breakout(self, plan: Breakout) -> np.ndarray:
        post = self._posts(np.array([plan.at]))
        post["topic"] = self._content.planted_topic(plan.tag, plan.text)
        delay_s, tail = np.array([plan.delay_s]), np.array([0.9])
        candidates, _ = self._forwards(post, np.array([10 * plan.forwards]), delay_s, tail)
        return np.concatenate([post, candidates[: plan.forwards]])

    def tag_spike(self, plan: TagSpike) -> np.ndarray:
        posts = self._posts(plan.at + plan.hours * 3600 * self._random.beta(1.2, 3, plan.posts))
        posts["topic"] = self._content.planted_topic(plan.tag, None)
        return self._with_usual_forwards(posts)

    def _posts(self, times: np.ndarray) -> np.ndarray:
        size, random = len(times), self._random
        posts = np.zeros(size, _ROW)
        posts["time"] = posts["posted_at"] = np.ceil(times * 1000) / 1000
        posts["post"] = self._created + np.arange(size)
        posts["author"] = AUTHORS * random.random(size) ** 2
        posts["followers"] = self._author_followers[posts["author"]]
        # Topic 0 has no tag. The others are as popular as 1/rank.
        posts["topic"] = (TAGS + 1) ** random.random(size) * (random.random(size) < 0.4)
        posts["is_post"] = True
        self._created += size
        return posts

    def _with_usual_forwards(self, posts: np.ndarray) -> np.ndarray:
        size, random = len(posts), self._random
        appeal = 1.1 * (posts["followers"] / 200) ** 0.3 * random.pareto(1.25, size)
        delay_s = random.lognormal(math.log(900), 0.9, size)
        delay_s *= self._audience.slowness(posts["time"])
        tail = random.uniform(0.4, 1.0, size)
        direct, post = self._forwards(posts, np.minimum(appeal, _LARGEST_APPEAL), delay_s, tail)

        large = direct["followers"] > _WAVE_FOLLOWERS
        hubs, post = direct[large], post[large]
        reach = 3 * (hubs["followers"] / _WAVE_FOLLOWERS) ** 0.8 * random.lognormal(0, 1, len(hubs))
        waves, _ = self._forwards(hubs, np.minimum(reach, 5000), delay_s[post] / 2, tail[post])
        return np.concatenate([posts, direct, waves])

    def _forwards(
        self, sources: np.ndarray, expected: np.ndarray, delay_s: np.ndarray, tail: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The forwards that `sources` draw, and the index of each one's source."""
        tries = self._random.poisson(expected * Audience.PEAK)
        source = np.repeat(np.arange(len(sources)), tries)
        times = sources["time"][source] + delay_s[source] * self._random.pareto(tail[source])
        kept = np.flatnonzero(times - sources["posted_at"][source] < _LONGEST_DELAY_S)
        kept = kept[self._awake(times[kept])]
        forwards = sources.take(source[kept])
        forwards["time"] = np.ceil(times[kept] * 1000) / 1000
        forwards["followers"] = self._followers(len(forwards))
        forwards["is_post"] = False
        return forwards, source[kept]

    def _awake(self, times: np.ndarray) -> np.ndarray:
        return self._random.random(len(times)) * Audience.PEAK < self._audience.activity(times)

    def _followers(self, size: int) -> np.ndarray:
        return np.ceil(self._random.lognormal(math.log(200), 1.8, size))
