"""Rows of several inputs in time order, holding only those that an unread row could precede.

A first pass notes where each chunk starts in time. In the second, a row is released once it is
earlier than everything unread. So inputs that are in order, or nearly, need little memory,
and any other order still comes out right. Small inputs are kept from the first pass.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from stream_hawkes.events import POST, Events
from stream_hawkes.formats import compact
from stream_hawkes.formats.decoded import Decoded

CHUNK_ROWS = 100_000
KEPT_BYTES = 100 << 20
_REJECT_BYTES = 600
# Up to this share of a chunk may be stragglers.
_STRAGGLERS = 0.02

Reader = Callable[[], Iterator[Decoded]]


def in_time_order(readers: Sequence[Reader]) -> Iterator[Decoded]:
    """Among equal times posts come first, and the rest keep the order of `readers` and rows."""
    inputs: list[_Input] = []
    for read in readers:
        inputs.append(_Input(read, room=KEPT_BYTES - sum(one.kept_bytes for one in inputs)))

    unread = [one for one in inputs if one.bounds]
    while unread:
        decoded = min(unread, key=lambda one: one.bounds[0]).read_chunk()
        if decoded.rejected or decoded.skipped:
            yield Decoded(rejected=decoded.rejected, skipped=decoded.skipped)
        unread = [one for one in unread if one.bounds]
        bound = min((one.bounds[0] for one in unread), default=None)
        yield from _sorted([part for one in inputs for part in one.release(bound)])


class _Input:
    """Making one is the first pass.

    One backdated row near the end would hold up everything before it. So a chunk's few rows that
    are earlier than the chunk before it, its stragglers, are held from the first pass on.
    """

    def __init__(self, read: Reader, room: int) -> None:
        # By the number of their chunk, which keeps equal times in order.
        self._held: dict[int, list[Events]] = {}
        self._starts: list[float] = []
        kept: deque[Decoded] = deque()
        size, straggling = 0, -np.inf
        for number, decoded in enumerate(map(_compacted, read())):
            times = decoded.events.time
            known = times[~np.isnan(times)]
            cut = int(_STRAGGLERS * len(known))
            bulk_start = np.partition(known, cut)[cut] if len(known) else straggling
            start = known[known >= min(straggling, bulk_start)].min(initial=np.inf)
            self._hold(number, decoded.events, times < start)
            self._starts.append(start)
            straggling = bulk_start
            size += compact.bytes_held(decoded.events) + _REJECT_BYTES * len(decoded.rejected)
            kept.append(decoded)
            if size > room:
                kept.clear()
        self.kept_bytes = size if kept else 0
        self._chunks = (kept.popleft() for _ in self._starts) if kept else map(_compacted, read())
        # For each unread chunk, the earliest time that it or a later one can bring.
        self.bounds = deque(np.minimum.accumulate(self._starts[::-1])[::-1].tolist())

    def read_chunk(self) -> Decoded:
        number = len(self._starts) - len(self.bounds)
        self.bounds.popleft()
        decoded = next(self._chunks, None) or Decoded()
        self._hold(number, decoded.events, ~(decoded.events.time < self._starts[number]))
        return decoded

    def release(self, before: float | None) -> list[Events]:
        """Give up the held rows that are earlier than `before`, or all."""
        released = []
        for number in sorted(self._held):
            for events in self._held.pop(number):
                due = np.ones(len(events), bool) if before is None else events.time < before
                if due.any():
                    released.append(_where(events, due))
                self._hold(number, events, ~due)
        return released

    def _hold(self, number: int, events: Events, rows: np.ndarray) -> None:
        if rows.any():
            self._held.setdefault(number, []).append(_where(events, rows))


def _compacted(decoded: Decoded) -> Decoded:
    return replace(decoded, events=compact.compacted(decoded.events))


def _where(events: Events, rows: np.ndarray) -> Events:
    return events if rows.all() else compact.take(events, np.flatnonzero(rows))


def _sorted(parts: list[Events]) -> Iterator[Decoded]:
    if not parts:
        return
    events = compact.joined(parts)
    parts.clear()
    order = np.lexsort((events.kind != POST, events.time))
    for start in range(0, len(order), CHUNK_ROWS):
        yield Decoded(compact.expanded(compact.take(events, order[start : start + CHUNK_ROWS])))
