"""Worker processes on real servers, fed and read through librdkafka as a user's programs would."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import confluent_kafka as kafka
import msgspec
import redis

from stream_hawkes.engine.post_rows import read_post
from stream_hawkes.engine.progress import Heartbeat
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.state import row_decoder
from stream_hawkes.events import VOLUME
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.runtime.topics import prepare_topics
from stream_hawkes.settings import Settings
from stream_hawkes.stores.redis import RedisStore
from tests.streams import by_id, replayed

ROOT = Path(__file__).parent.parent


def wait_until(condition, what, timeout_s=120):
    give_up_at = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Worker:
    def __init__(self, command, env, log):
        self.log_path = log
        with log.open("w") as file:
            self.process = subprocess.Popen(command, env=env, stdout=file, stderr=file, cwd=ROOT)

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def alive(self):
        return self.process.poll() is None

    def wait_for(self, text):
        wait_until(lambda: text in self.log or not self.alive, f"{text!r} in {self.log_path}")
        assert text in self.log, self.log

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def fails_with(self, text):
        assert self.process.wait(120) == 1, self.log
        assert text in self.log, self.log
        assert "Traceback" not in self.log, self.log


class Deployment:
    def __init__(self, kafka_address, redis_url, name, folder, partitions=3):
        self.settings = Settings(
            kafka=kafka_address, redis=redis_url, name=name, partitions=partitions
        )
        self.partitions = partitions
        self.folder = Path(folder)
        self.workers = []
        self.redis = redis.Redis.from_url(redis_url)
        self.env = os.environ | {
            "STREAM_HAWKES_KAFKA": kafka_address,
            "STREAM_HAWKES_REDIS": redis_url,
            "STREAM_HAWKES_NAME": name,
            "STREAM_HAWKES_SESSION_TIMEOUT": "3s",
            "STREAM_HAWKES_PORT": "0",
        }
        self.client_config = {"bootstrap.servers": kafka_address, "log_level": 0}
        self._readers = {}
        self.received = defaultdict(list)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()
        for reader in self._readers.values():
            reader.close()
        self.redis.close()

    def create_topics(self):
        asyncio.run(prepare_topics(self.settings))

    def start_worker(self, *flags, module="stream_hawkes", **env):
        command = [sys.executable, "-m", module, "worker", *flags]
        log = self.folder / f"{self.settings.name}-{len(self.workers)}.log"
        self.workers.append(Worker(command, self.env | env, log))
        return self.workers[-1]

    def run(self, *arguments, **options):
        command = [sys.executable, "-m", "stream_hawkes", *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def producer(self, **config):
        return kafka.Producer(self.client_config | {"enable.idempotence": True} | config)

    def produce(self, events, keying="right", producer=None):
        """`keying` is "right", "librdkafka" (the id, under another hash), "other" or "none"."""
        producer = producer or self.producer()
        owners = partitions_of(events.key, self.partitions).tolist()
        topics = [self.settings.topic(role) for role in ("events", "volumes")]
        is_volume = (events.kind == VOLUME).tolist()
        for row, value in enumerate(encode_native(events)):
            key = {"none": None, "other": f"user-{row % 97}"}.get(keying, events.key[row])
            partition = owners[row] if keying == "right" else -1
            producer.produce(topics[is_volume[row]], value, key, partition)
            if row % 50_000 == 49_999:
                producer.flush(60)
        assert producer.flush(60) == 0

    def produce_raw(self, values, partition=0):
        producer = self.producer()
        for value in values:
            producer.produce(self.settings.topic("events"), value, partition=partition)
        assert producer.flush(60) == 0

    def read(self, role):
        """Every message of an output topic so far, repeats included."""
        topic, received = self.settings.topic(role), self.received[role]
        places = [kafka.TopicPartition(topic, number, 0) for number in range(self.partitions)]
        if role not in self._readers:
            config = {"group.id": "unused", "enable.auto.commit": False}
            self._readers[role] = kafka.Consumer(self.client_config | config)
            self._readers[role].assign(places)
        reader = self._readers[role]
        written = sum(reader.get_watermark_offsets(place, timeout=30)[1] for place in places)
        while len(received) < written:
            messages = reader.consume(10_000, 0.05)
            received += [msgspec.json.decode(each.value()) for each in messages if not each.error()]
        return received

    def table(self, name):
        key = RedisStore(None, self.settings.name).key
        return [self.redis.hgetall(key(number, name)) for number in range(self.partitions)]

    def stored_counts(self):
        rows = (item for table in self.table("posts") for item in table.items())
        return {key.decode(): read_post(row).forwards for key, row in rows}

    def heartbeats(self):
        return [row_decoder(Heartbeat)(table[b""]) for table in self.table("worker") if table]

    def wait_until_caught_up(self):
        since = time.time()

        def caught_up():
            assert any(worker.alive for worker in self.workers), self.workers[-1].log
            beats = self.heartbeats()
            fresh = [beat for beat in beats if beat.wall_time > since + 1 and not beat.lag_messages]
            return len(fresh) == self.partitions

        wait_until(caught_up, "the workers to catch up")

    def assert_outputs_are_replays(self, events, timeout_s=120, in_order=True, **settings):
        """All that `replay` publishes comes, unchanged, and nothing else about that time does.

        Wrong keys lose the order of rows within the grace. Breakouts between refits depend on
        that, as does what one series' forecast has learned from the others.
        """
        reference = replayed(events, partitions=self.partitions, **settings)
        assert reference.forecasts
        # The last minutes' outputs wait for the idle clock.
        settled = events.time.max() - 1800
        for role in (
            ("forecasts", "evaluations", "alerts") if in_order else ("forecasts", "evaluations")
        ):
            expected = by_id(reference, [role])
            needed = {id for id, message in expected.items() if _made_at(message) < settled}
            wait_until(
                lambda role=role, needed=needed: needed <= {each["id"] for each in self.read(role)},
                f"every one of the {role}",
                timeout_s,
            )
            for message in self.received[role]:
                if in_order or "post_id" in message or message["series_id"].startswith("#"):
                    same = expected.get(message["id"])
                    assert message == same or (not same and _made_at(message) >= settled), (
                        message,
                        same,
                    )


def _made_at(message):
    if message["type"] == "evaluation":
        return message["as_of"] + 3600 * (message["ages_h"][-1] - message["age_h"])
    if message["type"] == "volume_evaluation":
        bins = message["scored_bins"] + message["missing_bins"]
        return message["as_of"] + message["bin_s"] * bins
    return message.get("as_of") or message["step_time"]
