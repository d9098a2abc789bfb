"""Describe a series by its recent levels, with the rhythm taken out, relative to its last level."""

import numpy as np

from stream_hawkes.jit import kernel

# Lags and leads are grouped into the bands between these edges, in bins.
EDGES = np.array([0, 1, 2, 4, 7, 14, 21, 30, 45, 64, 96, 144, 288, 576, 1440])
BANDS = len(EDGES) - 1
_STIMULUS_BANDS = 10
_BLOCK_SPANS = (24, 72, 168, 840)
_HIP_LEADS = (0, 3, 12, 29)
HIP_BINS_NEEDED = _HIP_LEADS[-1] + 1
FEATURES = 2 * BANDS + _STIMULUS_BANDS + len(_BLOCK_SPANS) + len(_HIP_LEADS) + 18
_LARGEST = 6.0
_SMALLEST_STIMULUS = 1e-100  # counts per unit of a smaller one would overflow


@kernel
def filled(values: np.ndarray, fading: float) -> np.ndarray:
    """With each NaN replaced by the running mean before it."""
    whole, level = np.empty(len(values)), 0.0
    for t in range(len(values) - 1, -1, -1):
        level = values[t] if values[t] >= 0 else level
    for t in range(len(values)):
        whole[t] = values[t] if values[t] >= 0 else level
        level += (1 - fading) * (whole[t] - level)
    return whole


@kernel
def recent_mean(values: np.ndarray, start: int, end: int, prior: float, unit: float) -> float:
    """The mean from `start` to `end` bins ago, pulled to `prior` by one `unit` of evidence."""
    total, end = unit, min(end, len(values))
    for lag in range(start, end):
        total += values[len(values) - 1 - lag]
    return total / (max(end - start, 0) + unit / prior)


@kernel
def levels(counts: np.ndarray, stimulus: np.ndarray, bins: int) -> tuple[float, float, float]:
    """The last level of the counts, that of the stimulus, and the stimulus's smallest step."""
    everything, step = len(counts), np.inf
    for value in stimulus:
        step = min(step, value) if value > _SMALLEST_STIMULUS else step
    level = recent_mean(counts, 0, bins, recent_mean(counts, 0, everything, np.inf, 1e-4), 0.5)
    if step == np.inf:
        return level, 0.0, 0.0
    usual = recent_mean(stimulus, 0, everything, np.inf, 0.0)
    usual *= level / recent_mean(counts, 0, everything, level, 1.0)
    return level, recent_mean(stimulus, 0, 3 * bins, usual, step), step


@kernel
def describe(
    counts: np.ndarray,
    stimulus: np.ndarray,
    log_blocks: np.ndarray,
    hip_path: np.ndarray,
    fit: tuple[float, float, float, float],
    last: tuple[float, float, float],
    bin_s: float,
    block: int,
) -> tuple[np.ndarray, float]:
    """Return the features, and how far its level has typically been from the last one."""
    (eta, mu, branching, error), (level, stimulus_level, step) = fit, last
    bins, features = len(counts), np.empty(FEATURES)
    mean = typical = stimulus_mean = movement = 0.0
    for band in range(BANDS):
        start, end = EDGES[band], min(EDGES[band + 1], bins)
        if start < end:
            mean = np.log(recent_mean(counts, start, end, level, 1.0) / level)
            # A mean of roots, which spikes move less.
            typical = 0.0
            for lag in range(start, end):
                typical += np.sqrt(np.sqrt((counts[bins - 1 - lag] + 1) / (level + 1)))
            typical = 4 * np.log(typical / (end - start))
            if step and band < _STIMULUS_BANDS:
                around = stimulus_level * np.exp(mean)
                stimulus_mean = np.log(recent_mean(stimulus, start, end, around, step) / around)
        features[2 * band], features[2 * band + 1] = typical, 2 * (mean - typical)
        movement += abs(typical) / BANDS
        if band < _STIMULUS_BANDS:
            features[2 * BANDS + band] = stimulus_mean
    at = 2 * BANDS + _STIMULUS_BANDS

    for span in _BLOCK_SPANS:
        total, seen = 0.0, 1e-9
        for j in range(max(len(log_blocks) - span, 0), len(log_blocks)):
            if log_blocks[j] == log_blocks[j]:
                total, seen = total + log_blocks[j] - np.log(1 + level * block), seen + 1
        features[at], at = total / seen, at + 1
    for lead in _HIP_LEADS:
        features[at], at = np.log((hip_path[lead] + 0.02 * level) / level), at + 1

    lowest, highest = np.inf, 0.0
    for t in range(max(bins - 14, 0), bins):
        lowest, highest = min(lowest, counts[t]), max(highest, counts[t])
    agreement, mismatch = _agreement(counts, stimulus) if step else (0.0, 0.0)
    others = (
        np.log(bin_s / 86400) / 3,
        np.log(bins / 60),
        np.log(min(level, 1e4) + 0.05) / 3 - 1,
        np.log((lowest + 1) / (level + 1)),
        np.log((highest + 1) / (level + 1)),
        np.log((counts[0] + 1) / (level + 1)) / 2,
        np.log(_roughness(counts, 64, 1) + 0.003) + 2.5,
        np.log(_roughness(counts, 14, 1) + 0.003) + 2.5,
        np.log(_roughness(counts, 256, 7) + 0.003) + 2.5,
        np.log(error + 0.003) + 2,
        2 * branching - 1,
        min(eta / level, 2.0),
        min(mu * stimulus_level / level, 2.0),
        1.0 if step else 0.0,
        np.log(min(stimulus_level / step, 100.0)) / 2 if step else 0.0,
        2 * agreement,
        mismatch,
        np.log(len(log_blocks) / 90 + 0.01) / 2,
    )
    for value in others:
        features[at], at = value, at + 1
    for i in range(FEATURES):
        features[i] = min(max(features[i], -_LARGEST), _LARGEST)
    return features, movement


@kernel
def _roughness(counts: np.ndarray, bins: int, lag: int) -> float:
    """The mean relative change over `lag` bins, in the last `bins`."""
    total, pairs = 0.02, 1.0
    for t in range(max(len(counts) - bins, lag), len(counts)):
        total += abs(counts[t] - counts[t - lag]) / (counts[t] + counts[t - lag] + 2)
        pairs += 1
    return total / pairs


@kernel
def _agreement(counts: np.ndarray, stimulus: np.ndarray) -> tuple[float, float]:
    """How the roots of count and stimulus correlate lately, and how far from proportional."""
    n = x = s = xx = ss = xs = 0.0
    for t in range(max(len(counts) - 45, 0), len(counts)):
        n, x, s = n + 1, x + np.sqrt(counts[t]), s + np.sqrt(stimulus[t])
        xx, ss, xs = xx + counts[t], ss + stimulus[t], xs + np.sqrt(counts[t] * stimulus[t])
    spread = (xx - x * x / n) * (ss - s * s / n)
    if not spread > 1e-9 * xx * ss:
        return 0.0, 0.0
    return (xs - x * s / n) / np.sqrt(spread), np.log(1.001 - xs / np.sqrt(xx * ss)) / 2 + 1
