"""What series cost in the engine: a new bin, a refit, and the bytes that a commit writes.

python benchmarks/series_volumes.py [--series 1000]
"""

import argparse
import time

import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import SeriesEngine
from stream_hawkes.engine.state import Changes, State
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.settings import Settings

START = 1_700_000_100.0
TIMED_BINS = 120


def rows(series: int, first: int, end: int, bin_s: float) -> Events:
    bins = np.repeat(np.arange(first, end), series)
    rate = 20 * (1.5 + np.sin(bins * bin_s * 2 * np.pi / 86400))
    return Events.of(
        len(bins),
        kind=VOLUME,
        key=[f"series-{number}" for number in range(series)] * (end - first),
        time=START + bins * bin_s,
        count=np.random.default_rng(first).poisson(rate),
        bin_s=bin_s,
    )


def size_of(changes: Changes) -> int:
    return sum(len(value) for table in changes.values() for value in table.values)


def measure(series: int, bin_s: float, age_bins: int) -> str:
    state = State()
    engine = SeriesEngine(Settings(), state, "volumes", Rules())
    for first in range(0, age_bins, 500):
        engine.process(rows(series, first, min(first + 500, age_bins), bin_s), Outputs())
    stored = size_of(state.take_changes())
    costs: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    for index in range(age_bins, age_bins + TIMED_BINS):
        batch, out = rows(series, index, index + 1, bin_s), Outputs()
        started = time.process_time()
        engine.process(batch, out)
        changes = state.take_changes()
        seconds = time.process_time() - started
        costs[len(out.forecasts) > series / 2].append((seconds * 1e6, size_of(changes)))
    parts = [
        "{} {:.0f} µs and {:,.0f} B".format(name, *np.median(costs[refits], axis=0) / series)
        for refits, name in ((False, "a bin"), (True, "a bin with a refit"))
        if costs[refits]
    ]
    age_days = age_bins * bin_s / 86400
    return f"{bin_s:g} s bins, {age_days:g} days: {'; '.join(parts)}; {stored / series:,.0f} B kept"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=40)
    series = parser.parse_args().series
    for bin_s, days in ((300, 1), (300, 40), (300, 80), (60, 5), (3600, 40), (86400, 90)):
        print(measure(series, bin_s, days * 86400 // bin_s), flush=True)


if __name__ == "__main__":
    main()
