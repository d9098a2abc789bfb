"""The worker on a real broker and Redis, with every default on, beside its peers.

python -m benchmarks.worker [throughput] [latency] [burst] [memory] [--forwards FILE] [--seed N]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import confluent_kafka as kafka
import numpy as np
import psutil

from stream_hawkes.engine.progress import Progress
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.state import row_decoder
from stream_hawkes.events import Events
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.formats.files import read_files
from stream_hawkes.models.simulate import firehose
from stream_hawkes.settings import Settings
from tests.deployment import Deployment, Worker, wait_until
from tests.servers import Stack
from tests.streams import T0, simulated

PARTITIONS = 4
_WARMING = 200  # round trips that the new broker and producer get before they are timed
_names = (f"bench-{number}" for number in count())


@contextmanager
def deployed(stack: Stack) -> Iterator[Deployment]:
    with Deployment(stack.kafka, stack.redis, next(_names), stack.folder, PARTITIONS) as deployment:
        deployment.env["STREAM_HAWKES_SESSION_TIMEOUT"] = "10s"
        deployment.create_topics()
        yield deployment
    deployment.redis.flushall()


def progress(deployment: Deployment) -> list[Progress]:
    return [row_decoder(Progress)(row[b""]) for row in deployment.table("progress") if row]


def wait_for_events(deployment: Deployment, events: int) -> None:
    def done() -> bool:
        assert deployment.workers[-1].alive, deployment.workers[-1].log
        return sum(each.events for each in progress(deployment)) >= events

    wait_until(done, "all events", 900)


def cpu_seconds(workers: list[Worker]) -> float:
    return sum(sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in workers)


def our_rate(deployment: Deployment, events: int, workers: int = 1) -> float:
    """Events per worker CPU-second on a backlog, from joining the group to having no lag."""
    deployment.redis.flushall()
    started, before = [deployment.start_worker() for _ in range(workers)], {}
    while len(before) < workers:
        for worker in started:
            if worker not in before and "Joining" in worker.log:
                before[worker] = cpu_seconds([worker])
        time.sleep(0.02)
    wait_for_events(deployment, events)
    # The last events' tag counts and outputs are still on their way.
    deployment.wait_until_caught_up()
    spent = cpu_seconds(started) - sum(before.values())
    for worker in started:
        worker.stop()
    return events / spent


def peer_rate(deployment: Deployment, peer: str, events: int) -> float:
    command = [sys.executable, "-m", "benchmarks.peers", peer, deployment.settings.topic("events")]
    env = deployment.env | {"SCRATCH": str(deployment.folder)}
    return float(subprocess.check_output([*command, str(events)], env=env, timeout=600))


def beside_peers(stack: Stack, title: str, events: Events) -> None:
    with deployed(stack) as deployment:
        deployment.produce(events)
        ours = our_rate(deployment, len(events))
        print(f"{title}: {len(events):,} events, per CPU-second\n  worker       {ours:9,.0f}")
        for peer, most in (("textbook", 30_000), ("quix", 1_000_000), ("ceiling", len(events))):
            rate = peer_rate(deployment, peer, min(most, len(events)))
            print(f"  {peer:12} {rate:9,.0f}   the worker is {ours / rate:.2f}×", flush=True)


def throughput(stack: Stack, seed: int) -> None:
    for posts_per_hour in (1000, 6000):
        events = simulated(seed=seed, hours=72, posts_per_hour=posts_per_hour)
        beside_peers(stack, f"Firehose of {posts_per_hour:,} posts an hour", events)
    for title, keying, workers in (("two workers", "right", 2), ("wrong keys", "librdkafka", 1)):
        with deployed(stack) as deployment:
            deployment.produce(events, keying)
            print(f"  {title:12} {our_rate(deployment, len(events), workers):9,.0f}", flush=True)


def burst(stack: Stack, seed: int, posts: int = 100_000) -> None:
    """That many refits fall due at one instant."""
    ages = np.sort(np.random.default_rng(seed).uniform(0, 800, 10 * posts))
    keys = [f"post-{row % posts}" for row in range(len(ages))]
    with deployed(stack) as deployment:
        deployment.produce(Events.of(len(ages), key=keys, time=T0 + ages, posted_at=T0))
        worker = deployment.start_worker()
        wait_for_events(deployment, len(ages))
        started = time.monotonic()
        deployment.produce(Events.of(40, key=keys[:40], time=T0 + 1000, posted_at=T0))
        consumer = kafka.Consumer(deployment.client_config | {"group.id": "bench"})
        topic = deployment.settings.topic("forecasts")
        places = [kafka.TopicPartition(topic, number) for number in range(PARTITIONS)]
        wait_until(
            lambda: sum(consumer.get_watermark_offsets(each)[1] for each in places) >= posts, "all"
        )
        print(
            f"{posts:,} refits due at once: on the topic after {time.monotonic() - started:.1f} s, "
            f"with a peak of {memory_mb(worker)[1]:,.0f} MB"
        )
        consumer.close()


def memory_mb(worker: Worker) -> list[float]:
    """Resident now, and at its peak."""
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return [int(re.search(rf"{name}:\s*(\d+)", status)[1]) * 1024e-6 for name in ("VmRSS", "VmHWM")]


def latency(stack: Stack, seed: int, rate: int = 40_000, seconds: int = 15) -> None:
    """From sending the event that passes a refit's due time to receiving the forecast."""
    events = simulated(seed=seed, hours=8, posts_per_hour=rate * seconds / 8 / 5)
    owners = partitions_of(events.key, PARTITIONS)
    with deployed(stack) as deployment:
        deployment.start_worker()
        deployment.wait_until_caught_up()
        topics = [deployment.settings.topic(role) for role in ("forecasts", "rejected")]
        with listening(deployment, topics) as arrivals:
            echo(deployment, topics[1])
            sent_at = paced(deployment, events, owners, rate)
            time.sleep(1)
    ours, bare = [], []
    by_owner = [np.flatnonzero(owners == number) for number in range(PARTITIONS)]
    times = [events.time[rows] for rows in by_owner]
    for arrived_at, partition, value in arrivals:
        message = json.loads(value)
        if isinstance(message, float):
            bare.append(arrived_at - message)
        elif message["type"] == "forecast":
            due = message["as_of"] + deployment.settings.grace
            if (row := np.searchsorted(times[partition], due, "right")) < len(times[partition]):
                ours.append(arrived_at - sent_at[by_owner[partition][row]])
    ours_ms, bare_ms = (1000 * np.percentile(each, [50, 99]) for each in (ours, bare[_WARMING:]))
    print(
        f"Latency at {len(events) / np.ptp(sent_at):,.0f} events a second, median and 99th: "
        f"{ours_ms.round()} ms for {len(ours):,} forecasts, {bare_ms.round(1)} ms for a bare "
        f"round trip ({ours_ms[1] / bare_ms[1]:.1f}×)"
    )


