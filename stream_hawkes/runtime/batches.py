"""The worker's loop: follow the assignment, read a batch, step, commit, send."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from stream_hawkes.engine.post_forecaster import StartingModel
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import Changes
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.runtime.consumer import POLL_MS
from stream_hawkes.runtime.cursor import Cursor
from stream_hawkes.runtime.intake import Intake, Marks
from stream_hawkes.runtime.oversight import Oversight
from stream_hawkes.runtime.owned import OwnedPartition
from stream_hawkes.runtime.patience import patiently
from stream_hawkes.runtime.sender import Parcel, Sender
from stream_hawkes.runtime.topics import INPUT_ROLES
from stream_hawkes.settings import Settings
from stream_hawkes.stores.protocol import FencedOut, Store, get_row

log = logging.getLogger(__name__)

# Records are decoded while they are still in the processor's cache.
_RECORDS_AT_ONCE = 1500
# A fenced worker may only think that it still has the partition. The group will say so soon.
_RECLAIM_AFTER_S = 1.0


class Batches(ConsumerRebalanceListener):
    def __init__(
        self,
        settings: Settings,
        partitions: int,
        consumer: AIOKafkaConsumer,
        sender: Sender,
        store: Store,
        oversight: Oversight,
        starting_model: StartingModel,
        rules: Rules,
    ) -> None:
        self._settings = settings
        self._partitions = partitions
        self._consumer = consumer
        self._sender = sender
        self._store = store
        self._oversight = oversight
        self._own = partial(
            OwnedPartition,
            partitions=partitions,
            settings=settings,
            starting_model=starting_model,
            rules=rules,
        )
        self._role_of = {settings.topic(role): role for role in INPUT_ROLES}
        self._owned: dict[int, OwnedPartition] = {}
        self._assigned: set[int] | None = None  # None during a rebalance
        self._reading: set[int] = set()
        self._rebalances = 0
        self._reclaim_at: dict[int, float] = {}
        # Refits must not block the loop, which keeps our place in the group.
        self._engine_thread = ThreadPoolExecutor(1, "engine")
        consumer.subscribe(list(self._role_of), listener=self)

    # Records can arrive before an asynchronous listener ends, and its errors are only logged.
    # So these two only stop the reading; `_follow_assignment` starts it again.
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._assigned, self._reading = None, set()
        self._rebalances += 1

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.on_partitions_revoked(())
        self._assigned = {tp.partition for tp in assigned}
        for tp in assigned:
            self._consumer.seek(tp, 0)
            self._consumer.pause(tp)

    async def turn(self) -> None:
        await self._follow_assignment()
        await self._read()
        marks = await self._marks()
        stepping = [self._owned[number] for number in sorted(self._reading)]
        progressed = await _all(self._step(owned, marks) for owned in stepping)
        await self._oversight.look(self._owned, self._assigned is not None, any(progressed))

    async def hand_over(self) -> None:
        """Store that the outbox has been sent, so that the next owner sends nothing again."""
        await _all(self._commit(owned, owned.take_changes()) for owned in [*self._owned.values()])

    async def _follow_assignment(self) -> None:
        if self._assigned is None or self._assigned == self._reading == self._owned.keys():
            return
        assigned, rebalances = self._assigned, self._rebalances
        self._oversight.require_partitions(self._partitions)
        for number in self._owned.keys() - assigned:
            self._drop(number)
            log.info("Partition %d went to another worker", number)
        for number in sorted(assigned - self._reading):
            if (
                time.monotonic() >= self._reclaim_at.get(number, 0)
                and rebalances == self._rebalances
            ):
                try:
                    owned = self._owned.get(number) or await self._claim(number)
                except FencedOut:
                    self._on_fenced(number)
                else:
                    await self._seek(owned, rebalances)

    async def _claim(self, number: int) -> OwnedPartition:
        fence, stored = await patiently("load from Redis", partial(self._store.claim, number))
        owned = await self._in_engine_thread(self._own, fence, stored)
        await self._send(owned.unsent())
        owned.note_sent()
        self._owned[number] = owned
        await self._oversight.claimed(owned, is_new=not stored)
        return owned

    async def _seek(self, owned: OwnedPartition, rebalances: int) -> None:
        cursors = owned.intake.cursors.values()
        tps = [cursor.tp for cursor in cursors]
        first = await patiently("ask for offsets", partial(self._consumer.beginning_offsets, tps))
        end = await patiently("ask for offsets", partial(self._consumer.end_offsets, tps))
        if rebalances != self._rebalances:
            return
        skip_lost = self._settings.on_lost_input == "continue"
        for cursor in cursors:
            wanted = cursor.offset
            self._consumer.seek(
                cursor.tp, cursor.start_within(first[cursor.tp], end[cursor.tp], skip_lost)
            )
            self._consumer.resume(cursor.tp)
            cursor.note_end(end[cursor.tp], time.time())
            if cursor.offset > wanted and not cursor.is_new:
                owned.intake.lost_input = True
                log.warning(
                    "Going on without offsets %d to %d of %s", wanted, cursor.offset - 1, cursor
                )
        self._reading.add(owned.number)

    async def _read(self) -> None:
        intakes = {number: self._owned[number].intake for number in self._reading}
        for intake in intakes.values():
            for role, cursor in intake.cursors.items():
                (self._consumer.pause if intake.is_full(role) else self._consumer.resume)(cursor.tp)
        outgoing: dict[tuple[Intake, str], list[Parcel]] = defaultdict(list)
        timeout_ms = POLL_MS // 5 if any(each.held for each in intakes.values()) else POLL_MS
        room = self._settings.batch_size * max(1, len(intakes))
        while room and (fetched := await self._poll(timeout_ms, min(room, _RECORDS_AT_ONCE))):
            for tp, records in fetched.items():
                intake, role = intakes[tp.partition], self._role_of[tp.topic]
                self._note_end(intake.cursors[role])
                if parcels := intake.read(role, records, time.time()):
                    outgoing[intake, role] += parcels
                room -= len(records)
            # A backlog comes in small fetches, but costs less in large steps.
            timeout_ms = POLL_MS // 5 if any(map(Intake.has_backlog, intakes.values())) else 0

        for number in self._reading:
            for cursor in intakes[number].cursors.values():
                self._note_end(cursor)
                # This never waits: the position is known since the seek.
                cursor.note_position(await self._consumer.position(cursor.tp))
        sent = await _all(map(self._send, outgoing.values()))
        for (intake, role), ends in zip(outgoing, sent, strict=True):
            intake.note_relayed(role, ends)

    async def _poll(self, timeout_ms: int, most: int) -> dict[TopicPartition, list[Any]]:
        try:
            return await self._consumer.getmany(timeout_ms=timeout_ms, max_records=most)
        except errors.OffsetOutOfRangeError:
            # Seeking again finds out why.
            self._reading.clear()
            return {}
        except errors.KafkaError as error:
            raise StreamHawkesError(f"Cannot read the input from Kafka: {error}") from None

    def _note_end(self, cursor: Cursor) -> None:
        if (end := self._consumer.last_stable_offset(cursor.tp)) is not None:
            cursor.note_end(end, self._consumer.last_poll_timestamp(cursor.tp) / 1000)

    async def _marks(self) -> dict[int, Marks]:
        marks = {number: owned.intake.marks() for number, owned in self._owned.items()}
        now = time.time()
        if any(owned.intake.held or owned.is_due(now) for owned in self._owned.values()):
            others = [number for number in range(self._partitions) if number not in marks]
            read = partial(get_row, self._store, table="marks", row_type=Marks)
            stored = await _all(patiently("read from Redis", partial(read, n)) for n in others)
            marks |= {number: row for number, row in zip(others, stored, strict=True) if row}
        return marks

    async def _step(self, owned: OwnedPartition, marks: dict[int, Marks]) -> bool:
        """Returns whether input was processed."""
        intake, now = owned.intake, time.time()
        intake.hear(marks, now)
        held = intake.held
        events, tag_reports = intake.release()
        progressed = bool(len(events) or tag_reports) or intake.held < held
        # Another worker may be waiting for our mark.
        awaited = len(self._owned) < self._partitions and owned.has_read_more()
        if not (progressed or awaited or owned.is_due(now)):
            return False

        watch = partial(self._oversight.stepped, owned)
        changes = await self._in_engine_thread(owned.step, events, tag_reports, now, watch)
        await self._commit(owned, changes)
        return progressed

    async def _commit(self, owned: OwnedPartition, changes: Changes) -> None:
        commit = partial(self._store.commit, owned.fence, changes)
        try:
            owned.fence = await patiently("commit to Redis", commit)
        except FencedOut:
            self._on_fenced(owned.number)
            return
        await self._send(owned.unsent())
        owned.note_sent()
        self._oversight.committed(owned)

    async def _send(self, parcels: list[Parcel]) -> dict[tuple[str, int], int]:
        return await patiently("send to Kafka", partial(self._sender.send, parcels))

    def _on_fenced(self, number: int) -> None:
        log.warning("Partition %d has another owner, or Redis lost commits: dropping it", number)
        self._drop(number)
        self._reclaim_at[number] = time.monotonic() + _RECLAIM_AFTER_S

    def _drop(self, number: int) -> None:
        if number in self._reading:
            self._reading.remove(number)
            self._consumer.pause(*(TopicPartition(topic, number) for topic in self._role_of))
        self._owned.pop(number, None)
        self._oversight.released(number)

    def _in_engine_thread(self, work: Any, *arguments: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._engine_thread, work, *arguments)


async def _all(work: Iterable[Awaitable[Any]]) -> list[Any]:
    return await asyncio.gather(*work)
