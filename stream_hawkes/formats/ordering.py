"""Rows of several inputs in time order, holding only those that an unread row could precede.

A first pass notes each chunk's earliest time. In the second, a row is released once it is
earlier than everything unread. So inputs that are in order, or nearly, need little memory,
and any other order still comes out right. Small inputs are kept from the first pass.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_hawkes.events import POST, Events
from stream_hawkes.formats.decoded import Decoded

CHUNK_ROWS = 100_000
KEPT_ROWS = 1_000_000

Reader = Callable[[], Iterator[Decoded]]


@dataclass
class _Input:
    chunks: Iterator[Decoded]
    # For each unread chunk, the earliest time in it or after it.
    earliest: deque[float]
    held: list[Events] = field(default_factory=list)


def in_time_order(readers: Sequence[Reader]) -> Iterator[Decoded]:
    """Among equal times posts come first, and the rest keep the order of `readers` and rows."""
    inputs, room = [], KEPT_ROWS
    for read in readers:
        surveyed, room = _survey(read, room)
        inputs.append(surveyed)

    unread = [one for one in inputs if one.earliest]
    while unread:
        behind = min(unread, key=lambda one: one.earliest[0])
        behind.earliest.popleft()
        decoded = next(behind.chunks, None) or Decoded()
        behind.held.append(decoded.events)
        if decoded.rejected or decoded.skipped:
            yield Decoded(rejected=decoded.rejected, skipped=decoded.skipped)
        unread = [one for one in unread if one.earliest]
        bound = min((one.earliest[0] for one in unread), default=None)
        yield from _sorted([part for one in inputs for part in _release(one, bound)])


def _survey(read: Reader, room: int) -> tuple[_Input, int]:
    """The input, ready to be read from its start, and the room left for keeping rows."""
    kept: deque[Decoded] = deque()
    earliest, left = [], room
    for decoded in read():
        earliest.append(np.fmin.reduce(decoded.events.time, initial=np.inf))
        left -= len(decoded.events) + 4 * len(decoded.rejected)
        if left >= 0:
            kept.append(decoded)
        else:
            kept.clear()
    bounds = deque(np.minimum.accumulate(earliest[::-1])[::-1].tolist())
    if left < 0:
        return _Input(read(), bounds), room
    return _Input((kept.popleft() for _ in earliest), bounds), left


def _release(one: _Input, before: float | None) -> list[Events]:
    """Take the held rows that are earlier than `before`, or all."""
    released, held = [], []
    for events in one.held:
        due = np.ones(len(events), bool) if before is None else events.time < before
        if due.all():
            released.append(events)
        elif due.any():
            released.append(events[due])
            held.append(events[~due])
        else:
            held.append(events)
    one.held = held
    return released


def _sorted(parts: list[Events]) -> Iterator[Decoded]:
    if not parts:
        return
    events = Events.concat(parts)
    parts.clear()
    order = np.lexsort((events.kind != POST, events.time))
    for start in range(0, len(order), CHUNK_ROWS):
        yield Decoded(events[order[start : start + CHUNK_ROWS]])
