"""Sending many messages to Kafka cheaply, in order within each partition."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.messages.batch import as_json, subjects_of
from stream_hawkes.runtime.connections import kafka_options
from stream_hawkes.settings import Settings

# Under the broker's default limit of 1 MB.
_BATCH_BYTES = 900_000


class Parcel(msgspec.Struct, array_like=True, gc=False):
    """Messages for one partition of the topic that has `role`."""

    role: str
    partition: int
    keys: list[bytes | None]
    values: list[bytes]

    @classmethod
    def of(cls, role: str, partition: int, outputs: Sequence[Any]) -> "Parcel":
        """Outputs as JSON, each keyed by its post or series."""
        keys = [subject.encode() or None for subject in subjects_of(outputs)]
        return cls(role, partition, keys, as_json(outputs))

    def split(self, most: int) -> Iterator["Parcel"]:
        for start in range(0, len(self.keys), most):
            part = slice(start, start + most)
            yield Parcel(self.role, self.partition, self.keys[part], self.values[part])


class Sender:
    def __init__(self, producer: AIOKafkaProducer, settings: Settings) -> None:
        self._producer = producer
        self._settings = settings

    async def send(
        self, parcels: Sequence[Parcel], headers: Sequence[tuple[str, bytes]] = ()
    ) -> dict[tuple[str, int], int]:
        """Wait until all is acknowledged. Raises KafkaError.

        Returns the offset after the last message, by role and partition.
        """
        queues: dict[tuple[str, int], list[Parcel]] = {}
        for parcel in parcels:
            queues.setdefault((parcel.role, parcel.partition), []).append(parcel)
        sending = (self._send_in_order(queue, list(headers)) for queue in queues.values())
        ends = {}
        for place, end in zip(
            queues, await asyncio.gather(*sending, return_exceptions=True), strict=True
        ):
            if isinstance(end, BaseException):
                raise end
            ends[place] = end
        return ends

    async def _send_in_order(self, queue: list[Parcel], headers: list[tuple[str, bytes]]) -> int:
        topic = self._settings.topic(queue[0].role)
        partition = queue[0].partition % len(await self._producer.partitions_for(topic))
        batch = self._producer.create_batch()
        for parcel in queue:
            for key, value in zip(parcel.keys, parcel.values, strict=True):
                while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
                    # One batch at a time, so that a failed one is never overtaken.
                    await (await self._producer.send_batch(batch, topic, partition=partition))
                    batch = self._producer.create_batch()
        first = await (await self._producer.send_batch(batch, topic, partition=partition))
        return first.offset + batch.record_count()


@asynccontextmanager
async def open_sender(settings: Settings, *, idempotent: bool) -> AsyncIterator[Sender]:
    """An idempotent sender retries for ever and never repeats; the other raises in seconds."""
    async with AIOKafkaProducer(
        **kafka_options(settings),
        acks="all",
        enable_idempotence=idempotent,
        max_batch_size=_BATCH_BYTES,
        request_timeout_ms=10_000,
    ) as producer:
        try:
            yield Sender(producer, settings)
        except KafkaError as error:
            raise StreamHawkesError(f"Kafka refused a request: {error}") from None
