"""What the worker reports about itself, and the checks that it repeats while it runs."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.errors import InputError
from stream_hawkes.formats.tally import Tally
from stream_hawkes.runtime.memory import return_free_memory
from stream_hawkes.runtime.owned import OwnedPartition
from stream_hawkes.runtime.patience import patiently
from stream_hawkes.runtime.topics import INPUT_ROLES, changed_partitions
from stream_hawkes.settings import Settings
from stream_hawkes.stores.redis import RedisStore
from stream_hawkes.web.metrics import Metrics

log = logging.getLogger(__name__)

_CHECK_EVERY_S = 5.0
_REPORT_EVERY_S = 30.0


class Oversight:
    def __init__(
        self, settings: Settings, consumer: AIOKafkaConsumer, store: RedisStore, metrics: Metrics
    ) -> None:
        self._settings = settings
        self._consumer = consumer
        self._store = store
        self._metrics = metrics
        self._unusable = Tally()
        self._nothing_usable = self._started = False
        self._events = self._forecasts = 0
        self._check_at = 0.0
        self._report_at = time.monotonic() + _CHECK_EVERY_S
        self._sharing_offsets: asyncio.Future[None] | None = None

    async def claimed(self, owned: OwnedPartition, is_new: bool) -> None:
        log.info("Took partition %d, with %d live posts", owned.number, owned.engine.posts.live)
        tp = owned.intake.cursors["events"].tp
        if is_new and await patiently("ask for offsets", partial(self._consumer.committed, tp)):
            log.warning(
                "Redis has no state for partition %d, though it has been worked on: Redis was "
                "emptied. Rebuilding from what Kafka still has; outputs repeat with their ids.",
                owned.number,
            )

    def released(self, number: int) -> None:
        self._metrics.released(number)

    def stepped(self, owned: OwnedPartition, events: int, out: Outputs, seconds: float) -> None:
        unusable, owned.intake.unusable = owned.intake.unusable, Outputs()
        out.extend(unusable)
        self._unusable.add(out)
        self._started |= events > 0
        self._events += events
        self._forecasts += len(out.forecasts)
        self._metrics.batch(owned.number, events, out, seconds)

    def committed(self, owned: OwnedPartition) -> None:
        beat = owned.heartbeat
        self._metrics.position(owned.number, beat.lag_messages, beat.lag_s, owned.engine.posts.live)

    async def look(
        self, owned: Mapping[int, OwnedPartition], joined: bool, progressed: bool
    ) -> None:
        """Call on every turn of the loop."""
        now = time.monotonic()
        lag = sum(each.heartbeat.lag_messages for each in owned.values())
        out_of_touch = any(each.intake.is_out_of_touch(time.time()) for each in owned.values())
        self._metrics.polled(lag > 0 or out_of_touch or not joined, progressed)
        self._metrics.ready = joined and not self._nothing_usable
        if now >= self._check_at:
            self._check_at = now + _CHECK_EVERY_S
            await patiently("check Redis", self._store.require_no_eviction)
            self._share_offsets(owned)
            return_free_memory()
            self._require_usable(owned)
        if now >= self._report_at:
            self._report_at = now + _REPORT_EVERY_S
            self._report(owned, lag)

    def _require_usable(self, owned: Mapping[int, OwnedPartition]) -> None:
        """The stream goes on, as good messages may follow, but the worker is not ready."""
        was, tally = self._nothing_usable, self._unusable
        self._started |= any(
            each.intake.stream_time() > -math.inf or each.engine.progress.events
            for each in owned.values()
        )
        self._nothing_usable = bool(tally.rejected or tally.skipped) and not self._started
        if self._nothing_usable and not was:
            try:
                tally.require_usable()
            except InputError as error:
                log.error("%s\nA restart reads these messages again.", error)

    def _report(self, owned: Mapping[int, OwnedPartition], lag: int) -> None:
        if self._nothing_usable:
            return
        tally, self._unusable = self._unusable, Tally()
        if self._events or lag or tally.rejected or tally.skipped:
            log.info(
                "%d more events, %d forecasts; lag %d messages; skipped %s; rejected %s",
                self._events,
                self._forecasts,
                lag,
                dict(tally.skipped) or "none",
                dict(tally.rejected) or "none",
            )
        stalled = [] if self._events else owned.values()
        self._events = self._forecasts = 0
        for each in stalled:
            if silent := each.intake.waiting_for(time.time()):
                log.warning(
                    "Partition %d waits for partitions %s, which are behind", each.number, silent
                )

    def _share_offsets(self, owned: Mapping[int, OwnedPartition]) -> None:
        """For Kafka's own lag tools. The offsets that count are those in Redis."""

        async def commit() -> None:
            with suppress(KafkaError, IllegalStateError):
                await self._consumer.commit(offsets)

        offsets = {
            TopicPartition(topic, number): offset
            for number, each in owned.items()
            for topic, offset in each.heartbeat.offsets.items()
        }
        if offsets and (self._sharing_offsets is None or self._sharing_offsets.done()):
            self._sharing_offsets = asyncio.ensure_future(commit())

    def require_partitions(self, partitions: int) -> None:
        """The consumer's own metadata, whose change is what starts a rebalance."""
        for topic in map(self._settings.topic, INPUT_ROLES):
            count = len(self._consumer.partitions_for_topic(topic) or ())
            if count and count != partitions:
                raise changed_partitions(self._settings, topic, count, partitions)
