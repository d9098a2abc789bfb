"""How fast input becomes events, in CPU time: the best of several rounds.

python -m benchmarks.decode [FORWARDS.csv.gz]
"""

import csv
import gzip
import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from stream_hawkes.events import Events
from stream_hawkes.formats.decode import Decoded, Decoder
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.formats.files import read_files
from stream_hawkes.settings import Settings
from tests.formats import writers

BATCH = 2000
ROUNDS = 7
POSTS, MEAN_FORWARDS = 4000, 9
MESSAGES = 38_000


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def best_seconds(*works: Callable[[], object]) -> list[float]:
    """The works take turns, so that a busy machine slows them alike."""
    return np.min([[cpu_seconds(work) for work in works] for _ in range(ROUNDS)], axis=0).tolist()


def batch_calls(values: list[bytes], settings: Settings, batch: int) -> list[Callable[[], Decoded]]:
    decode = Decoder(settings).decode
    batches = [values[at : at + batch] for at in range(0, len(values), batch)]
    return [
        partial(decode, one, "topic", np.arange(len(one)), np.full(len(one), 4e9))
        for one in batches
    ]


def decoding(values: list[bytes], settings: Settings, batch: int = BATCH) -> Callable[[], object]:
    calls = batch_calls(values, settings, batch)
    return lambda: deque((call() for call in calls), 0)


def batch_seconds(values: list[bytes], settings: Settings) -> list[float]:
    return [cpu_seconds(call) for call in batch_calls(values, settings, BATCH)]


def mean_size(values: list[bytes]) -> float:
    return sum(map(len, values)) / len(values)


def native_cases(acts: list[writers.Act]) -> None:
    forwards = [act for act in acts if act.original]
    clean = writers.lines(writers.native, forwards)
    broken = [b'{"post_id":' if at % 100 == 0 else value for at, value in enumerate(clean)]
    written = writers.lines(
        lambda act: writers.native(act) | {"time": writers.rfc3339(act.time)}, forwards
    )
    mapped = Settings.load(field=["post_id=post_id"])
    cases = {
        f"forwards of {mean_size(clean):.0f} bytes": decoding(clean, Settings()),
        "in batches of ten": decoding(clean, Settings(), 10),
        "one in a hundred broken": decoding(broken, Settings()),
        "RFC 3339 times": decoding(written, Settings()),
        "through --field": decoding(clean, mapped),
    }
    print(f"{'Native JSON':28}{'µs each':>8}")
    for name, seconds in zip(cases, best_seconds(*cases.values()), strict=True):
        print(f"{name:28}{1e6 * seconds / len(clean):8.2f}")


def platform_cases() -> None:
    """Against the shortest native messages of the same acts, and native ones of the same rows.

    Each round has new posts and times, so that no decoder gains from the round before.
    The first batch counts at its best of all rounds, and so on.
    """
    stories = [
        writers.story(POSTS, MEAN_FORWARDS, seed, start=writers.START + seed * 200_000)[:MESSAGES]
        for seed in range(1, ROUNDS + 1)
    ]
    print(f"\n{'':33}rate against native messages that are")
    print("Platform          bytes  µs each  shortest (µs)  of the same rows (µs, bytes)")
    for name, (shape, write) in writers.SHAPES.items():
        if shape == "native":
            continue
        rounds = []
        settings = Settings(format=shape)
        for acts in stories:
            # Each is timed just after it is written, so none is colder in memory than another.
            short_s = batch_seconds(writers.lines(writers.native, acts), Settings())
            seconds = batch_seconds(values := writers.lines(write, acts), settings)
            chunks = [call().events for call in batch_calls(values, settings, BATCH)]
            same_rows = encode_native(Events.concat(chunks))
            rounds.append([seconds, short_s, batch_seconds(same_rows, Settings())])
        each, short_each, same_each = 1e6 * np.min(rounds, axis=0).sum(axis=1) / MESSAGES
        print(
            f"{name:17}{mean_size(values):6.0f}{each:9.2f}"
            f"{short_each / each:8.2f} ({short_each:.2f})"
            f"{same_each / each:18.2f} ({same_each:.2f}, {mean_size(same_rows):.0f})"
        )


def file_case(path: str) -> None:
    def dict_reader() -> None:
        with gzip.open(path, "rt", newline="") as file:
            deque(csv.DictReader(file), 0)

    ours, theirs = best_seconds(
        lambda: deque(read_files([path], Settings(), time.time()), 0), dict_reader
    )
    print(f"\nread_files, sorting included: {ours:.2f} s, {ours / theirs:.2f} of csv.DictReader's")


if __name__ == "__main__":
    native_cases(writers.story(POSTS, MEAN_FORWARDS))
    platform_cases()
    for argument in sys.argv[1:]:
        file_case(argument)
