"""The per-event loop: O(1) work for each row, and a view of each post that falls due.

Before a row is applied, every timer that the row's clock has passed fires. So what a model sees
depends on the order of rows alone, never on where a batch ends.
"""

import math
from typing import Any

import numpy as np

from stream_hawkes.engine import arena as blocks
from stream_hawkes.engine import clock as event_time
from stream_hawkes.engine import post_rows, post_views, timers
from stream_hawkes.engine.post_rows import (
    AGE_GUESSED,
    ALIVE,
    DELETED,
    DESCRIBED,
    FOLLOWED,
    INHERITS_TAGS,
    PAGE,
    PARTIAL,
    REFITTED,
    UNDESCRIBED,
)
from stream_hawkes.engine.post_views import AGES, AUDIENCE_TICKS, COUNTS, PROBE, REFIT, REVIEW
from stream_hawkes.events import DELETE, FORWARD, POST
from stream_hawkes.jit import int64, kernel
from stream_hawkes.models import history

LIFETIME_MIN = history.LIFETIME_H * 60
REVIEW_AGES_MIN = (12 * 60, 24 * 60, LIFETIME_MIN)
FIRST_PROBE = 20  # forwards; later probes come at each doubling
CLOCK_SKEW_S = 60.0  # a forward this much before its post counts at age 0
# Until its first fit, a post's intensity is a ten-minute moving average.
UNFITTED_RATE_PER_H = 6.0

_LAST_PAGE = history.CAPACITY // PAGE - 1

# What became of a row
COUNTED, CONFLICTING, OLD_POST, REPEATED, TOO_LATE, BEFORE_POST = range(6)

ROW = np.dtype(
    [
        ("time", "f8"),
        ("posted_at", "f8"),
        ("followers", "f8"),
        ("clock", "f8"),
        ("author", "u8"),
        ("slot", "i4"),
        ("tags_from", "i4"),  # set here: the `described_by` of a post whose tags it inherits
        ("kind", "u1"),
        ("describes", "?"),
        ("deleted", "?"),  # a recent row deleted its post
        ("outcome", "u1"),
    ],
    align=True,
)

_MODULES = [blocks, event_time, history, post_rows, post_views, timers]
_uses = kernel(uses=_MODULES, inner=True)


@kernel(uses=_MODULES, lean=True)
def run(
    rows: np.ndarray,
    row: int,
    until: float,
    posts: np.ndarray,
    changed: np.ndarray,
    arena: np.ndarray,
    heap: np.ndarray,
    clock: np.ndarray,
    ages_min: np.ndarray,
    refits_at_min: np.ndarray,
    grace_s: float,
    min_forwards: int,
    views: np.ndarray,
    cascades: np.ndarray,
) -> tuple[bool, int, int]:
    """Apply `rows` from `row` on, then fire timers up to `until`.

    Returns whether it got there, the row to resume at, and the number of `views` taken.
    It stops short when the arena, the heap or the views are full.
    """
    taken = int64(0)
    while (
        blocks.has_room(arena)
        and timers.has_room(heap)
        and post_views.has_room(views, taken, cascades)
    ):
        now = rows[row].clock if row < len(rows) else until
        due = timers.next_due(heap)
        if due < now:
            slot = timers.pop(heap)
            post = posts[slot]
            # Timers are never removed, only outdated.
            if not post.flags & ALIVE or due != _due(post, grace_s):
                continue
            changed[slot] = True
            mark_if_partial(posts, slot, clock, due - grace_s)
            age_min = int64(post.next_age_min)
            ticks = age_min * history.TICKS_PER_MIN
            if post.flags & FOLLOWED and age_min in REVIEW_AGES_MIN:
                post_views.take(views, taken, cascades, posts, slot, arena, ticks, int64(REVIEW))
                taken += 1
            if age_min == LIFETIME_MIN:
                blocks.free(arena, int64(post.block_at), int64(post.forwards))
                post.flags = 0
                continue
            _schedule(post, slot, heap, ages_min, grace_s, age_min + 0.5)
            if refits_at_min[age_min]:
                taken += _refit(views, taken, cascades, posts, slot, arena, ticks, min_forwards)
            continue
        if row == len(rows):
            return True, row, taken

        event = rows[row]
        slot = int64(event.slot)
        post = posts[slot]
        changed[slot] = True
        event_time.move_to(clock, now)
        origin_before = post.posted_at if post.flags & ALIVE else math.nan
        forwards_before = post.forwards
        _apply(post, event, row, arena, clock, grace_s)
        row += 1
        if not post.flags & ALIVE:
            continue

        moved, grew = post.posted_at != origin_before, post.forwards != forwards_before
        if moved or (grew and post.forwards == min_forwards):
            earliest_min = (now - grace_s - post.posted_at) / 60
            if post.forwards < min_forwards:
                earliest_min = LIFETIME_MIN
            elif moved and post.flags & REFITTED:
                earliest_min = max(earliest_min, post.next_age_min)
            _schedule(post, slot, heap, ages_min, grace_s, earliest_min)
        if grew and _is_probed_at(post.forwards):
            post.flags |= FOLLOWED
            mark_if_partial(posts, slot, clock, now)
            ticks = _ticks(post.rate_at - post.posted_at)
            post_views.take(views, taken, cascades, posts, slot, arena, ticks, int64(PROBE))
            taken += 1
    return False, row, taken


