"""Speed and memory through the interfaces that need no broker, with every default on.

python -m benchmarks.local [FORWARDS.csv.gz] [--seed N] [--only PART ...]

Times are CPU time. Commands are timed as whole processes, and the engine with its outputs encoded.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from stream_hawkes import Settings, fit_sehp, forecast_post
from stream_hawkes.cli import tune_process
from stream_hawkes.engine.outputs import ROLES
from stream_hawkes.events import Events
from stream_hawkes.messages.batch import as_json
from stream_hawkes.models.simulate import DEFAULT_START, firehose
from stream_hawkes.runtime.local import LocalEngine

HOUR = 3600.0
READ_ROWS = """
import csv, gzip, sys
with (gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1], "rt", newline="") as file:
    for row in csv.DictReader(file):
        pass
"""


@dataclass
class Inputs:
    seed: int
    folder: Path
    files: list[Path]


def python_s(*arguments: object, rounds: int = 3, **variables: str) -> float:
    """The least CPU time of a new interpreter over `rounds`."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("STREAM_HAWKES_", "PYTHONDONTWRITEBYTECODE"))
    }
    spent = []
    for _ in range(rounds):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(spent)


def command_s(*arguments: object, **options: Any) -> float:
    return python_s("-m", "stream_hawkes", *arguments, **options)


class TimedEngine:
    """Counts only the engine's time, not that of making the input."""

    def __init__(self) -> None:
        self.engine = LocalEngine(Settings())
        self.seconds, self.events, self.forecasts = 0.0, 0, 0

    def feed(self, batches: Iterable[Events]) -> "TimedEngine":
        for batch in batches:
            started = time.process_time()
            for events in batch.parts():
                out = self.engine.process(events)
                for role in ROLES:
                    as_json(getattr(out, role))
                self.forecasts += len(out.forecasts)
            self.seconds += time.process_time() - started
            self.events += len(batch)
        return self


def forwards(seed: int, posts: int, each: int, hours: float) -> Iterator[Events]:
    """Posts created at one instant, with `each` forwards that thin out over `hours`."""
    random, ids = np.random.default_rng(seed), np.array([f"p{n}" for n in range(posts)], object)
    total = posts * each
    for first in range(0, total, 100_000):
        rows = np.arange(first, min(first + 100_000, total))
        shares = (rows + random.random(len(rows))) / total
        yield Events.of(
            len(rows),
            key=ids[rows % posts],
            time=DEFAULT_START + hours * HOUR * shares**3,
            posted_at=DEFAULT_START,
            event_id=[f"e{row}" for row in rows.tolist()],
        )


def compare(what: str, ours_s: float, peer: str, peer_s: float) -> None:
    print(f"{what}: {ours_s:.3g} s, {ours_s / peer_s:.1f} times {peer} ({peer_s:.3g} s)")


def files(inputs: Inputs) -> None:
    simulated = inputs.folder / "simulated.csv.gz"
    command_s("simulate", "--seed", inputs.seed, "--duration", "4d", "--out", simulated, rounds=1)
    for path in [*inputs.files, simulated]:
        reading_s = python_s("-c", READ_ROWS, path)
        replay_s = command_s("replay", path, "--out", inputs.folder)
        compare(f"replay {path.name}", replay_s, "csv.DictReader", reading_s)
        evaluate_s = command_s("evaluate", path, "--all-posts", rounds=1)
        compare(f"evaluate {path.name} --all-posts", evaluate_s, "replay", replay_s)


