"""Reading an output topic, with repeats dropped."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import Any, Generic, Literal, TypeVar, overload

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_hawkes.errors import InputError
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.base import Rejected
from stream_hawkes.messages.posts import Evaluation, Forecast
from stream_hawkes.messages.volumes import VolumeEvaluation, VolumeForecast
from stream_hawkes.runtime.connections import kafka_options, open_admin
from stream_hawkes.runtime.topics import partition_counts
from stream_hawkes.settings import Settings

log = logging.getLogger(__name__)

Message = TypeVar("Message")

_TYPES: dict[str, Any] = {
    "forecasts": Forecast | VolumeForecast,
    "evaluations": Evaluation | VolumeEvaluation,
    "alerts": Alert,
    "rejected": Rejected,
}
REMEMBERED_IDS = 1_000_000


class _Identified(msgspec.Struct, gc=False):
    id: str


class _Repeats:
    """Knows at least the last REMEMBERED_IDS ids."""

    def __init__(self) -> None:
        self._recent: set[str] = set()
        self._older: set[str] = set()
        self._decode = msgspec.json.Decoder(_Identified).decode

    def is_new(self, record: Any) -> bool:
        try:
            id = self._decode(record.value or b"").id
        except msgspec.DecodeError:
            log.warning("%s/%d:%d is not an output", record.topic, record.partition, record.offset)
            return False
        if id in self._recent or id in self._older:
            return False
        if len(self._recent) == REMEMBERED_IDS:
            self._recent, self._older = set(), self._recent
        self._recent.add(id)
        return True


async def json_batches(
    role: str, settings: Settings, from_start: bool, idle_exit_s: float | None
) -> AsyncGenerator[list[bytes]]:
    """The topic's messages as they were sent. Ends after `idle_exit_s` without one."""
    topic, patience_s = settings.topic(role), math.inf if idle_exit_s is None else idle_exit_s
    partitions, existed = await _wait_for(topic, settings, patience_s)
    if not partitions:
        return
    repeats = _Repeats()
    async with AIOKafkaConsumer(
        **kafka_options(settings), auto_offset_reset="earliest"
    ) as consumer:
        consumer.assign([TopicPartition(topic, partition) for partition in range(partitions)])
        if existed and not from_start:
            await consumer.seek_to_end()
        heard_at = started_at = time.monotonic()
        while True:
            if fetched := await consumer.getmany(timeout_ms=200):
                records = (record for records in fetched.values() for record in records)
                yield [record.value for record in records if repeats.is_new(record)]
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at >= patience_s:
                if heard_at == started_at:
                    log.warning(
                        "Nothing came on %s. A new worker may still be compiling: "
                        "see `stream-hawkes status`.",
                        topic,
                    )
                return


async def _wait_for(topic: str, settings: Settings, patience_s: float) -> tuple[int, bool]:
    """The topic's number of partitions, 0 if it never came, and whether it was there at first."""
    admin = await open_admin(settings)
    try:
        if partitions := (await partition_counts(admin)).get(topic, 0):
            return partitions, True
        log.warning("Waiting for a worker to create %s. Is --name right?", topic)
        give_up_at = time.monotonic() + patience_s
        while not partitions and time.monotonic() < give_up_at:
            await asyncio.sleep(0.5)
            partitions = (await partition_counts(admin)).get(topic, 0)
        return partitions, False
    finally:
        await admin.close()


class Subscription(Generic[Message]):
    """Typed messages, for `for` or `async for`."""

    def __init__(self, batches: AsyncGenerator[list[bytes]], message_type: Any) -> None:
        self._batches = batches
        self._decode = msgspec.json.Decoder(message_type).decode

    async def __aiter__(self) -> AsyncIterator[Message]:
        async with aclosing(self._batches) as batches:
            async for batch in batches:
                for value in batch:
                    yield self._decode(value)

    def __iter__(self) -> Iterator[Message]:
        async def next_batch() -> list[bytes] | None:
            return await anext(self._batches, None)

        with suppress(RuntimeError):
            asyncio.get_running_loop()
            raise InputError("An event loop is running, as in a notebook. Use `async for`.")
        with asyncio.Runner() as runner:
            try:
                while (batch := runner.run(next_batch())) is not None:
                    yield from map(self._decode, batch)
            finally:
                runner.run(self._batches.aclose())


@overload
def subscribe(
    topic: Literal["forecasts"] = ..., **options: Any
) -> Subscription[Forecast | VolumeForecast]: ...
@overload
def subscribe(
    topic: Literal["evaluations"], **options: Any
) -> Subscription[Evaluation | VolumeEvaluation]: ...
@overload
def subscribe(topic: Literal["alerts"], **options: Any) -> Subscription[Alert]: ...
@overload
def subscribe(topic: Literal["rejected"], **options: Any) -> Subscription[Rejected]: ...
def subscribe(
    topic: str = "forecasts",
    *,
    from_start: bool = False,
    idle_exit: float | None = None,
    **settings: Any,
) -> Subscription[Any]:
    """Follow an output topic, until `idle_exit` seconds pass without a message.

    `settings`, such as `kafka=` and `name=`, default to the environment's.
    """
    if topic not in _TYPES:
        raise InputError(f"Subscribe to one of {', '.join(_TYPES)}, not {topic!r}.")
    batches = json_batches(topic, Settings.load(**settings), from_start, idle_exit)
    return Subscription(batches, _TYPES[topic])
