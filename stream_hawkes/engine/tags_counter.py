"""Count one partition's tag mentions per bin, and report them as bins close."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags_report import (
    MAX_DRIVERS,
    Counted,
    Drivers,
    Report,
    Tally,
    encode_drivers,
    encode_report,
    largest,
    recent_bins,
)
from stream_hawkes.packed import Packed
from stream_hawkes.settings import Settings

# Rows are only noted as they come, which keeps commits small, and counted this many at a time.
FOLD_ROWS = 32_768
MAX_TAGS_PER_BIN = 20_000
MAX_REPORT_BYTES = 500_000  # half of what Kafka takes by default


class _Rows(msgspec.Struct, array_like=True, gc=False):
    post_ids: list[bytes]
    tags: list[tuple[str, ...]]


class _Count(msgspec.Struct, array_like=True, gc=False):
    """A Tally whose drivers can be worked on."""

    counts: dict[str, int] = {}
    drivers: Drivers = {}


class _Draft(msgspec.Struct, array_like=True, gc=False):
    """Unreported rows of one bin that are due together, and how many are not yet counted."""

    due: int
    bin: int
    chunks: int = 0
    rows: int = 0


class _Progress(msgspec.Struct, array_like=True, gc=False):
    closed: float = -math.inf
    heard: set[int] = set()


class TagCounter:
    def __init__(self, number: int, partitions: int, settings: Settings, state: State) -> None:
        self._number = number
        self._partitions = partitions
        self._bin_s = settings.tag_bin
        self._grace = settings.grace
        self._recent_bins = recent_bins(settings.tag_bin)
        self._drafts = state.table("tag_drafts", _Draft)
        self._chunks = state.table("tag_chunks", _Rows)
        self._folded = state.table("tag_folded", _Count)
        self._reported = state.table("tag_reported", _Count)
        self._progress_table = state.table("tag_counter", _Progress)
        self._progress = self._progress_table.rows.setdefault("", _Progress())

    def hear(self, times: np.ndarray, clocks: np.ndarray) -> None:
        """Note accepted rows, tagged or not: they tell a bin with no mention from an outage."""
        if not len(times):
            return
        bins = np.floor(times / self._bin_s)
        bins = bins[bins >= self._first_open(clocks)]
        heard = set(bins[np.diff(bins, prepend=np.nan) != 0].astype(np.int64).tolist())
        if not heard <= self._progress.heard:
            self._progress.heard |= heard
            self._progress_table.touch("")

    def add(
        self,
        times: np.ndarray,
        clocks: np.ndarray,
        post_ids: Packed,
        tags: np.ndarray,
        out: Outputs,
    ) -> None:
        """Take accepted rows that carry tags, with the partition's clock as each arrived."""
        if not len(times):
            return
        bins = np.floor(times / self._bin_s)
        dues = np.maximum(bins, self._first_open(clocks))
        order = np.flatnonzero(dues - bins <= self._recent_bins)
        if len(order) < len(times):
            out.skipped["too late for its tags' series"] += len(times) - len(order)
        # One number for each draft, to group the rows by.
        slots = dues[order] * (self._recent_bins + 2) + bins[order] - dues[order]
        by_slot = np.argsort(slots, kind="stable")
        order = order[by_slot]
        starts = np.flatnonzero(np.diff(slots[by_slot], prepend=np.nan) != 0)
        post_id_list, tag_list = list(post_ids[order]), tags[order].tolist()
        for (start, end), due, bin in zip(
            pairwise([*starts.tolist(), len(order)]),
            dues[order[starts]].astype(np.int64).tolist(),
            bins[order[starts]].astype(np.int64).tolist(),
            strict=True,
        ):
            self._note(due, bin, post_id_list[start:end], tag_list[start:end])

    def advance(self, clock: float, out: Outputs) -> None:
        """Report the bins that `clock` has closed, to every partition, even with nothing to say."""
        progress = self._progress
        if not math.isfinite(clock):
            return
        closed = float(math.floor((clock - self._grace) / self._bin_s))
        if closed <= progress.closed:
            return
        ready = sorted(
            (draft.due, draft.bin, key)
            for key, draft in self._drafts.rows.items()
            if draft.due < closed
        )
        news = [(due, bin, self._finish(key)) for due, bin, key in ready]
        heard = sorted(bin for bin in progress.heard if bin < closed)
        for owner, share in enumerate(self._totals_by_owner(news)):
            report = Report(self._number, share, heard, closed)
            out.tag_reports += [(owner, part) for part in _encoded(report)]

        for key in [key for key in self._reported.rows if int(key) < closed - self._recent_bins]:
            self._reported.pop(key)
        progress.heard.difference_update(heard)
        progress.closed = closed
        self._progress_table.touch("")

    def _first_open(self, clocks: np.ndarray) -> np.ndarray:
        return np.fmax(np.floor((clocks - self._grace) / self._bin_s), self._progress.closed)

    def _note(self, due: int, bin: int, post_ids: list[bytes], tags: list[tuple[str, ...]]) -> None:
        key = f"{due}/{bin}"
        draft = self._drafts.put(key, self._drafts.rows.get(key) or _Draft(due, bin))
        start = 0
        while start < len(tags):
            end = min(len(tags), start + FOLD_ROWS - draft.rows)
            self._chunks.put(f"{key}/{draft.chunks}", _Rows(post_ids[start:end], tags[start:end]))
            draft.chunks += 1
            draft.rows += end - start
            if draft.rows == FOLD_ROWS:
                self._folded.put(key, self._fold(key))
            start = end

    def _fold(self, key: str) -> _Count:
        """Take the draft's rows out of the tables, and return all that it has counted."""
        draft = self._drafts.rows[key]
        post_ids: list[bytes] = []
        tags: list[tuple[str, ...]] = []
        for number in range(draft.chunks):
            if chunk := self._chunks.pop(f"{key}/{number}"):
                post_ids += chunk.post_ids
                tags += chunk.tags
        draft.chunks = draft.rows = 0
        return _merged(self._folded.pop(key), _count(post_ids, tags))

    def _finish(self, key: str) -> _Count:
        news = self._fold(key)
        self._drafts.pop(key)
        return news

    def _totals_by_owner(self, news: list[tuple[int, int, _Count]]) -> list[list[Counted]]:
        """Add each (due, bin, count) to its bin. Returns the totals of the tags that changed."""
        tags = list({tag for *_, count in news for tag in count.counts})
        owners = partitions_of(["#" + tag for tag in tags], self._partitions)
        owner_of = dict(zip(tags, owners.tolist(), strict=True))
        shares: list[list[Counted]] = [[] for _ in range(self._partitions)]
        for due, bin, count in news:
            total = self._reported.put(str(bin), _merged(self._reported.rows.get(str(bin)), count))
            # Every owner hears of the bin: a late row shows that the stream was not silent in it.
            owned: list[list[str]] = [[] for _ in shares]
            for tag in filter(total.counts.__contains__, count.counts):
                owned[owner_of[tag]].append(tag)
            for share, its_tags in zip(shares, owned, strict=True):
                share.append(Counted(due, bin, _tally_of(total, its_tags)))
        return shares