def scaling(inputs: Inputs) -> None:
    seed = inputs.seed
    streams: dict[str, tuple[int, Callable[[int], Iterable[Events]]]] = {
        "forwards of each of 500 posts": (400, lambda n: forwards(seed, 500, n, hours=47)),
        "posts an hour": (300, lambda n: firehose(seed=seed, hours=60, posts_per_hour=n)),
        "series of 48 hourly bins": (
            1000,
            lambda n: firehose(seed=seed, hours=48, posts_per_hour=0, series=n, bin_s=HOUR),
        ),
    }
    for what, (size, stream) in streams.items():
        small, large = (TimedEngine().feed(stream(n)) for n in (size, 10 * size))
        compare(f"{10 * size:,} {what}", large.seconds, f"{size:,}", small.seconds)
        print(f"  {large.events:,} events, {large.forecasts:,} forecasts")


def giant(inputs: Inputs) -> None:
    small = TimedEngine().feed(forwards(inputs.seed, 1, 1_000_000, hours=47))
    large = TimedEngine().feed(forwards(inputs.seed, 1, 10_000_000, hours=47))
    compare("One post with 10 million forwards", large.seconds, "a million", small.seconds)
    post = next(large.engine.partitions[0].posts.views())[0]
    print(f"  {post.observed:,} counted, {1e6 * large.seconds / large.events:.2f} µs each")


def burst(inputs: Inputs) -> None:
    def refits_s(posts: int) -> float:
        timed = TimedEngine().feed(forwards(inputs.seed, posts, 12, hours=0.24))
        timed.seconds = 0
        timed.feed([Events.of(1, key="later", time=DEFAULT_START + 0.27 * HOUR)])
        assert timed.forecasts == posts
        return timed.seconds

    compare("100,000 refits due at once", refits_s(100_000), "10,000", refits_s(10_000))


def _resident_mb_by_day(seed: int) -> list[float]:
    timed, by_day = TimedEngine(), {}
    for batch in firehose(seed=seed, hours=7 * 24, posts_per_hour=2000, series=20):
        timed.feed([batch])
        by_day[(batch.time[0] - DEFAULT_START) // (24 * HOUR)] = psutil.Process().memory_info().rss
    return [by_day[day] / 1e6 for day in range(7)]


def week(inputs: Inputs) -> None:
    with multiprocessing.get_context("spawn").Pool(1, tune_process) as fresh:
        by_day = fresh.apply(_resident_mb_by_day, [inputs.seed])
    print("A week of 2,000 posts an hour, MB at each day's end:", *map(round, by_day))
    print(f"  day 7 is {by_day[6] / by_day[3]:.2f} times day 4")


def api(inputs: Inputs) -> None:
    ages_s = np.sort(HOUR * np.random.default_rng(inputs.seed).random(50) ** 3)
    calls = {
        "fit_sehp": lambda: fit_sehp(ages_s, HOUR),
        "forecast_post": lambda: forecast_post(DEFAULT_START + ages_s, DEFAULT_START),
    }
    for name, call in calls.items():
        call()
        started = time.process_time()
        for _ in range(100):
            call()
        print(f"{name} on 50 forwards: {10 * (time.process_time() - started):.3g} ms")


def start(inputs: Inputs) -> None:
    small = inputs.folder / "small.csv"
    rows = (f"a,{DEFAULT_START + 10 * n**2:.0f},{DEFAULT_START:.0f}" for n in range(1, 21))
    small.write_text("\n".join(["post_id,time,posted_at", *rows, ""]))
    compare("--help", command_s("--help"), "`import click`", python_s("-c", "import click"))
    numba_s = python_s("-c", "import numba")
    compare("forecast of 20 rows", command_s("forecast", small), "`import numba`", numba_s)
    cold_s = command_s("forecast", small, rounds=1, NUMBA_CACHE_DIR=str(inputs.folder / "kernels"))
    print(f"The same on a first run, which compiles: {cold_s:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (files, scaling, giant, burst, week, api, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="CSV files of forwards")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    tune_process()
    print(f"Seed {options.seed}")
    TimedEngine().feed(firehose(hours=60, posts_per_hour=10, series=1))
    TimedEngine().feed(forwards(0, 1, 20_000, hours=47))
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](Inputs(options.seed, Path(folder), options.files))


if __name__ == "__main__":
    main()
