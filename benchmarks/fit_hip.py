"""`fit_hip` on the first 90 days of videos: its error against pyhip's, its speed against SciPy's.

python benchmarks/fit_hip.py youtube.csv.gz youtube_pyhip.csv.gz

SciPy runs L-BFGS-B from 10 random starts on the same six parameters and squared error, twice:
with a compiled loss and SciPy's own finite differences, and with a compiled exact gradient too.
"""

import argparse
import time
from collections.abc import Callable

import numba
import numpy as np
import pyarrow.csv
from scipy.optimize import minimize

from stream_hawkes import Settings, fit_hip
from stream_hawkes.analysis.read_volumes import read_whole_series

DAYS, STARTS = 90, 10
# μ, θ, C, c, γ, η, with counts and stimulus scaled to a mean of 1.
BOUNDS = [(0, None), (0, 100), *[(0, None)] * 4]
HIGHEST_START = np.array([1, 5, 1, 5, 10, 1])


@numba.njit(fastmath={"reassoc"}, error_model="numpy")
def run(parameters: np.ndarray, stimulus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mu, theta, strength, c, gamma, eta = parameters
    shape, series = (np.arange(1, DAYS + 1) + c) ** -(1 + theta), mu * stimulus
    for t in range(DAYS):
        series[t] += (eta if t else gamma) + strength * recalled(shape, series, t)
    return series, shape


@numba.njit(fastmath={"reassoc"})
def recalled(shape: np.ndarray, series: np.ndarray, t: int) -> float:
    total = 0.0
    for lag in range(t):
        total += shape[lag] * series[t - 1 - lag]
    return total


@numba.njit
def loss(parameters: np.ndarray, counts: np.ndarray, stimulus: np.ndarray) -> float:
    return ((run(parameters, stimulus)[0] - counts) ** 2).sum()


@numba.njit
def loss_and_gradient(
    parameters: np.ndarray, counts: np.ndarray, stimulus: np.ndarray
) -> tuple[float, np.ndarray]:
    """The gradient by running the recursion backwards."""
    _, theta, strength, c, _, _ = parameters
    series, shape = run(parameters, stimulus)
    backwards = (2 * (series - counts))[::-1].copy()
    for t in range(DAYS):
        backwards[t] += strength * recalled(shape, backwards, t)
    pull, by_lag = backwards[::-1].copy(), np.zeros(DAYS)
    for lag in range(DAYS - 1):
        by_lag[lag] = shape[lag] * recalled(series, backwards, DAYS - 1 - lag)
    lags = np.arange(1, DAYS + 1) + c
    gradient = (
        (pull * stimulus).sum(),
        -strength * (by_lag * np.log(lags)).sum(),
        by_lag.sum(),
        -strength * (1 + theta) * (by_lag / lags).sum(),
        pull[0],
        pull[1:].sum(),
    )
    return ((series - counts) ** 2).sum(), np.array(gradient)


def scipy_error(counts: np.ndarray, stimulus: np.ndarray, exact_gradient: bool) -> float:
    scale = counts.mean() or 1.0
    data = counts / scale, stimulus / (stimulus.mean() or 1.0)
    objective = loss_and_gradient if exact_gradient else loss
    with np.errstate(all="ignore"):
        errors = [
            minimize(objective, start, data, "L-BFGS-B", exact_gradient or None, bounds=BOUNDS).fun
            for start in np.random.default_rng(0).random((STARTS, 6)) * HIGHEST_START
        ]
    return float(np.nanmin(errors)) * scale**2


def timed(fit: Callable[..., float], videos: list, *more: object) -> tuple[np.ndarray, float]:
    """Each video's squared error, and the CPU milliseconds a video."""
    fit(*videos[0], *more)
    started = time.process_time()
    errors = np.array([fit(*video, *more) for video in videos])
    return errors, (time.process_time() - started) * 1e3 / len(videos)


def our_error(counts: np.ndarray, stimulus: np.ndarray) -> float:
    return fit_hip(counts, stimulus).squared_error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos")
    parser.add_argument("pyhip", help="per video: id, squared error, forecast total")
    parser.add_argument("--sample", type=int, default=100, help="videos that SciPy fits")
    arguments = parser.parse_args()

    series, _ = read_whole_series([arguments.videos], Settings())
    videos = [(one.counts[:DAYS], one.stimulus[:DAYS]) for one in series]
    ids, errors, _ = pyarrow.csv.read_csv(arguments.pyhip).to_pydict().values()
    error_of = dict(zip(ids, errors, strict=True))
    ours, ms = timed(our_error, videos)
    ratios = ours / [error_of[one.series_id] for one in series]
    print(
        f"{len(videos):,} videos, {ms:.2f} ms each. Squared error at most 1% above pyhip's: "
        f"{np.mean(ratios <= 1.01):.2%}; over 1% below: {np.mean(ratios < 0.99):.1%}."
    )

    sample = videos[:: max(1, len(videos) // arguments.sample)]
    ours, ms = timed(our_error, sample)
    for name, exact in (("finite differences", False), ("exact gradient", True)):
        theirs, their_ms = timed(scipy_error, sample, exact)
        print(
            f"SciPy, {name}: {their_ms:.0f} ms against {ms:.2f}, {their_ms / ms:.0f}× ours. "
            f"Its error is over 1% above ours on {np.mean(theirs > 1.01 * ours):.0%} "
            f"of {len(sample)} videos, and over 1% below on {np.mean(ours > 1.01 * theirs):.0%}."
        )


if __name__ == "__main__":
    main()
