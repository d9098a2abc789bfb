"""What size is normal, large and rare for a partition's posts, and normal for an author.

Live posts count with the size that they are heading for, so a new stream has norms within minutes.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from stream_hawkes.engine.post_records import Standing
from stream_hawkes.engine.state import State
from stream_hawkes.jit import kernel
from stream_hawkes.models.adaptive import Memory
from stream_hawkes.models.history import LIFETIME_H

_BINS_PER_DOUBLING = 12
_BINS = 26 * _BINS_PER_DOUBLING
_LARGE_SHARE = 0.1
_ENOUGH_POSTS = 20
_MEMORY = Memory(1000, 24)
_AUTHOR_SLOTS = 1 << 16
_ENOUGH_AUTHOR_POSTS = 3
_AUTHOR_MEMORY_POSTS = 20


class Sizes(NamedTuple):
    """Sizes at 48 h. `normal` and `large` are 0 until enough posts were seen."""

    normal: float
    large: float  # a tenth of the posts get this far
    rare: float  # the allowed number of posts a day get this far; 0 if there are not that many


class _Finished(msgspec.Struct, array_like=True):
    started_at: float
    last_at: float
    posts_by_size: np.ndarray


class _Author(msgspec.Struct, array_like=True, gc=False):
    name: str
    posts: int
    mean_log_size: float


class Norms:
    def __init__(self, state: State, per_day: float, live: Iterable[Standing]) -> None:
        self._per_day = per_day
        self._finished = state.table("post_sizes", _Finished)
        # Authors share a fixed number of slots, and the latest to finish a post keeps the slot.
        self._authors = state.table("authors", _Author)
        # Bin 0 means "not counted".
        self._live_sizes, self._live_ratios = np.zeros(_BINS), np.zeros(_BINS)
        for standing in live:
            self._count(standing, 1)

    def sizes(self, now: float) -> Sizes:
        finished = self._finished_since(now)
        allowed = self._allowed(now - finished.started_at)
        return Sizes(*_sizes(self._live_sizes, finished.posts_by_size, allowed))

    def rare_ratio(self, now: float) -> float:
        """The multiple of their authors' normal that the allowed number of posts a day reach."""
        allowed = self._allowed(now - self._finished_since(now).started_at)
        return _value_at_rank(self._live_ratios, allowed)

    def author_normal(self, author: str | None) -> float | None:
        known = self._authors.rows.get(_slot_of(author)) if author else None
        if known and known.name == author and known.posts >= _ENOUGH_AUTHOR_POSTS:
            return math.exp(known.mean_log_size)
        return None

    def enter(
        self, standing: Standing, size: float, author_normal: float | None, now: float
    ) -> None:
        self._finished_since(now)
        standing.size_bin = _bin_of(size)
        standing.ratio_bin = _bin_of(size / author_normal) if author_normal else 0
        self._count(standing, 1)

    def leave(self, standing: Standing) -> None:
        self._count(standing, -1)
        standing.size_bin = standing.ratio_bin = 0

    def learn(self, now: float, size: int, author: str | None) -> None:
        finished = self._finished_since(now)
        finished.posts_by_size *= _MEMORY.kept((now - finished.last_at) / 3600)
        finished.posts_by_size[_bin_of(size)] += 1
        finished.last_at = now
        self._finished.touch("")
        if author:
            known = self._authors.rows.get(slot := _slot_of(author))
            if not known or known.name != author:
                known = _Author(author, 0, 0.0)
            known.posts = min(known.posts + 1, _AUTHOR_MEMORY_POSTS)
            known.mean_log_size += (math.log(size) - known.mean_log_size) / known.posts
            self._authors.put(slot, known)

    def _count(self, standing: Standing, change: int) -> None:
        if standing.size_bin:
            self._live_sizes[standing.size_bin] += change
        if standing.ratio_bin:
            self._live_ratios[standing.ratio_bin] += change

    def _finished_since(self, now: float) -> _Finished:
        rows = self._finished.rows
        return rows[""] if rows else self._finished.put("", _Finished(now, now, np.zeros(_BINS)))

    def _allowed(self, running_s: float) -> float:
        """How many of the live posts may be called rare.

        They span two days, but about twice as many pass through the top ranks as stay there.
        """
        return max(self._per_day * min(running_s / 3600 / LIFETIME_H, 1.0), 1.0)


def _slot_of(author: str) -> str:
    return str(xxhash.xxh3_64_intdigest(author.encode(errors="replace")) % _AUTHOR_SLOTS)


def _bin_of(value: float) -> int:
    return min(1 + int(_BINS_PER_DOUBLING * math.log2(max(value, 1.0))), _BINS - 1)


@kernel
def _sizes(live: np.ndarray, finished: np.ndarray, allowed: float) -> tuple[float, float, float]:
    both, posts = np.empty(_BINS), 0.0
    for i in range(_BINS):
        both[i] = live[i] + finished[i]
        posts += both[i]
    if posts < _ENOUGH_POSTS:
        return 0.0, 0.0, 0.0
    normal, large = _value_at_rank(both, posts / 2), _value_at_rank(both, posts * _LARGE_SHARE)
    return normal, large, _value_at_rank(live, allowed)


@kernel
def _value_at_rank(posts: np.ndarray, rank: float) -> float:
    """The value that `rank` posts reach, or 0 if there are fewer."""
    for i in range(_BINS - 1, 0, -1):
        if posts[i] >= rank:
            return 2.0 ** ((i - rank / posts[i]) / _BINS_PER_DOUBLING)
        rank -= posts[i]
    return 0.0