@_uses
def _apply(
    post: Any, event: Any, row: int, arena: np.ndarray, clock: np.ndarray, grace_s: float
) -> None:
    if event.outcome == REPEATED:
        return
    if event.kind == DELETE:
        post.flags = post.flags & ~(DESCRIBED | INHERITS_TAGS) | DELETED
        post.described_by, post.author = UNDESCRIBED, 0
        return
    ended_until = clock[0].fired_until - grace_s
    if post.flags & ALIVE:
        event.outcome = _settle_origin(post, event, arena, ended_until)
    else:
        event.outcome = _open(post, event, arena, ended_until)
    if event.outcome > CONFLICTING:
        return
    _describe(post, event, row)
    if event.kind == FORWARD:
        _add_forward(post, event, arena, clock)


@_uses
def _is_probed_at(forwards: int) -> bool:
    multiple = forwards // FIRST_PROBE
    return multiple > 0 and forwards % FIRST_PROBE == 0 and multiple & (multiple - 1) == 0


@_uses
def _open(post: Any, event: Any, arena: np.ndarray, ended_until: float) -> int:
    guessed = math.isnan(event.posted_at)
    posted_at = event.time if guessed else event.posted_at
    if event.time - posted_at > 60 * LIFETIME_MIN:
        return OLD_POST
    if posted_at + 60 * LIFETIME_MIN < ended_until:
        return TOO_LATE
    post.posted_at = post.rate_at = posted_at
    post.rate_per_h = post.log_followers_sum = post.log_followers_count = 0.0
    post.alpha_per_h = post.beta_per_h = UNFITTED_RATE_PER_H
    post.forwards = 0
    post.flags = ALIVE | (AGE_GUESSED if guessed else 0)
    post.described_by, post.author = UNDESCRIBED, 0
    post.block_at = blocks.allocate(arena, int64(0))
    return COUNTED


@_uses
def _settle_origin(post: Any, event: Any, arena: np.ndarray, ended_until: float) -> int:
    """The first stated posted_at wins. Until one comes, the earliest forward stands in."""
    stated = not math.isnan(event.posted_at)
    if not post.flags & AGE_GUESSED:
        if event.kind == FORWARD and event.time < post.posted_at - CLOCK_SKEW_S:
            return BEFORE_POST
        return CONFLICTING if stated and abs(event.posted_at - post.posted_at) > 1 else COUNTED
    if not stated and event.time + 60 * LIFETIME_MIN < ended_until:
        return TOO_LATE
    if stated or event.time < post.posted_at:
        posted_at = event.posted_at if stated else event.time
        history.shift(
            arena[post.block_at :], int64(post.forwards), _ticks(post.posted_at - posted_at)
        )
        post.changed_pages = ~np.uint64(0)
        post.posted_at = posted_at
        post.rate_at = max(post.rate_at, posted_at)
    if stated:
        # Forecasts already made used the wrong ages.
        post.flags = post.flags & ~AGE_GUESSED | (PARTIAL if post.flags & REFITTED else 0)
    return COUNTED


@_uses
def _describe(post: Any, event: Any, row: int) -> None:
    if event.deleted:
        post.flags |= DELETED
    wanted = event.kind == POST or not post.flags & DESCRIBED
    if event.describes and wanted and not post.flags & DELETED:
        post.described_by, post.author = row, event.author
        post.flags |= DESCRIBED | (INHERITS_TAGS if event.kind == POST else 0)
    if event.kind == FORWARD and post.flags & INHERITS_TAGS:
        event.tags_from = post.described_by


