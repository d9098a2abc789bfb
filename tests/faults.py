"""Seeded fault runs: a stream of posts and volumes must come out as if nothing had happened.

python -m tests.faults --seeds 20 --events 1000000
"""

import argparse
import contextlib
import gc
import json
import signal
import tempfile
import time
from pathlib import Path

import numpy as np

from stream_hawkes.events import FORWARD
from tests.deployment import Deployment, wait_until
from tests.servers import Stack
from tests.streams import HOUR, simulated

KILLS = ("kill before commit", "kill after commit", "kill while sending", "kill after sending")
FAULTS = (
    *KILLS,
    "lose reply",
    "freeze",
    "freeze and die",
    "join and leave",
    "restart broker",
    "lose redis writes",
    "fill redis",
    "abort transaction",
)
HOURS = 100
_EVENTS_PER_POST = 5.4


class FaultRun:
    def __init__(self, stack, folder, seed, events, keying="right", **worker_env):
        self.stack, self.keying, self.worker_env = stack, keying, worker_env
        self.random = np.random.default_rng(seed)
        posts_per_hour = events / HOURS / _EVENTS_PER_POST
        self.events = simulated(
            seed=seed, hours=HOURS, posts_per_hour=posts_per_hour, series=6, bin_s=600
        )
        self.deployment = Deployment(stack.kafka, stack.redis, f"faults-{seed}", folder)
        self.fault_file = Path(folder) / f"fault-{seed}"

    def run(self, faults, timeout_s=120):
        with self.deployment as deployment:
            deployment.create_topics()
            for worker in [self.start_worker() for _ in range(2)]:
                worker.wait_for("Took partition")
            *slices, rest = np.array_split(np.arange(len(self.events)), len(faults) + 1)
            for fault, rows in zip(self.random.permutation(faults), slices, strict=True):
                self.suffer(fault, self.events[rows])
            # New workers have only what Redis holds.
            deployment.wait_until_caught_up()
            for worker in self.live_workers():
                worker.wait_for("Joining")
                assert worker.stop() == 0, worker.log
            self.start_worker()
            self.feed(self.events[rest])
            self.check(timeout_s)

    def start_worker(self):
        return self.deployment.start_worker(
            module="tests.faulty_worker", FAULT_FILE=str(self.fault_file), **self.worker_env
        )

    def live_workers(self):
        return [worker for worker in self.deployment.workers if worker.alive]

    def feed(self, events):
        self.deployment.produce(events, self.keying)

    def arm_and_feed(self, fault, events):
        self.fault_file.write_text(fault)
        self.feed(events)
        wait_until(lambda: not self.fault_file.exists(), f"{fault!r} to strike")

    def suffer(self, fault, events):
        if fault in KILLS:
            before = len(self.live_workers())
            self.arm_and_feed(fault, events)
            wait_until(lambda: len(self.live_workers()) < before, "the kill")
            self.start_worker()
        elif fault == "lose reply":
            self.arm_and_feed(fault, events)
        else:
            getattr(self, fault.replace(" ", "_"))(events)
        crashed = [w for w in self.deployment.workers if (w.process.poll() or 0) > 0]
        assert not crashed, crashed[0].log

    def freeze_and_die(self, events):
        """The thawed worker has no time to repair what its stale commit would break."""
        self.freeze(events, "freeze and die")
        self.start_worker()

    def freeze(self, events, fault="freeze"):
        self.live_workers()[-1].wait_for("Joining")
        half = len(events) // 2
        self.arm_and_feed(fault, events[:half])
        self.feed(events[half:])
        self.deployment.wait_until_caught_up()
        for worker in self.live_workers():
            worker.process.send_signal(signal.SIGCONT)
        time.sleep(1)

    def join_and_leave(self, events):
        leaving, half = self.live_workers()[0], len(events) // 2
        leaving.wait_for("Joining")
        self.start_worker().wait_for("Joining")
        self.feed(events[:half])
        self.deployment.wait_until_caught_up()
        self.feed(events[half:])
        assert leaving.stop() == 0, leaving.log

    def restart_broker(self, events):
        self.live_workers()[-1].wait_for("Joining")
        self.feed(events)
        self.stack.restart("kafka", self.random.choice(["stop", "kill"]))

    def lose_redis_writes(self, events):
        self.live_workers()[-1].wait_for("Joining")
        self.stack.stop_saving_redis()
        self.feed(events)
        self.deployment.wait_until_caught_up()
        self.stack.restart("redis", "kill")
        self.deployment.redis.connection_pool.disconnect()

    def fill_redis(self, events):
        def complaints():
            return sum(worker.log.count("out of memory") for worker in self.deployment.workers)

        self.deployment.redis.config_set("maxmemory", 1)
        self.feed(events)
        wait_until(complaints, "a worker to say that Redis is full")
        self.deployment.redis.config_set("maxmemory", 0)

    def abort_transaction(self, events):
        producer = self.deployment.producer(**{"transactional.id": "faults"})
        producer.init_transactions()
        doomed = events[events.kind == FORWARD][:2000]
        doomed.event_id[:] = None
        for part, end in ((doomed, "abort"), (events, "commit"), (doomed, "abort")):
            producer.begin_transaction()
            self.deployment.produce(part, self.keying, producer)
            getattr(producer, f"{end}_transaction")()

    def check(self, timeout_s):
        deployment, events = self.deployment, self.events
        deployment.wait_until_caught_up()
        end = events.time.max()
        young = (events.kind == FORWARD) & (events.posted_at > end - 47 * HOUR)
        post_ids, counts = np.unique(events.key[young].astype(str), return_counts=True)
        stored = deployment.stored_counts()
        assert [stored.get(post_id) for post_id in post_ids] == counts.tolist(), "counts differ"

        deployment.assert_outputs_are_replays(events, timeout_s, self.keying == "right")
        printed = deployment.run("subscribe", "forecasts", "--from-start", "--idle-exit", "1s")
        ids = [json.loads(line)["id"] for line in printed.stdout.splitlines()]
        assert len(ids) == len(set(ids))
        assert set(ids) >= {each["id"] for each in deployment.received["forecasts"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--logs", type=Path, help="keep the workers' logs in this folder")
    options = parser.parse_args()
    gc.set_threshold(1_000_000, 1000, 1000)  # outputs are millions of small objects
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        started, keying = time.monotonic(), "librdkafka" if seed % 4 == 3 else "right"
        with contextlib.ExitStack() as opened:
            folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
            stack = opened.enter_context(Stack(folder / "stack"))
            run = FaultRun(stack, options.logs or folder, seed, options.events, keying)
            run.run(FAULTS)
        outputs = [each["id"] for role in run.deployment.received.values() for each in role]
        print(
            f"seed {seed}: {len(run.events):,} events, {keying} keys, "
            f"{len(set(outputs)):,} outputs, {len(outputs) - len(set(outputs)):,} repeats, "
            f"{time.monotonic() - started:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