def _encoded(report: Report) -> Iterator[bytes]:
    """In as many parts as it takes. A part vouches only for what has been said up to it."""
    data = encode_report(report)
    if len(data) <= MAX_REPORT_BYTES:
        yield data
        return
    source, counted, heard = report.source, report.counted, report.heard
    if len(counted) == 1:
        counted = [
            Counted(counted[0].due, counted[0].bin, half) for half in _halves(counted[0].tally)
        ]
    if counted:
        half = len(counted) // 2
        yield from _encoded(Report(source, counted[:half]))
        yield from _encoded(Report(source, counted[half:]))
        yield from _encoded(Report(source, [], heard, report.closed))
    else:
        half = len(heard) // 2
        yield from _encoded(Report(source, [], heard[:half], float(heard[half])))
        yield from _encoded(Report(source, [], heard[half:], report.closed))


def _halves(tally: Tally) -> list[Tally]:
    whole, tags = _Count(tally.counts, tally.read_drivers()), list(tally.counts)
    return [_tally_of(whole, tags[::2]), _tally_of(whole, tags[1::2])]


def _tally_of(count: _Count, tags: list[str]) -> Tally:
    counts, known = count.counts, count.drivers
    drivers = {tag: known[tag] for tag in tags if tag in known}
    return Tally({tag: counts[tag] for tag in tags}, [encode_drivers(drivers)] if drivers else [])


def _count(post_ids: list[bytes], tags: list[tuple[str, ...]]) -> _Count:
    counts: dict[str, int] = {}
    drivers: Drivers = {}
    for (post_id, post_tags), rows in Counter(zip(post_ids, tags, strict=True)).most_common():
        for tag in post_tags:
            if tag not in counts:
                counts[tag] = rows
                drivers[tag] = {post_id: rows}
                continue
            counts[tag] += rows
            posts = drivers[tag]
            if len(posts) < MAX_DRIVERS or post_id in posts:
                posts[post_id] = posts.get(post_id, 0) + rows
    # Most tags are mentioned once. Leaving out their posts halves a report.
    return _Count(counts, {tag: posts for tag, posts in drivers.items() if counts[tag] > 1})


def _merged(total: _Count | None, news: _Count) -> _Count:
    if total is None:
        total = news
    else:
        for tag, count in news.counts.items():
            total.counts[tag] = total.counts.get(tag, 0) + count
        for tag, posts in news.drivers.items():
            both = Counter(total.drivers.get(tag))
            both.update(posts)
            total.drivers[tag] = largest(both, MAX_DRIVERS)
    if len(total.counts) > MAX_TAGS_PER_BIN:
        kept = total.counts = largest(total.counts, MAX_TAGS_PER_BIN // 2)
        total.drivers = {tag: posts for tag, posts in total.drivers.items() if tag in kept}
    return total
