"""What size is normal, large and rare for a partition's posts, and normal for an author.

Live posts count with the size that they are heading for, so a new stream has norms within minutes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_hawkes.engine import post_forecasts, post_records, post_views
from stream_hawkes.engine.post_forecasts import chance_of_reaching, median_size
from stream_hawkes.engine.post_views import REVIEW
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import Changes, State, TableChanges
from stream_hawkes.jit import int64, kernel
from stream_hawkes.models import adaptive_learning
from stream_hawkes.models.adaptive_learning import Memory, share_kept
from stream_hawkes.models.history import LIFETIME_H

_BINS_PER_DOUBLING = 12
_BINS = 26 * _BINS_PER_DOUBLING
_BIN_ROUNDING = 0.9  # a normal size, read from its bin, is at least this share of the true one
_LARGE_SHARE = 0.1
_ENOUGH_POSTS = 20
_MEMORY = Memory(1000.0, 24.0)
_AUTHOR_SLOTS = 1 << 16
_ENOUGH_AUTHOR_POSTS = 3
_AUTHOR_MEMORY_POSTS = 20

_SIZE_BEFORE_NORMS = 1000.0
_SMALLEST_OWN_SIZE = 100.0
# Where all posts are alike, the largest tenth is no news.
_LEAST_TIMES_NORMAL = 2

_FINISHED = np.dtype([("started_at", "<f8"), ("last_at", "<f8"), ("posts_by_size", "<f8", _BINS)])
# Authors share a fixed number of slots, and the latest to finish a post keeps the slot.
_AUTHOR = np.dtype([("hash", "<u8"), ("posts", "<i8"), ("mean_log_size", "<f8")])
_SIZES, _RATIOS, _BOTH = range(3)  # rows of live posts by bin; the last is room to work in


class Comparison(NamedTuple):
    """What a post must reach by 48 h to break out, and what is normal. 0 is not known yet."""

    row: int  # of the views
    first_size: float
    stream_normal: float
    stream_bar: float
    author_normal: float
    author_bar: float


class _Rules(NamedTuple):
    named_size: float  # the lowest, or 0
    chance: float
    times_normal: float
    per_day: float
    capped: bool
    smallest: int


class Norms:
    def __init__(self, state: State, rules: Rules, standings: np.ndarray, smallest: int) -> None:
        """No post with fewer than `smallest` forwards is ranked."""
        given = rules.breakout
        self._rules = _Rules(
            float(min(given.sizes, default=0)),
            float(given.chance),
            float(given.times_normal),
            float(given.per_day),
            # A watchlist has already made alerts rare.
            not (rules.watch.authors or rules.watch.tags),
            smallest,
        )
        self._finished = state.array("post_sizes", np.zeros(1, _FINISHED))
        self._live = np.zeros((3, _BINS))
        for row, name in ((_SIZES, "size_bin"), (_RATIOS, "ratio_bin")):
            self._live[row] = np.bincount(standings[name], minlength=_BINS)
        self._authors = np.zeros(_AUTHOR_SLOTS, _AUTHOR)
        stored = state.stored_rows("authors")
        self._authors[list(map(int, stored))] = np.frombuffer(b"".join(stored.values()), _AUTHOR)
        self._changed_authors: set[int] = set()
        state.collect_from(self._take_changes)

    def rank(
        self, views: np.ndarray, forecasts: np.ndarray, taught: np.ndarray, standings: np.ndarray
    ) -> list[Comparison]:
        """Place each post among the others. Returns those that stand out, or once did."""
        found = np.empty((len(views), len(Comparison._fields)))
        count = _rank(
            views,
            forecasts,
            taught,
            standings,
            self._live,
            self._finished,
            self._authors,
            self._rules,
            found,
        )
        authors = views["author"][taught]
        self._changed_authors.update((authors[authors > 0] % _AUTHOR_SLOTS).tolist())
        return [Comparison(int(row), *rest) for row, *rest in found[:count].tolist()]

    def _take_changes(self) -> Changes:
        slots, self._changed_authors = self._changed_authors, set()
        rows = [self._authors[slot : slot + 1].tobytes() for slot in slots]
        return {"authors": TableChanges([b"%d" % slot for slot in slots], rows, [])}


_MODULES = [adaptive_learning, post_forecasts, post_records, post_views]
_inner = kernel(uses=_MODULES, inner=True)


@kernel(uses=_MODULES, lean=True)
def _rank(
    views: np.ndarray,
    forecasts: np.ndarray,
    taught: np.ndarray,
    standings: np.ndarray,
    live: np.ndarray,
    finished_posts: np.ndarray,
    authors: np.ndarray,
    rules: _Rules,
    found: np.ndarray,
) -> int:
    """Fill the first rows of `found` with Comparisons, and return how many."""
    count, finished = 0, finished_posts[0]
    for row, view in enumerate(views):
        ends = view.purpose == REVIEW
        if ends and view.age_h < LIFETIME_H:
            continue
        standing, forecast = standings[view.slot], forecasts[row]
        now = view.posted_at + view.age_h * 3600
        if finished.started_at == 0:
            finished.started_at = finished.last_at = now
        author = authors[view.author % np.uint64(_AUTHOR_SLOTS)]
        is_known = author.hash == view.author and author.posts >= _ENOUGH_AUTHOR_POSTS
        author_normal = math.exp(author.mean_log_size) if is_known else 0.0
        _count(live, standing, -1.0)

        size = median_size(forecast)
        if standing.stood_out or not (ends or _is_ordinary(forecast, size, rules)):
            first_size, normal, bar, author_bar = _bars(live, finished, author_normal, now, rules)
            likely = chance_of_reaching(forecast, first_size) >= rules.chance
            if standing.stood_out or likely or 0 < bar <= size or 0 < author_bar <= size:
                standing.stood_out = True
                comparison = float(row), first_size, normal, bar, author_normal, author_bar
                for column, value in enumerate(comparison):
                    found[count, column] = value
                count += 1

        if ends:
            standing.size_bin = standing.ratio_bin = standing.stood_out = False
        else:
            standing.size_bin = _bin_of(size)
            standing.ratio_bin = _bin_of(size / author_normal) if is_known else 0
            _count(live, standing, 1.0)
        if ends and taught[row]:
            _learn(finished, author, view, now)
    return count


@kernel(inner=True)
def _count(live: np.ndarray, standing: Any, change: float) -> None:
    """Bin 0 means "not counted", and is never read."""
    live[_SIZES, standing.size_bin] += change
    live[_RATIOS, standing.ratio_bin] += change


@_inner
def _is_ordinary(forecast: Any, size: float, rules: _Rules) -> bool:
    """Whether no rule can fire, whatever is normal. That is most posts, so it saves time."""
    lowest_size = rules.named_size or _SMALLEST_OWN_SIZE
    lowest_bar = rules.times_normal * rules.smallest * _BIN_ROUNDING
    return size < lowest_bar and chance_of_reaching(forecast, lowest_size) < rules.chance


@_inner
def _bars(
    live: np.ndarray, finished: Any, author_normal: float, now: float, rules: _Rules
) -> tuple[float, float, float, float]:
    """A Comparison's first_size, stream_normal, stream_bar and author_bar."""
    # How many live posts may be called rare. They span two days, but about twice as many pass
    # through the top ranks as stay there.
    running = min((now - finished.started_at) / 3600 / LIFETIME_H, 1.0)
    allowed = max(rules.per_day * running, 1.0)
    posts = 0.0
    for index in range(1, _BINS):
        live[_BOTH, index] = live[_SIZES, index] + finished.posts_by_size[index]
        posts += live[_BOTH, index]

    normal, own_size, bar = 0.0, _SIZE_BEFORE_NORMS, 0.0
    if posts >= _ENOUGH_POSTS:
        normal = _value_at_rank(live[_BOTH], posts / 2)
        large = _value_at_rank(live[_BOTH], posts * _LARGE_SHARE)
        rare = _value_at_rank(live[_SIZES], allowed) * rules.capped
        own_size = np.rint(max(large, rare, normal * _LEAST_TIMES_NORMAL, _SMALLEST_OWN_SIZE))
        bar = max(normal * rules.times_normal, rare)
    rare_ratio = _value_at_rank(live[_RATIOS], allowed) if author_normal and rules.capped else 0.0
    author_bar = author_normal * max(rules.times_normal, rare_ratio)
    return rules.named_size or own_size, normal, bar, author_bar


@_inner
def _learn(finished: Any, author: Any, view: Any, now: float) -> None:
    """A post with a whole history has finished."""
    kept = share_kept(_MEMORY, (now - finished.last_at) / 3600)
    for index in range(_BINS):
        finished.posts_by_size[index] *= kept
    finished.posts_by_size[_bin_of(float(view.observed))] += 1
    finished.last_at = now
    if view.author:
        if author.hash != view.author:
            author.hash, author.posts, author.mean_log_size = view.author, 0, 0.0
        author.posts = min(author.posts + 1, _AUTHOR_MEMORY_POSTS)
        author.mean_log_size += (math.log(view.observed) - author.mean_log_size) / author.posts


@_inner
def _bin_of(value: float) -> int:
    return min(1 + int64(_BINS_PER_DOUBLING * math.log2(max(value, 1.0))), _BINS - 1)


@_inner
def _value_at_rank(posts: np.ndarray, rank: float) -> float:
    """The value that `rank` posts reach, or 0 if there are fewer."""
    for index in range(_BINS - 1, 0, -1):
        if posts[index] >= rank:
            return 2.0 ** ((index - rank / posts[index]) / _BINS_PER_DOUBLING)
        rank -= posts[index]
    return 0.0
