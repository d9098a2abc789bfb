"""A partition that this worker owns, and the order in which its work becomes durable.

1. Rows for other partitions, and dead letters, are sent and acknowledged (`Intake.read`).
   A crash repeats them: the owner knows such rows by their offsets.
2. The engine takes a step. Nothing is outside this process yet.
3. One fenced commit stores the changed state, the step's outputs and the new offsets.
   If it is refused, or its fate is unknown after a crash, the next claim loads what is there.
4. The outputs are sent. A crash repeats them, with the same ids.
5. The next commit removes them from the outbox.
"""

import math
import os
import socket
import time
from collections.abc import Callable, Mapping
from typing import Any

from stream_hawkes.engine.outputs import ROLES, Outputs
from stream_hawkes.engine.partition import Partition
from stream_hawkes.engine.post_forecaster import StartingModel
from stream_hawkes.engine.progress import Heartbeat
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import Changes, State, Stored
from stream_hawkes.events import FORWARD, Events
from stream_hawkes.runtime import relay
from stream_hawkes.runtime.intake import Intake, Marks, Position
from stream_hawkes.runtime.lane import SETTLING_S, Mark
from stream_hawkes.runtime.layout import require_fit
from stream_hawkes.runtime.sender import Parcel
from stream_hawkes.settings import Settings
from stream_hawkes.stores.protocol import Fence

# With nothing to process, a step this often moves the clock and tells others how far we are.
TICK_S = 0.5
_OUTPUTS_PER_ROW = 2_000
_WORKER = f"{socket.gethostname()}:{os.getpid()}"


class OwnedPartition:
    def __init__(
        self,
        fence: Fence,
        stored: Stored,
        partitions: int,
        settings: Settings,
        starting_model: StartingModel,
        rules: Rules,
    ) -> None:
        self.fence = fence
        self.number = fence.partition
        self._state = state = State(stored)
        require_fit(state, settings, partitions)
        self.engine = Partition(self.number, partitions, settings, state, starting_model, rules)
        self._positions = state.table("position", Position)
        self._marks = state.table("marks", Marks)
        self._heartbeats = state.table("worker", Heartbeat)
        self._idle = state.table("idle_seconds", float)
        self._outbox = state.table("outbox", Parcel)
        self.intake = Intake(
            self.number, partitions, settings, self._positions.rows.get("", Position())
        )
        self.heartbeat = self._heartbeats.rows.get("") or Heartbeat(_WORKER, 0, 0, 0, 0, {})
        self._stepped_at = time.time()

    def is_due(self, now: float) -> bool:
        return now - self._stepped_at >= TICK_S

    def has_read_more(self) -> bool:
        """Whether the stored marks are behind."""
        stored = self._marks.rows.get("", {})
        return any(
            mark.time > stored.get(role, Mark()).time for role, mark in self.intake.marks().items()
        )

    def step(
        self,
        events: Events,
        tag_reports: list[bytes],
        now: float,
        watch: Callable[[int, Outputs, float], None],
    ) -> Changes:
        """Run the engine. `watch` is told each part's number of events, outputs and seconds."""

        def run(work: Callable[[Any], Outputs], given: Any, count: int = 0) -> None:
            started = time.perf_counter()
            self._fill_outbox(out := work(given))
            watch(count, out, time.perf_counter() - started)

        if len(events):
            self.heartbeat.last_input_wall_time = now
        if self.intake.lost_input and len(forwarded_at := events.time[events.kind == FORWARD]):
            self.engine.posts.distrust_history(min(float(forwarded_at[0]), now))
            self.intake.lost_input = False
        new_rows = self.engine.posts.new_rows
        for part in events.parts():
            run(self.engine.process, part, len(part))
        if self.engine.posts.new_rows > new_rows:
            self._idle.put("", 0.0)
        else:
            run(self._idle_step, now)
        if tag_reports:
            run(self.engine.receive_tags, tag_reports)
        self._stepped_at = now

        position = self._positions.put("", self.intake.position())
        self._marks.put("", self.intake.marks())
        self._beat(position.offsets, now)
        return self.take_changes()

    def take_changes(self) -> Changes:
        return self._state.take_changes()

    def _idle_step(self, now: float) -> Outputs:
        limit = self.intake.idle_limit(now)
        if limit == -math.inf:
            return Outputs()
        # Only time spent watching an empty input counts: an outage of ours is not one of theirs.
        idle_s = self._idle.rows.get("", 0.0) + min(now - self._stepped_at, 2 * TICK_S)
        if self._idle.put("", idle_s) < SETTLING_S:
            return Outputs()
        stream_time, file_end = self.intake.elsewhere
        return self.engine.idle(idle_s, limit, min(stream_time, limit), file_end)

    def _fill_outbox(self, out: Outputs) -> None:
        parcels = [
            parcel
            for role in ROLES
            if (outputs := getattr(out, role))
            for parcel in Parcel.of(role, self.number, outputs).split(_OUTPUTS_PER_ROW)
        ]
        for owner in {owner for owner, _ in out.tag_reports}:
            envelopes = [
                relay.tag_envelope(report) for to, report in out.tag_reports if to == owner
            ]
            parcels.append(Parcel("relay", owner, [None] * len(envelopes), envelopes))
        for index, parcel in enumerate(parcels, len(self._outbox.rows)):
            self._outbox.put(f"{self.fence.commits:016}.{index:06}", parcel)

    def _beat(self, offsets: Mapping[str, int | None], now: float) -> None:
        beat, cursors = self.heartbeat, self.intake.cursors
        beat.worker, beat.wall_time = _WORKER, now
        beat.offsets = {cursors[role].tp.topic: offset or 0 for role, offset in offsets.items()}
        beat.lag_messages = self.intake.held + sum(
            max(0, c.end - c.offset) for c in cursors.values()
        )
        beat.lag_s = max(0.0, now - self.intake.written_at) if beat.lag_messages else 0.0
        self._heartbeats.put("", beat)

    def unsent(self) -> list[Parcel]:
        return [parcel for _, parcel in sorted(self._outbox.rows.items())]

    def note_sent(self) -> None:
        for key in list(self._outbox.rows):
            self._outbox.pop(key)