def echo(deployment: Deployment, topic: str) -> None:
    producer = deployment.producer(**{"linger.ms": 2})
    for _ in range(_WARMING + 300):
        producer.produce(topic, repr(time.time()), partition=0)
        producer.poll(0)
        time.sleep(0.01)


def paced(deployment: Deployment, events: Events, owners: np.ndarray, rate: int) -> np.ndarray:
    producer, topic = deployment.producer(**{"linger.ms": 2}), deployment.settings.topic("events")
    rows = list(zip(encode_native(events), events.key, owners.tolist(), strict=True))
    sent_at, started, step = np.empty(len(rows)), time.time(), rate // 100
    for start in range(0, len(rows), step):
        time.sleep(max(0, started + start / rate - time.time()))
        sent_at[start : start + step] = time.time()
        for value, key, owner in rows[start : start + step]:
            producer.produce(topic, value, key, owner)
        producer.poll(0)
    producer.flush()
    return sent_at


@contextmanager
def listening(deployment: Deployment, topics: list[str]) -> Iterator[list[tuple]]:
    config = {"group.id": "bench", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
    consumer = kafka.Consumer(deployment.client_config | config)
    consumer.assign([kafka.TopicPartition(t, n, 0) for t in topics for n in range(PARTITIONS)])
    arrivals, done = [], threading.Event()

    def listen() -> None:
        while not done.is_set():
            messages = consumer.consume(5000, 0.002)
            arrivals.extend((time.time(), each.partition(), each.value()) for each in messages)

    thread = threading.Thread(target=listen)
    thread.start()
    time.sleep(1)
    try:
        yield arrivals
    finally:
        done.set()
        thread.join()
        consumer.close()


def memory(stack: Stack, seed: int) -> None:
    with deployed(stack) as deployment:
        sent = 0
        for events in firehose(seed=seed, hours=48, posts_per_hour=1_010_000 / 48):
            deployment.produce(events)
            sent += len(events)
        worker = deployment.start_worker()
        worker.wait_for("Joining")
        before = cpu_seconds([worker])
        wait_for_events(deployment, sent)
        deployment.wait_until_caught_up()
        print(f"{sent:,} events at {sent / (cpu_seconds([worker]) - before):,.0f} per CPU-second")
        live = sum(each.live_posts for each in progress(deployment))
        now_mb, peak_mb = memory_mb(worker)
        redis_mb = deployment.redis.info("memory")["used_memory"] / 1e6
        print(
            f"{live:,} live posts: worker {now_mb:,.0f} MB (peak {peak_mb:,.0f}), "
            f"Redis {redis_mb:,.0f} MB"
        )
        worker.stop()
        worker = deployment.start_worker()
        worker.wait_for("Took partition 0")
        started = time.monotonic()
        worker.wait_for(f"Took partition {PARTITIONS - 1}")
        each_s = (time.monotonic() - started) / (PARTITIONS - 1)
        print(f"Taking over a partition of {live // PARTITIONS:,} posts: {each_s:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (throughput, latency, burst, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--forwards", help="a file of real forwards to measure throughput on too")
    options = parser.parse_args()
    print(f"Seed {options.seed}")
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        if options.forwards:
            chunks = read_files([options.forwards], Settings(), time.time())
            events = Events.concat([chunk.events for chunk in chunks])
            beside_peers(stack, Path(options.forwards).name, events)
        for name in options.parts or parts:
            parts[name](stack, options.seed)


if __name__ == "__main__":
    main()
