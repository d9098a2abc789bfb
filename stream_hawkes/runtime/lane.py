"""One input topic as a partition sees it: its own messages and relayed ones, merged by time.

A producer may put a post's messages on any partition. Whoever reads them relays them to the
owner. So that they do not arrive there after their refit, rows wait until no partition can still
hold earlier ones. That is so for a partition once any of these holds:

- it has read up to the row's time, less a slack that the grace absorbs;
- it was caught up a moment after the row had been written;
- the row is live, and it was caught up within the slack.

Waiting never reorders a partition's own rows. Rows for others must have been relayed, and
acknowledged, before the read that they came in is added here.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from stream_hawkes.engine.clock import LEAP_S
from stream_hawkes.events import Events

# How far apart in wall time a producer's writes to two partitions may become visible.
SETTLING_S = 1.0
# A partition that has not been caught up for this long is behind.
STALE_S = 3.0


class Mark(msgspec.Struct, frozen=True):
    """How far one partition has read a topic."""

    time: float = -math.inf  # the latest event time among all that it has read
    caught_up_at: float = 0.0  # wall time
    # By target partition, the offset in the relay topic up to which it has relayed those rows.
    relayed_to: dict[int, int] = {}

    def is_behind(self, now: float) -> bool:
        return now - self.caught_up_at > STALE_S


class Bookmark(msgspec.Struct):
    """What is stored of a lane."""

    offset: int | None = None  # every row of its own before this has been processed
    time: float = -math.inf  # the latest event time up to there
    relayed_from: dict[int, int] = {}  # by source partition, the last offset processed


@dataclass(slots=True)
class _Held:
    events: Events
    order: np.ndarray  # never falls: the latest event time that the source had read at each row
    last: float  # the same at the end of the read, which may have had rows for others
    seen_at: float  # the wall time at which the messages were known to exist
    offset: int  # own rows: the offset after the read; relayed rows: that of their envelope
    messages: int


class Lane:
    def __init__(self, number: int, bookmark: Bookmark, slack_s: float) -> None:
        self.bookmark = bookmark
        self.read_time = bookmark.time
        self._number = number
        self._slack_s = slack_s
        self._own: deque[_Held] = deque()
        self._relayed: dict[int, deque[_Held]] = {}
        self._received = dict(bookmark.relayed_from)
        self._received_time: dict[int, float] = {}

    @property
    def held_own(self) -> int:
        """Messages read from the topic whose time has not come, those for others included."""
        return sum(held.messages for held in self._own)

    @property
    def held_relayed(self) -> int:
        return sum(held.messages for queue in self._relayed.values() for held in queue)

    @property
    def first_relay_offset(self) -> float:
        """The envelope to read again after a restart; infinite if none is held."""
        return min((queue[0].offset for queue in self._relayed.values() if queue), default=math.inf)

    def order_of(self, events: Events) -> np.ndarray:
        """Note rows read from the topic, and return the time by which each is to be merged."""
        times = np.minimum(events.time, events.received_at)
        # A planned stimulus or a delete says nothing about the time that the stream has reached.
        times[np.isnan(events.count) & ~np.isnan(events.stimulus)] = math.nan
        # Nor does a time that the next message contradicts.
        times[:-1][times[:-1] > times[1:] + LEAP_S] = math.nan
        order = np.fmax(np.fmax.accumulate(times), self.read_time)
        if len(order):
            self.read_time = float(order[-1])
        if (events.position[1:] == events.position[:-1]).any():
            # The rows of one message stay together.
            order = order[np.searchsorted(events.position, events.position, "right") - 1]
        return order

    def add_own(
        self, events: Events, order: np.ndarray, seen_at: float, next_offset: int, messages: int
    ) -> None:
        self._own.append(_Held(events, order, self.read_time, seen_at, next_offset, messages))

    def add_relayed(
        self, source: int, events: Events, order: np.ndarray, seen_at: float, offset: int
    ) -> None:
        """Rows come in their source's order, and may come again."""
        first = np.searchsorted(events.position, self._received.get(source, -1), "right")
        if first == len(events):
            return
        order = np.maximum(order[first:], self._received_time.get(source, -math.inf))
        self._received[source], self._received_time[source] = int(events.position[-1]), order[-1]
        held = _Held(events[first:], order, order[-1], seen_at, offset, len(order))
        self._relayed.setdefault(source, deque()).append(held)

    def release(self, marks: Mapping[int, Mark]) -> Events:
        """Take the rows that may be processed, given every partition's mark."""
        queues = [self._own, *self._relayed.values()]
        if not any(queues):
            return Events.of(0)
        limit = min(self._cleared_by(source, mark, queues) for source, mark in marks.items())

        parts = _take(self._own, limit)
        for part in parts:
            self.bookmark.offset, self.bookmark.time = (
                part.offset,
                max(part.last, self.bookmark.time),
            )
        if self._own and len(self._own[0].events):
            self.bookmark.offset = int(self._own[0].events.position[0])
        own_parts = len(parts)
        for source, queue in sorted(self._relayed.items()):
            if taken := _take(queue, limit):
                self.bookmark.relayed_from[source] = int(taken[-1].events.position[-1])
                parts += taken
        events = Events.concat([part.events for part in parts])
        if len(parts) > own_parts:
            events = events[
                np.lexsort((events.time, np.concatenate([part.order for part in parts])))
            ]
        return events

    def is_short_of(self, source: int) -> bool:
        """Whether more from this source has to be read before anything else can be released."""
        return not self._relayed.get(source)

    def idle_limit(self, marks: Mapping[int, Mark], now: float) -> float:
        """How far the clock may run with no events."""
        if self._own or self.held_relayed or marks[self._number].is_behind(now):
            return -math.inf
        behind = [mark.time for mark in marks.values() if mark.is_behind(now)]
        return min(now, min(behind, default=math.inf) + self._slack_s)

    def _cleared_by(self, source: int, mark: Mark, queues: list[deque[_Held]]) -> float:
        cleared = max(mark.time, self._received_time.get(source, -math.inf)) + self._slack_s
        for queue in queues:
            for held in queue:
                if held.seen_at + SETTLING_S <= mark.caught_up_at:
                    cleared = max(cleared, held.last)
                elif _first(held) >= held.seen_at - self._slack_s:
                    cleared = max(cleared, min(held.last, mark.caught_up_at + self._slack_s))
        return cleared


def _first(held: _Held) -> float:
    return held.order[0] if len(held.order) else held.last


def _take(queue: deque[_Held], limit: float) -> list[_Held]:
    taken = []
    while queue and queue[0].last <= limit:
        taken.append(queue.popleft())
    if queue and (rows := int(np.searchsorted(queue[0].order, limit, "right"))):
        rest = queue[0]
        last = rest.order[rows - 1]
        taken.append(_Held(rest.events[:rows], rest.order[:rows], last, 0.0, rest.offset, rows))
        rest.events, rest.order = rest.events[rows:], rest.order[rows:]
        rest.messages = max(rest.messages - rows, 1)
    return taken
