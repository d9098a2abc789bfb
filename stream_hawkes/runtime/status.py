"""A deployment seen from outside: what Redis says is done, against what Kafka holds.

It asks no worker, so it also works when none is running.
"""

import time
from contextlib import aclosing

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_hawkes.engine.progress import Heartbeat
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.runtime.connections import kafka_options, open_admin, open_redis
from stream_hawkes.runtime.topics import INPUT_ROLES, partition_counts
from stream_hawkes.settings import Settings
from stream_hawkes.stores.redis import RedisStore
from stream_hawkes.web.accuracy import accuracy
from stream_hawkes.web.reader import Json, Reader
from stream_hawkes.web.status import stream_status


async def deployment_status(settings: Settings) -> Json:
    async with aclosing(await open_redis(settings)) as redis:
        inputs = await _input_partitions(settings)
        partitions = sum(each.topic == settings.topic("events") for each in inputs)
        reader = Reader(RedisStore(redis, settings.name), partitions)
        firsts, ends = await _offset_range(settings, inputs)
        heartbeats = await reader.each("worker", Heartbeat)
        status = await stream_status(reader, time.time())
        scores = await accuracy(reader)

    # A dead worker's own figure for its lag stays as it was.
    for row, heartbeat in zip(status["partitions"], heartbeats, strict=True):
        done = heartbeat.offsets if heartbeat else {}
        row["lag_messages"] = sum(
            max(0, ends[each] - max(firsts[each], done.get(each.topic, 0)))
            for each in inputs
            if each.partition == row["partition"]
        )
    status["lag_messages"] = sum(row["lag_messages"] for row in status["partitions"])
    return {"name": settings.name, **status, "accuracy": scores}


async def _input_partitions(settings: Settings) -> list[TopicPartition]:
    admin = await open_admin(settings)
    try:
        counts = await partition_counts(admin)
    finally:
        await admin.close()
    if settings.topic("events") not in counts:
        raise StreamHawkesError(
            f"Kafka at {settings.kafka} shows no topic {settings.topic('events')}. "
            "Give the --name and --events-topic of your workers, or start one, which creates it."
        )
    return [
        TopicPartition(topic, number)
        for topic in map(settings.topic, INPUT_ROLES)
        for number in range(counts.get(topic, 0))
    ]


async def _offset_range(
    settings: Settings, inputs: list[TopicPartition]
) -> tuple[dict[TopicPartition, int], dict[TopicPartition, int]]:
    options = kafka_options(settings)
    async with AIOKafkaConsumer(isolation_level="read_committed", **options) as consumer:
        return await consumer.beginning_offsets(inputs), await consumer.end_offsets(inputs)
