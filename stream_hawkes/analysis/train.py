"""Starting models: for one stream from its history, or for any stream from several histories."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stream_hawkes.errors import InputError
from stream_hawkes.events import FORWARD, Events
from stream_hawkes.formats.files import read_files
from stream_hawkes.formats.tally import Tally
from stream_hawkes.messages.posts import Evaluation
from stream_hawkes.models import adaptive_learning
from stream_hawkes.models.adaptive import StartingModel, as_start, blank_model, knowledge_of
from stream_hawkes.models.history import LIFETIME_H, Cascade, cascade_of
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime import replay
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings

FinishedPost = tuple[float, Cascade]  # with its posted_at

_FIREHOSE_SEED = 1_000_003
_MIN_FORWARDS = 5
_POSTS_PER_SOURCE = 3000
# A new stream's clock is flat for its first 48 h, so some lessons are given without one.
_SHARE_WITHOUT_CLOCK = 0.4
_PASSES = 3


def train(
    paths: Sequence[str | Path],
    settings: Settings,
    advance: Callable[[int], None] | None = None,
    tally: Tally | None = None,
) -> tuple[StartingModel, int]:
    """What one partition learns from the files, and the number of posts that taught it."""
    settings = replace(settings, partitions=1)
    engine, posts = LocalEngine(settings), 0
    for out in replay.run(paths, settings, engine, advance, tally):
        posts += len(
            {
                scored.post_id
                for scored in out.evaluations
                if isinstance(scored, Evaluation) and scored.final and not scored.partial_history
            }
        )
    if not posts:
        raise InputError(
            f"No post can teach: that takes {settings.min_forwards} forwards, a known posted_at "
            f"and input that covers the post's first {LIFETIME_H} h."
        )
    return as_start(engine.partitions[0].posts.forecaster.knowledge), posts


def general_start(paths: Sequence[str | Path]) -> StartingModel:
    """Coefficients for a stream of unknown size, time zone and audience.

    Each file is one platform, and all weigh the same. Collected cascades lack the posts that die
    small, so a simulated firehose weighs as much as the files together.
    """
    settings, random = Settings(), np.random.default_rng(0)
    sources = [
        _finished_posts(batch.events for batch in read_files([path], settings, time.time()))
        for path in paths
    ]
    simulated = _finished_posts(firehose(seed=_FIREHOSE_SEED, hours=144, posts_per_hour=300))
    sources += [simulated] * max(len(sources), 1)
    posts = [lessons for source in sources for lessons in _lessons(source, random)]

    [learned] = knowledge_of(blank_model())
    for finished_passes in range(_PASSES):
        # The first pass forgets, so that its early steps from a blank model leave no trace.
        kept = 1.0 if finished_passes else 0.998
        for index in random.permutation(len(posts)):
            for lesson in posts[index]:
                adaptive_learning.study(learned, lesson, kept, kept)

    start = blank_model()
    for index, known in enumerate(start.by_age):
        known.weights = learned["weights"][index].round(4)
        known.quantiles = learned["quantiles"][index].round(4)
    return start


def _lessons(posts: list[FinishedPost], random: np.random.Generator) -> list[np.ndarray]:
    """Neither model learns a usual size or audience, so those features stay 0."""
    start = blank_model()
    [without_clock] = knowledge_of(start)
    for posted_at, cascade in posts:
        start.habits.clock.learn(posted_at, cascade, 1.0)
    [with_clock] = knowledge_of(start)
    lessons = []
    for index in np.resize(random.permutation(len(posts)), _POSTS_PER_SOURCE):
        known = without_clock if random.random() < _SHARE_WITHOUT_CLOCK else with_clock
        posted_at, (ages_h, counts, *_) = posts[index]
        lessons.append(
            adaptive_learning.lessons(
                known, posted_at, ages_h, counts, math.nan, _MIN_FORWARDS, LIFETIME_H
            )
        )
    return lessons


def _finished_posts(batches: Iterable[Events]) -> list[FinishedPost]:
    events = Events.concat(list(batches))
    ages_h = (events.time - events.posted_at) / 3600
    usable = (events.kind == FORWARD) & (ages_h >= 0) & (ages_h <= LIFETIME_H)
    usable &= events.posted_at + LIFETIME_H * 3600 <= np.nanmax(events.time, initial=0)
    ages_of: dict[tuple[float, str], list[float]] = {}
    for posted_at, key, age_h in zip(
        events.posted_at[usable].tolist(), events.key[usable], ages_h[usable].tolist(), strict=True
    ):
        ages_of.setdefault((posted_at, key), []).append(age_h)
    posts = [
        (posted_at, cascade_of(ages, LIFETIME_H))
        for (posted_at, _), ages in sorted(ages_of.items())
        if len(ages) >= _MIN_FORWARDS
    ]
    if not posts:
        raise InputError(f"A file has no post with posted_at whose first {LIFETIME_H} h it covers.")
    return posts
