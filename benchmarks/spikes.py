"""Spike alerts: the NAB score, false alerts on simulated series, and cost.

python benchmarks/spikes.py MENTIONS.csv WINDOWS.csv

MENTIONS has series_id, time and count per 5 minutes; WINDOWS has series_id, start and end.
"""

import argparse
import itertools
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules, SpikeRules
from stream_hawkes.engine.spike_alerts import new_watch, observe
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags import TagCounter
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.packed import Packed
from stream_hawkes.runtime import replay
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings

DAY = 86400
UNSCORED_BINS = 750
RHYTHMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sine": lambda days: 1 + 0.8 * np.sin(2 * np.pi * days),
    "20-fold": lambda days: np.exp(1.5 * np.sin(2 * np.pi * days)),
    "lunchtime": lambda days: 1 + 4 * np.exp(-(((days % 1 - 0.52) * 48) ** 2)),
    "weekends": lambda days: (1 + 0.6 * np.sin(2 * np.pi * days)) * np.where(days % 7 < 5, 1, 0.6),
}


def sigmoid(y: float) -> float:
    return 2 / (1 + math.exp(5 * y)) - 1


def nab_points(alerts: list[int], windows: list[list[int]]) -> tuple[float, int, int]:
    """One series' sum in NAB's standard profile, its windows found, and its alerts outside any."""
    found: dict[int, float] = {}
    outside = []
    for at in sorted(at for at in alerts if at >= UNSCORED_BINS):
        start, end = max((window for window in windows if window[0] <= at), default=(0, 0))
        if at <= end:
            found.setdefault(start, sigmoid(-(end - at + 1) / (end - start + 1)) / sigmoid(-1))
        else:
            past = (at - end) / (end - start) if end else math.inf
            outside.append(0.11 * (sigmoid(past) if past <= 3 else -1))
    return sum(found.values()) + sum(outside) - len(windows) + len(found), len(found), len(outside)


def nab_score(alerts: list[Alert], mentions: pd.DataFrame, windows: pd.DataFrame) -> str:
    sums = np.zeros(3)
    for series_id, rows in mentions.groupby("series_id"):
        times = np.sort(rows["time"].to_numpy())
        own = [alert.time for alert in alerts if alert.series_id == series_id]
        marked = windows[windows["series_id"] == series_id][["start", "end"]].to_numpy()
        sums += nab_points(times.searchsorted(own).tolist(), times.searchsorted(marked).tolist())
    points, found, outside = sums
    score = 100 * (points + len(windows)) / (2 * len(windows))
    return f"{score:.1f} ({found:.0f} of {len(windows)} windows, {outside:.0f} outside)"


def report_nab(mentions_path: Path, windows_path: Path, thresholds: list[float]) -> None:
    mentions, windows = pd.read_csv(mentions_path), pd.read_csv(windows_path)
    settings = Settings(bin=300.0)
    for threshold in thresholds:
        engine = LocalEngine(settings, rules=Rules(spike=SpikeRules(threshold=threshold)))
        steps = replay.run([mentions_path], settings, engine)
        alerts = [alert for out in steps for alert in out.alerts]
        starts = [alert for alert in alerts if alert.status == "started"]
        print(f"NAB, threshold {threshold:g}, starts: {nab_score(starts, mentions, windows)}")
        print(f"NAB, threshold {threshold:g}, every line: {nab_score(alerts, mentions, windows)}")


def report_false_alerts(repeats: int) -> None:
    """Negative binomial counts, from the series' first bin, which falls at any time of the week."""
    random = np.random.default_rng(2015)
    kinds = list(itertools.product(RHYTHMS.values(), (0.3, 5, 50, 5000), (1, 5, 100)))
    for bin_s in (60, 300, 3600, DAY):
        fortnights = 10 if bin_s == DAY else 1
        episodes = np.zeros((len(kinds), repeats))
        for kind, repeat in np.ndindex(episodes.shape):
            rhythm, level, shape = kinds[kind]
            first = random.integers(7 * DAY // bin_s)
            starts = (first + np.arange(fortnights * 14 * DAY // bin_s)) * float(bin_s)
            counts = random.poisson(random.gamma(shape, level * rhythm(starts / DAY) / shape))
            out = Outputs()
            observe(new_watch(bin_s), "s", starts, counts, starts * np.nan, Rules(), out)
            episodes[kind, repeat] = sum(a.status == "started" for a in out.alerts) / fortnights
        print(
            f"False episodes in two weeks, {bin_s} s bins: mean {episodes.mean():.2f}, "
            f"worst kind {episodes.mean(1).max():.2f}, "
            f"series with more than one {(episodes > 1).mean():.1%}"
        )


def report_costs() -> None:
    random = np.random.default_rng(0)
    bins = 50_000
    starts, counts = np.arange(bins) * 300.0, random.poisson(20, bins).astype(float)
    observe(new_watch(300), "s", starts, counts, counts, Rules(), Outputs())  # loads the kernel
    for step in (1, bins):
        watch, rules, out, began = new_watch(300), Rules(), Outputs(), time.process_time()
        for at in range(0, bins, step):
            some = counts[at : at + step]
            observe(watch, "s", starts[at : at + step], some, some, rules, out)
        print(
            f"Detector, {step} at a time: {1e6 * (time.process_time() - began) / bins:.2f} µs a bin"
        )

    rows, batch, posts = 1_000_000, 5000, 100_000
    post_tags = np.fromiter(
        (tuple({f"t{n}" for n in pair}) for pair in random.zipf(1.3, (posts, 2))), object, posts
    )
    chosen = random.zipf(1.2, rows) % posts
    post_ids, tags = np.array([f"{n:019}" for n in range(posts)], object)[chosen], post_tags[chosen]
    times = np.linspace(0, 3600, rows)
    state = State()
    counter, began = TagCounter(0, 1, Settings(), state), time.process_time()
    for at in range(0, rows, batch):
        part, out = slice(at, at + batch), Outputs()
        counter.add(times[part], times[part], Packed.of_texts(post_ids[part]), tags[part], out)
        counter.advance(times[part][-1], out)
        state.take_changes()
    print(f"Tag counting and commits: {1e6 * (time.process_time() - began) / rows:.2f} µs a row")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mentions", type=Path)
    parser.add_argument("windows", type=Path)
    parser.add_argument("--thresholds", type=float, nargs="+", default=[1.0])
    parser.add_argument("--repeats", type=int, default=25, help="simulated series of each kind")
    arguments = parser.parse_args()
    report_nab(arguments.mentions, arguments.windows, arguments.thresholds)
    report_false_alerts(arguments.repeats)
    report_costs()
