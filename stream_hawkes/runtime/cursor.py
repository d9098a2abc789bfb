"""Where we are in one Kafka partition, and whether it is still the log that we read before."""

import zlib
from bisect import bisect_left
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from aiokafka import TopicPartition

from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.runtime.consumer import Record


class Landmark(NamedTuple):
    """A message that was read. A recreated topic has another one at that offset."""

    offset: int
    checksum: int

    @classmethod
    def of(cls, record: Record) -> "Landmark":
        return cls(record.offset, zlib.crc32(record.value or b"", record.timestamp & 0xFFFFFFFF))


class Cursor:
    def __init__(self, tp: TopicPartition, offset: int | None, landmark: Landmark | None) -> None:
        self.tp = tp
        self.is_new = offset is None
        self.offset = offset or 0  # the next to read
        self.end = self.offset
        self.fetched_at = self.caught_up_at = 0.0  # wall times
        self._landmark = landmark
        self._checked = landmark is None
        self._passed: deque[Landmark] = deque()
        self._ends: deque[tuple[int, float]] = deque()

    def start_within(self, first: int, end: int, skip_lost: bool) -> int:
        """Where to seek in a log of these bounds. Raises if input that we need is gone."""
        if self.offset > end:
            raise self._recreated()
        if self.offset < first:
            if not (self.is_new or skip_lost):
                raise StreamHawkesError(
                    f"Kafka no longer has offsets {self.offset} to {first - 1} of {self}: "
                    "retention removed them before they were read. To go on without them, with "
                    "live posts marked as partial, start once with --on-lost-input continue."
                )
            self.offset = first
        if self._checked or self._landmark is None or self._landmark.offset < first:
            return self.offset
        return self._landmark.offset

    def take(self, records: list[Record], now: float) -> tuple[list[Record], float]:
        """The records that are new, and the wall time at which they were known to exist."""
        if records and records[0].offset < self.offset:
            landmark = self._landmark
            if landmark and records[0].offset == landmark.offset:
                if Landmark.of(records[0]) != landmark:
                    raise self._recreated()
                self._checked = True
            records = records[bisect_left(records, self.offset, key=attrgetter("offset")) :]
        if not records:
            return records, now
        self.is_new, self._checked = False, True
        self.offset = records[-1].offset + 1
        self._passed.append(Landmark.of(records[-1]))
        while self._ends and self._ends[0][0] < self.offset:
            self._ends.popleft()
        return records, self._ends[0][1] if self._ends else now

    def note_end(self, end: int, fetched_at: float) -> None:
        self.fetched_at = fetched_at
        if end > self.end:
            self.end = end
            self._ends.append((end, fetched_at))

    def note_position(self, position: int) -> None:
        """After `take`. The consumer's position passes gaps, such as aborted transactions."""
        self.offset = max(self.offset, position)
        if self.offset >= self.end:
            self.caught_up_at = self.fetched_at

    def landmark_before(self, offset: int | None) -> Landmark | None:
        while self._passed and self._passed[0].offset < (offset or 0):
            self._landmark = self._passed.popleft()
        return self._landmark

    def _recreated(self) -> StreamHawkesError:
        return StreamHawkesError(
            f"{self} is not the log that the state in Redis was made from: the topic was "
            "recreated or truncated, or this is another Kafka. Check --kafka, or start a new "
            "deployment with another --name."
        )

    def __str__(self) -> str:
        return f"{self.tp.topic}/{self.tp.partition}"
