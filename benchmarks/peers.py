"""Other ways to consume the events topic, each printing its events per CPU-second.

python -m benchmarks.peers textbook|quix|ceiling TOPIC EVENTS
"""

import asyncio
import os
import sys
import tempfile
import time
from uuid import uuid4

KAFKA = os.environ.get("STREAM_HAWKES_KAFKA", "")

# One post's count and SEHP sum, at a fixed decay.
_UPDATE = """
local state = redis.call('HMGET', KEYS[1], 'at', 'sum')
local now, at = tonumber(ARGV[1]), tonumber(state[1] or ARGV[1])
local sum = tonumber(state[2] or 0) * math.exp(-6 * math.max(now - at, 0) / 3600) + 1
redis.call('HSET', KEYS[1], 'at', math.max(now, at), 'sum', sum)
redis.call('HINCRBY', KEYS[1], 'count', 1)
"""


class Meter:
    """Times from the first events to the last, so start-up is left out, and ends the process."""

    def __init__(self, events: int) -> None:
        self._events, self._counted, self._started = events, 0, None

    def count(self, more: int = 1) -> None:
        if self._started is None:
            self._started, self._first = time.process_time(), more
        self._counted += more
        if self._counted >= self._events:
            print((self._counted - self._first) / (time.process_time() - self._started), flush=True)
            os._exit(0)


async def textbook(topic: str, meter: Meter) -> None:
    """A Faust agent with one Redis script per event, and no refits."""
    import faust
    from redis.asyncio import Redis

    name = f"textbook-{uuid4().hex}"
    update = Redis.from_url(os.environ["STREAM_HAWKES_REDIS"]).register_script(_UPDATE)
    app = faust.App(
        name,
        broker=f"kafka://{KAFKA}",
        loop=asyncio.get_running_loop(),
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
    )

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="json"))
    async def on_events(events):
        async for event in events:
            await update([f"{name}:{event['post_id']}"], [event.get("time") or event["posted_at"]])
            meter.count()

    await app.start()
    await app.wait_until_stopped()


async def ceiling(topic: str, meter: Meter) -> None:
    """aiokafka's `getmany` and msgspec, and nothing else."""
    import msgspec
    from aiokafka import AIOKafkaConsumer

    class Event(msgspec.Struct, gc=False):
        post_id: str
        time: float | None = None
        posted_at: float | None = None
        event_id: str | None = None
        tags: tuple[str, ...] = ()

    decode = msgspec.json.Decoder(Event).decode
    options = {"bootstrap_servers": KAFKA, "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(topic, **options) as consumer:
        while True:
            for records in (await consumer.getmany(timeout_ms=100)).values():
                meter.count(len([decode(record.value) for record in records]))


def quix(topic: str, meter: Meter) -> None:
    """Quix Streams, keeping only a count per key."""
    from quixstreams import Application

    def count(_, state) -> None:
        state.set("count", state.get("count", 0) + 1)
        meter.count()

    app = Application(
        KAFKA,
        consumer_group=f"quix-{uuid4().hex}",
        auto_offset_reset="earliest",
        state_dir=tempfile.mkdtemp(dir=os.environ["SCRATCH"]),
        loglevel="ERROR",
    )
    app.dataframe(app.topic(topic)).update(count, stateful=True)
    app.run()


if __name__ == "__main__":
    peer, topic, events = sys.argv[1:]
    if running := globals()[peer](topic, Meter(int(events))):
        asyncio.run(running)
