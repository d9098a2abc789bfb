"""Simulated series of many kinds, so that the correction is not fitted to one platform alone."""

from typing import NamedTuple

import numpy as np

from stream_hawkes.models.hip_search import excite
from stream_hawkes.models.volume_history import DAY_S, HOUR_S

_PLAIN_HIP_SHARE = 0.1


class Simulated(NamedTuple):
    counts: np.ndarray
    stimulus: np.ndarray  # NaN throughout if the series has none


def simulate_series(random: np.random.Generator, bin_s: float, bins: int) -> Simulated:
    """A level that drifts, trends or fades, with rhythm, bursts, noise and perhaps a stimulus."""
    if random.random() < _PLAIN_HIP_SHARE:
        return _plain_hip(random, bins)
    hours = np.arange(bins) * bin_s / HOUR_S
    calm = _between(random, 0.1, 1.6) if random.random() < 0.8 else 0.0
    level = _between(random, 0.1, 300 if bin_s < HOUR_S else 1e5)
    drift = sum(
        _wander(random, bins, memory) * calm * random.uniform(0, 0.4)
        for memory in (_between(random, 1, 6), *(h * HOUR_S / bin_s for h in (2, 20, 150, 2000)))
    )
    rate = level * np.exp(drift + _trend(random, bins, bin_s))
    rate *= 1 + _bursts(random, bins, bin_s) * (calm > 0 and random.random() < 0.75)

    stimulus = np.full(bins, np.nan)
    role = random.choice(["none", "cause", "symptom", "unrelated"], p=[0.5, 0.33, 0.07, 0.1])
    if role == "symptom":
        stimulus = random.poisson(rate / rate.mean() * _between(random, 0.3, 100)).astype(float)
    elif role != "none":
        stimulus = _campaigns(random, bins)
    if role == "cause":
        rate += _response(random, stimulus) * level * _between(random, 0.3, 30)

    rate *= np.exp(_rhythm(random, hours, bin_s))
    dispersion = _between(random, 0.003, 0.15) * calm + 1e-9
    rate *= random.gamma(1 / dispersion, dispersion, bins)
    return Simulated(random.poisson(np.minimum(rate, 1e12)).astype(float), stimulus)


def _plain_hip(random: np.random.Generator, bins: int) -> Simulated:
    """A series that is all HIP, which should be left nearly uncorrected."""
    stimulus = _campaigns(random, bins)
    rate = (_response(random, stimulus) + _between(random, 0.01, 2)) * _between(random, 10, 1e4)
    return Simulated(random.poisson(rate).astype(float), stimulus)


def _between(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _filtered(values: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = 1 << (len(values) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(values, size) * np.fft.rfft(response, size))[: len(values)]


def _wander(random: np.random.Generator, bins: int, memory_bins: float) -> np.ndarray:
    """Mean-reverting noise of unit variance. What is faster than a bin averages out."""
    keep = np.exp(-1 / memory_bins)
    shocks = random.standard_t(5, bins) * np.sqrt(0.6 * (1 - keep**2))
    return _filtered(shocks, keep ** np.arange(bins)) * min(1.0, np.sqrt(2 * memory_bins))


def _trend(random: np.random.Generator, bins: int, bin_s: float) -> np.ndarray:
    kind, steps = random.random(), np.arange(bins)
    if kind < 0.12:
        return random.normal(0, 1.2) * (steps / bins - 0.5)
    if kind < 0.2:
        return random.normal(0, 1.0) * (steps > random.integers(bins))
    if kind < 0.3:
        age = steps / _between(random, 1, max(4, 4 * HOUR_S / bin_s))
        return np.log(_between(random, 0.1, 1) + 100 * (1 + age) ** -random.uniform(0.7, 2))
    return np.zeros(bins)


def _bursts(random: np.random.Generator, bins: int, bin_s: float) -> np.ndarray:
    """Heavy-tailed jumps that fade as a power law, quickly or slowly, and a few that hold."""
    total = np.zeros(bins)
    for lasting_bins in (_between(random, 0.5, 2), _between(random, 1, 4 + 3 * HOUR_S / bin_s)):
        happens = random.random(bins) < _between(random, 0.001, 0.03) / lasting_bins
        sizes = np.minimum(happens * random.pareto(1.3, bins), 200)
        total += _filtered(sizes, (1 + np.arange(bins) / lasting_bins) ** -random.uniform(1.5, 3))
    lasting_bins = _between(random, 2, 6 + 4 * HOUR_S / bin_s)
    for start in random.integers(bins, size=random.poisson(bins / lasting_bins / 150)):
        surge = total[start:][: 2 + int(random.exponential(lasting_bins))]
        surge += _between(random, 1, 200) * np.linspace(1, random.uniform(0.2, 1), len(surge))
    return np.maximum(total, 0)


def _campaigns(random: np.random.Generator, bins: int) -> np.ndarray:
    steady = np.exp(_wander(random, bins, _between(random, 0.5, 20)) * random.uniform(0, 1.2))
    pushes = (random.random(bins) < _between(random, 0.02, 0.3)) * random.lognormal(1.5, 1, bins)
    rate = (steady, pushes, steady + pushes)[random.integers(3)] * _between(random, 2, 200)
    return random.poisson(rate).astype(float)


def _response(random: np.random.Generator, stimulus: np.ndarray) -> np.ndarray:
    """HIP's response to the stimulus, with a mean of about 1."""
    steps = min(len(stimulus), 400)
    memory = np.append(0, (np.arange(1, steps) + random.uniform(0, 3)) ** -random.uniform(1.3, 4))
    impulse, response = np.eye(1, steps)[0], np.empty(steps)
    excite(memory / memory.sum() * random.uniform(0, 0.9), impulse, response)
    return np.maximum(_filtered(stimulus / (stimulus.mean() + 1e-9), response / response.sum()), 0)


def _rhythm(random: np.random.Generator, hours: np.ndarray, bin_s: float) -> np.ndarray:
    if random.random() < 0.25:
        return np.zeros(len(hours))
    hours = hours + random.uniform(0, 168)
    if random.random() < 0.08:
        closed_day = hours % 168 >= random.choice([120, 144, 168])
        closed_hour = (hours % 24 >= random.uniform(8, 18)) & (bin_s <= HOUR_S)
        return (closed_day | closed_hour) * -random.uniform(2, 12)
    weekend = (hours % 168 >= 120) * random.normal(-0.2, 0.3)
    turns = 2 * np.pi * hours / 24
    daily = np.sin(turns) + random.uniform(0, 0.4) * np.sin(2 * turns + random.uniform(0, 7))
    return weekend + daily * random.uniform(0.1, 0.9) * np.sinc(bin_s / DAY_S)
