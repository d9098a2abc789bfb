"""A partition's input: Kafka records in, events that are ready for the engine out."""

import math
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from aiokafka import TopicPartition

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.events import Events
from stream_hawkes.formats.decode import Decoder
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.runtime import relay
from stream_hawkes.runtime.cursor import Cursor, Landmark
from stream_hawkes.runtime.lane import SETTLING_S, STALE_S, Bookmark, Lane, Mark
from stream_hawkes.runtime.sender import Parcel
from stream_hawkes.runtime.topics import INPUT_ROLES, NATIVE_HEADER
from stream_hawkes.settings import Settings

_BACKLOG = 2000  # messages
LANE_ROLES = ("events", "volumes")
Marks = dict[str, Mark]  # by role


class Position(msgspec.Struct):
    """Table "position", key "": where reading resumes."""

    bookmarks: dict[str, Bookmark] = {}
    landmarks: dict[str, Landmark | None] = {}
    relayed_to: dict[str, dict[int, int]] = {}  # each Mark's
    relay_offset: int | None = None
    tag_reports_offset: int = 0  # the reports before this have been applied
    file_end: float = -math.inf
    lost_input: bool = False  # and no forward has come since

    @property
    def offsets(self) -> dict[str, int | None]:
        lanes = {role: self.bookmarks.get(role, Bookmark()).offset for role in LANE_ROLES}
        return {**lanes, "relay": self.relay_offset}


class Elsewhere(NamedTuple):
    """Event times that an idle partition may catch up with."""

    stream_time: float
    file_end: float


