"""How often `fit_sehp` finds the best likelihood, how fast, and what binning a history costs.

python benchmarks/fit_sehp.py FILE...     forwards with post_id, time and posted_at
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import hawkes
import numba
import numpy as np

from stream_hawkes import Settings, fit_sehp
from stream_hawkes.events import FORWARD
from stream_hawkes.formats.files import read_files
from stream_hawkes.models import history
from stream_hawkes.models.sehp import fit_cascade

END_H = 6.0


def read_posts(path: str) -> list[np.ndarray]:
    ages = defaultdict(list)
    for decoded in read_files([path], Settings(), time.time()):
        forwards = decoded.events[decoded.events.kind == FORWARD]
        for post_id, age in zip(forwards.key, forwards.time - forwards.posted_at, strict=True):
            ages[post_id].append(max(age, 0) / 3600)
    return [np.sort(post) for post in ages.values()]


@numba.njit(error_model="numpy")
def best_log_likelihood(times: np.ndarray) -> float:
    """Shares no code with the fit: 400 values of β, and bisection on the share owed to v."""
    best, forwards = -np.inf, len(times)
    for beta in np.exp(np.linspace(np.log(0.01), np.log(300), 400)):
        # rate(t_i) = e^(-β t_i) (v + α e^(earlier_i))
        earlier, running = np.empty(forwards), -np.inf
        for i in range(forwards):
            earlier[i] = earlier[i - 1] if i and times[i] == times[i - 1] else running
            running = np.logaddexp(running, beta * times[i])
        scale = np.maximum(earlier, 0)
        post = np.exp(-scale) * beta / -np.expm1(-beta * END_H)
        others = np.exp(earlier - scale) * beta / -np.expm1(-beta * (END_H - times)).sum()
        low, high = 0.0, 1.0
        for _ in range(25):
            share = (low + high) / 2
            rising = ((post - others) / (share * post + (1 - share) * others)).sum() > 0
            low, high = (share, high) if rising else (low, share)
        rates = forwards * (share * post + (1 - share) * others)
        best = max(best, (np.log(rates) + scale - beta * times).sum() - forwards)
    return best


def fits_per_cpu_second(fit: Callable[[np.ndarray, float], object], posts: list) -> float:
    started, done = time.process_time(), 0
    while time.process_time() - started < 1:
        for times in posts:
            with suppress(RuntimeError):  # hawkes-rs gives up on some posts
                fit(times, END_H)
        done += len(posts)
    return done / (time.process_time() - started)


def binning_errors(posts: list[np.ndarray]) -> list[float]:
    """The largest relative gap between binned and exact forecasts, at each default refit."""
    errors = []
    for times in (post for post in posts if len(post) > history.CAPACITY):
        block, forwards = np.zeros(history.CAPACITY, np.uint32), 0
        for end_h in np.array(Settings().checkpoints_s) / 3600:
            for age in times[forwards : np.searchsorted(times, end_h, "right")]:
                history.record(block, forwards, round(age * history.TICKS_PER_H))
                forwards += 1
            if forwards > history.CAPACITY:
                cascade = history.read(block, forwards, round(end_h * history.TICKS_PER_H))
                binned, exact = fit_cascade(cascade, end_h), fit_sehp(times[:forwards], end_h)
                ages = np.arange(int(end_h) + 1, 49)
                errors.append(np.abs(binned.forecast(ages) / exact.forecast(ages) - 1).max())
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    for path in parser.parse_args().files:
        whole = read_posts(path)
        posts = [early for times in whole if len(early := times[times <= END_H]) >= 10]
        gaps = np.array([best_log_likelihood(t) - fit_sehp(t, END_H).log_likelihood for t in posts])
        ours = fits_per_cpu_second(fit_sehp, posts)
        theirs = fits_per_cpu_second(hawkes.univariate.fit, posts)
        print(f"{path}: {len(posts):,} posts, {np.mean([*map(len, posts)]):.0f} forwards by 6 h")
        print(f"  within 0.01 of the best: {np.mean(gaps <= 0.01):.2%}, worst {gaps.max():.3f}")
        print(f"  fits per CPU-second: {ours:,.0f}, hawkes-rs {theirs:,.0f}: {ours / theirs:.0f}x")
        if errors := binning_errors(whole):
            print(f"  {len(errors)} binned refits: at most {max(errors):.2%} from the exact fit")


if __name__ == "__main__":
    main()
