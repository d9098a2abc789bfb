import asyncio
import json
import time
from contextlib import aclosing

import pytest
from aiokafka import AIOKafkaProducer
from click.testing import CliRunner

from stream_hawkes.cli import main
from stream_hawkes.engine.board import SCORES
from stream_hawkes.engine.outputs import Score
from stream_hawkes.engine.progress import Heartbeat, Progress
from stream_hawkes.engine.state import State
from stream_hawkes.runtime.connections import kafka_options, open_redis
from stream_hawkes.runtime.topics import prepare_topics
from stream_hawkes.settings import Settings
from stream_hawkes.stores.redis import RedisStore


@pytest.fixture
def settings(kafka_address, redis_url, name):
    return Settings.load(kafka=kafka_address, redis=redis_url, name=name, partitions=2)


def status(settings, *flags):
    places = ["--kafka", settings.kafka, "--redis", settings.redis, "--name", settings.name]
    return CliRunner().invoke(main, ["status", *places, *flags])


async def produce(settings, partition, messages):
    await prepare_topics(settings)
    async with AIOKafkaProducer(**kafka_options(settings)) as producer:
        for _ in range(messages):
            await producer.send_and_wait(settings.topic("events"), b"{}", partition=partition)


async def report_as_worker(settings, partition, seconds_ago, done):
    state, then = State(), time.time() - seconds_ago
    offsets = {settings.topic("events"): done}
    state.table("worker", Heartbeat).put("", Heartbeat(f"w{partition}", then, then, 0, 0, offsets))
    state.table("progress", Progress).put("", Progress(clock=86400, live_posts=2, events=done))
    state.table(SCORES, Score).put("21600", Score(hours=10, published_error=1 + partition))
    async with aclosing(await open_redis(settings)) as redis:
        store = RedisStore(redis, settings.name)
        fence, _ = await store.claim(partition)
        await store.commit(fence, state.take_changes())


def test_an_unknown_deployment_is_named(settings):
    result = status(settings)
    assert result.exit_code == 1
    assert f"no topic {settings.name}.events" in result.output


def test_the_backlog_shows_before_any_worker_has_run(settings):
    asyncio.run(produce(settings, partition=1, messages=3))
    assert "is starting" in status(settings).output
    assert "3 messages to go" in status(settings).output
    assert status(settings, "--check").exit_code == 1


def test_a_dead_workers_backlog_comes_from_kafka(settings):
    asyncio.run(produce(settings, partition=1, messages=5))
    asyncio.run(report_as_worker(settings, 0, seconds_ago=0, done=0))
    asyncio.run(report_as_worker(settings, 1, seconds_ago=600, done=2))
    report = json.loads(status(settings, "--json").stdout)
    assert report["state"] == "unattended"
    assert [row["lag_messages"] for row in report["partitions"]] == [0, 3]
    text = status(settings).output
    assert "w1 (gone)" in text
    assert "1970-01-02 00:00:00" in text
    assert "0.150" in text  # the MAPE over both partitions

    asyncio.run(report_as_worker(settings, 1, seconds_ago=0, done=5))
    assert status(settings, "--check").exit_code == 0