@_uses
def _add_forward(post: Any, event: Any, arena: np.ndarray, clock: np.ndarray) -> None:
    if event.time - post.posted_at > 60 * LIFETIME_MIN:
        event.outcome = OLD_POST
        return
    forwards = int64(post.forwards)
    post.block_at = blocks.make_room(arena, int64(post.block_at), forwards)
    age_ticks = max(_ticks(event.time - post.posted_at), 0)
    index = history.record(
        arena[post.block_at : post.block_at + history.CAPACITY], forwards, age_ticks
    )
    post.changed_pages |= ~np.uint64(0) if index < 0 else np.uint64(1) << np.uint64(index // PAGE)
    post.changed_pages |= np.uint64(forwards >= history.CAPACITY) << np.uint64(_LAST_PAGE)
    post.forwards += 1
    clock[0].wakings += forwards == 0 or event.time - post.rate_at > event_time.REST_S
    if age_ticks <= AUDIENCE_TICKS and not math.isnan(event.followers):
        # Rounded so that the sum is exact, and so the same in whatever order forwards come.
        post.log_followers_sum += np.rint(math.log1p(event.followers) * 2**20) / 2**20
        post.log_followers_count += 1
    _excite(post, event.time, 1.0)


@_uses
def _excite(post: Any, time: float, forwards: float) -> None:
    """The SEHP recursion. A late forward adds what is left of its excitation by now."""
    decay = math.exp(-post.beta_per_h * abs(time - post.rate_at) / 3600)
    if time >= post.rate_at:
        post.rate_per_h = post.rate_per_h * decay + post.alpha_per_h * forwards
        post.rate_at = time
    else:
        post.rate_per_h += post.alpha_per_h * forwards * decay


@_uses
def _refit(
    views: np.ndarray,
    taken: int,
    cascades: np.ndarray,
    posts: np.ndarray,
    slot: int,
    arena: np.ndarray,
    age_ticks: int,
    min_forwards: int,
) -> bool:
    """Take a fitted view and restart the recursion from it, if the post had forwards enough."""
    view, post = views[taken], posts[slot]
    post_views.take(views, taken, cascades, posts, slot, arena, age_ticks, int64(REFIT))
    if view.observed < min_forwards:
        return False
    post_views.fit(views[taken : taken + 1], cascades)
    post.flags |= FOLLOWED | REFITTED
    post.alpha_per_h, post.beta_per_h = view.alpha, view.beta
    post.rate_per_h, post.rate_at = view.intensity, post.posted_at + 3600 * view.age_h
    if post.forwards > view.observed:
        # Forwards that came within the grace. Their view is not kept.
        whole_life = int64(LIFETIME_MIN * history.TICKS_PER_MIN)
        post_views.take(views, taken + 1, cascades, posts, slot, arena, whole_life, int64(PROBE))
        for group in range(views[taken + 1].start, views[taken + 1].end):
            age_h = cascades[AGES, group]
            if age_h > view.age_h:
                _excite(post, post.posted_at + 3600 * age_h, cascades[COUNTS, group])
    return True


@kernel(uses=_MODULES, lean=True)
def mark_if_partial(posts: np.ndarray, slot: int, clock: np.ndarray, as_of: float) -> None:
    post = posts[slot]
    unseen_start = not post.flags & AGE_GUESSED and post.posted_at < clock[0].complete_since
    if unseen_start or event_time.silent_until(clock, as_of):
        post.flags |= PARTIAL


@_uses
def _schedule(
    post: Any,
    slot: int,
    heap: np.ndarray,
    ages_min: np.ndarray,
    grace_s: float,
    earliest_min: float,
) -> None:
    post.next_age_min = LIFETIME_MIN
    for age_min in ages_min:
        if age_min >= earliest_min:
            post.next_age_min = age_min
            break
    timers.push(heap, _due(post, grace_s), post.key_hash, slot)


@_uses
def _due(post: Any, grace_s: float) -> float:
    return post.posted_at + 60.0 * post.next_age_min + grace_s


@_uses
def _ticks(seconds: float) -> int:
    return math.floor(seconds * history.TICKS_PER_S + 0.5)