class Intake:
    def __init__(self, number: int, partitions: int, settings: Settings, stored: Position) -> None:
        self._number = number
        self._partitions = partitions
        self._most_held = max(2 * settings.batch_size, 20_000)
        self._native = Decoder(replace(settings, format="native", field=()))
        self._decoder = Decoder(settings) if settings.format != "native" or settings.field else None
        self.cursors = {
            role: Cursor(
                TopicPartition(settings.topic(role), number),
                stored.offsets[role],
                stored.landmarks.get(role),
            )
            for role in INPUT_ROLES
        }
        self._lanes = {
            role: Lane(number, stored.bookmarks.get(role, Bookmark()), settings.grace / 2)
            for role in LANE_ROLES
        }
        self._relayed_to = {role: stored.relayed_to.get(role, {}) for role in LANE_ROLES}
        self._unheard: dict[str, set[int]] = {role: set() for role in LANE_ROLES}
        self._marks = {role: dict.fromkeys(range(partitions), Mark()) for role in LANE_ROLES}
        self._tag_reports: list[bytes] = []
        self._tag_reports_offset = stored.tag_reports_offset
        self._file_end = stored.file_end
        self.lost_input = stored.lost_input
        self._news: deque[tuple[float, Elsewhere]] = deque(maxlen=10_000)
        self.elsewhere = Elsewhere(-math.inf, -math.inf)
        self.written_at = math.inf  # wall time of the newest message read
        self.unusable = Outputs()  # rejects and skips not yet counted

    def read(self, role: str, records: list[Any], now: float) -> list[Parcel]:
        """Hold this partition's rows. The parcels must be sent before the next `release`."""
        cursor = self.cursors[role]
        records, seen_at = cursor.take(records, now)
        if not records:
            return []
        if role == "relay":
            self._read_relay(records, seen_at)
            return []
        decoded = self._decode(role, records, str(cursor), now)
        self.unusable.extend(Outputs(rejected=decoded.rejected, skipped=decoded.skipped))
        parcels = (
            [Parcel.of("rejected", self._number, decoded.rejected)] if decoded.rejected else []
        )

        events, lane = decoded.events.packed(), self._lanes[role]
        order = lane.order_of(events)
        owners = partitions_of(events.key, self._partitions)
        if not (own := owners == self._number).all():
            for owner in np.unique(owners[~own]).tolist():
                rows = owners == owner
                envelopes = list(relay.row_envelopes(role, self._number, events[rows], order[rows]))
                parcels.append(Parcel("relay", owner, [None] * len(envelopes), envelopes))
            events, order = events[own], order[own]
        lane.add_own(events, order, seen_at, cursor.offset, len(records))
        return parcels

    def _decode(self, role: str, records: list[Any], source: str, now: float) -> Decoded:
        values = [record.value for record in records]
        offsets = np.arange(records[0].offset, records[-1].offset + 1)
        if len(offsets) > len(records):
            offsets = np.array([record.offset for record in records])
        # When it was written, not when it is read, so that a backlog is judged as it was live.
        written_at = np.fromiter([record.timestamp for record in records], np.int64) / 1000
        received_at = np.where(written_at > 0, np.minimum(written_at, now), now)
        self.written_at = float(received_at[-1])
        if role == "volumes" or self._decoder is None:
            return self._native.decode(values, source, offsets, received_at)

        is_native = np.array([NATIVE_HEADER in record.headers for record in records])
        runs = [0, *(np.flatnonzero(np.diff(is_native)) + 1).tolist(), len(records)]
        parts = [
            (self._native if is_native[start] else self._decoder).decode(
                values[start:end], source, offsets[start:end], received_at[start:end]
            )
            for start, end in pairwise(runs)
        ]
        return Decoded(
            Events.concat([part.events for part in parts]),
            [rejected for part in parts for rejected in part.rejected],
            sum((part.skipped for part in parts), Counter()),
        )

    def _read_relay(self, records: list[Any], seen_at: float) -> None:
        for record in records:
            envelope = relay.open_envelope(record.value)
            if isinstance(envelope, relay.Rows):
                self._lanes[envelope.role].add_relayed(
                    envelope.sender, envelope.events(), envelope.order, seen_at, record.offset
                )
            elif isinstance(envelope, relay.FileEnd):
                self._file_end = max(self._file_end, envelope.time)
            elif record.offset >= self._tag_reports_offset:
                self._tag_reports.append(envelope.report)
                self._tag_reports_offset = record.offset + 1

    def note_relayed(self, role: str, ends: Mapping[tuple[str, int], int]) -> None:
        self._relayed_to[role] = self._relayed_to[role] | {
            owner: end for (sent_to, owner), end in ends.items() if sent_to == "relay"
        }

    def marks(self) -> Marks:
        return {
            role: Mark(lane.read_time, self.cursors[role].caught_up_at, self._relayed_to[role])
            for role, lane in self._lanes.items()
        }

    def hear(self, marks: Mapping[int, Marks], now: float) -> None:
        """A partition's mark counts once all that it had relayed to us by then has come."""
        for source, by_role in marks.items():
            for role, mark in by_role.items():
                self._unheard[role].discard(source)
                if mark.relayed_to.get(self._number, 0) <= self.cursors["relay"].offset:
                    self._marks[role][source] = mark
                else:
                    self._unheard[role].add(source)

        # Others being ahead means nothing until we have found our own input empty since.
        self._news.append((now, Elsewhere(self.stream_time(), self._file_end)))
        while self._news and self._news[0][0] + SETTLING_S <= self.cursors["events"].caught_up_at:
            self.elsewhere = self._news.popleft()[1]

    def release(self) -> tuple[Events, list[bytes]]:
        """The events and the tag reports that are ready."""
        released = (lane.release(self._marks[role]) for role, lane in self._lanes.items())
        reports, self._tag_reports = self._tag_reports, []
        return Events.concat([events for events in released if len(events)]), reports

    def idle_limit(self, now: float) -> float:
        return self._lanes["events"].idle_limit(self._marks["events"], now)

    def stream_time(self) -> float:
        """The latest event time that any partition has read."""
        return max(mark.time for mark in self._marks["events"].values())

    def waiting_for(self, now: float) -> list[int]:
        """The partitions that hold our rows back and have not been caught up for a while."""
        return sorted(
            {
                source
                for role, lane in self._lanes.items()
                for source, mark in self._marks[role].items()
                if lane.held_own and mark.time < lane.read_time and mark.is_behind(now)
            }
        )

    def is_out_of_touch(self, now: float) -> bool:
        """Whether Kafka has not answered lately, so that the lag is not known."""
        return now - self.cursors["events"].fetched_at > STALE_S

    def has_backlog(self) -> bool:
        return any(
            cursor.end - cursor.offset > _BACKLOG and not self.is_full(role)
            for role, cursor in self.cursors.items()
        )

    def is_full(self, role: str) -> bool:
        if role in self._lanes:
            return self._lanes[role].held_own > self._most_held
        relayed = sum(lane.held_relayed for lane in self._lanes.values())
        # Rows that we lack may lie behind those that we hold.
        lacking = any(
            lane.is_short_of(source)
            for role, lane in self._lanes.items()
            for source in self._unheard[role]
        )
        return relayed > 4 * self._most_held and not lacking

    @property
    def held(self) -> int:
        return sum(lane.held_own + lane.held_relayed for lane in self._lanes.values())

    def position(self) -> Position:
        """Where to resume if all that has been released is committed."""
        for role, lane in self._lanes.items():
            if not (lane.held_own or self.cursors[role].is_new):
                # Past offsets that gave no record: transactions' markers, or input that was lost.
                lane.bookmark.offset = self.cursors[role].offset
        bookmarks = {
            # Until something is usable, a restart with another --format starts over.
            role: lane.bookmark
            if lane.read_time > -math.inf
            else msgspec.structs.replace(lane.bookmark, offset=None)
            for role, lane in self._lanes.items()
        }
        cursor = self.cursors["relay"]
        relay_offset = min(
            cursor.offset, *(lane.first_relay_offset for lane in self._lanes.values())
        )
        position = Position(
            bookmarks=bookmarks,
            relayed_to=self._relayed_to,
            relay_offset=None if cursor.is_new else int(relay_offset),
            tag_reports_offset=self._tag_reports_offset,
            file_end=self._file_end,
            lost_input=self.lost_input,
        )
        for role, offset in position.offsets.items():
            position.landmarks[role] = self.cursors[role].landmark_before(offset)
        return position
