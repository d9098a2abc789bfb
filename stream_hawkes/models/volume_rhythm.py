"""A series' daily and weekly rhythm, as a factor for each bin.

Each cycle is kept only as far as it predicts days, or weeks, that it was not measured on. So a
series with no rhythm gets factors of 1, and one spike does not come back every week.
"""

import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models.volume_history import DAY_S, WEEK_S

_MEMORY_S = 8 * WEEK_S
_CLIP_DEVIATIONS = 2.0
_OF_ONE = 0.9  # short of 1, so that no factor is 0


@kernel
def log_blocks(earlier: np.ndarray, counts: np.ndarray, block: int) -> np.ndarray:
    """log(1 + count) in each block, scaled up where some of its bins are missing."""
    logs = np.empty(len(earlier) + len(counts) // block)
    for j in range(len(earlier)):
        logs[j] = np.log(1 + earlier[j] * block)
    for j in range(len(counts) // block):
        total, seen = 0.0, 0.0
        for t in range(j * block, (j + 1) * block):
            if counts[t] >= 0:
                total, seen = total + counts[t], seen + 1
        logs[len(earlier) + j] = np.log(1 + total / seen * block)
    return logs


@kernel
def rhythm(logs: np.ndarray, bin_s: float, block: int, first_block: int, bins: int) -> np.ndarray:
    """The factors of `bins` bins from `first_block` on. Takes the rhythm out of `logs`."""
    by_block = np.empty(max(len(logs), first_block + bins // block + 2))
    for j in range(len(by_block)):
        by_block[j] = 0.0
    _remove_cycle(logs, block * bin_s, DAY_S, 0.3, by_block)
    _remove_cycle(logs, block * bin_s, WEEK_S, 2.0, by_block)
    total = seen = 0.0
    for value in logs:
        total, seen = (total + value, seen + 1) if value == value else (total, seen)
    typical = np.exp(max(total, 0.0) / max(seen, 1.0))
    for j in range(max(first_block - 1, 0), len(by_block)):
        # The effects are on 1 + count, which for small counts swings less than the count does.
        by_block[j] = (max(typical * np.exp(by_block[j]), 1.0) - _OF_ONE) / (typical - _OF_ONE)
    factors = np.empty(bins)
    for t in range(bins):
        place = max(first_block + (t + 0.5) / block - 0.5, 0.0)
        j = int(place)
        factors[t] = by_block[j] + (place - j) * (by_block[j + 1] - by_block[j])
    return factors


@kernel
def _remove_cycle(
    logs: np.ndarray, block_s: float, period_s: float, blur_h: float, effects: np.ndarray
) -> None:
    """Move the effect of each block's place in the cycle from `logs` to `effects`."""
    blocks, slots = len(logs), int(period_s / block_s + 0.5)
    if slots < 2 or blocks < 1.25 * slots:
        return
    slot = np.empty(len(effects), np.int64)
    for j in range(len(effects)):
        turns = j * block_s / period_s
        slot[j] = int((turns - int(turns)) * slots + 0.5) % slots
    deviation, weight = _deviations(logs, slots, np.exp(-block_s / _MEMORY_S))

    sums, weights = np.empty(slots), np.empty(slots)
    for k in range(slots):
        sums[k] = weights[k] = 0.0
    for j in range(blocks):
        sums[slot[j]] += weight[j] * deviation[j]
        weights[slot[j]] += weight[j]
    keep = np.exp(-block_s / 3600 / blur_h)
    sums, weights = _blur(sums, keep, True), _blur(weights, keep, True)
    own_sums, own_weights = np.empty(blocks), _blur(weight, keep, False)
    for j in range(blocks):
        own_sums[j] = weight[j] * deviation[j]
    own_sums = _blur(own_sums, keep, False)

    # Regress each deviation on what the other cycles say about its slot.
    agreement = spread = pairs = 0.0
    for j in range(blocks):
        others = weights[slot[j]] - own_weights[j]
        if others > 0.3 * own_weights[j] and weight[j] > 0:
            said = (sums[slot[j]] - own_sums[j]) / others
            agreement += weight[j] * said * deviation[j]
            spread += weight[j] * said * said
            pairs += 1
    if not agreement > 0:
        return
    # What is left of the slope after about one standard error of doubt.
    trust = min(agreement / spread, 1.0)
    trust = max(trust - (1 - trust) * np.sqrt(2 * (1 + keep) / (1 - keep) / pairs), 0.0)
    for k in range(slots):
        sums[k] = trust * sums[k] / (weights[k] + 1e-3)
    for j in range(len(effects)):
        effects[j] += sums[slot[j]]
    for j in range(blocks):
        logs[j] -= sums[slot[j]]


@kernel
def _deviations(logs: np.ndarray, slots: int, fading: float) -> tuple[np.ndarray, np.ndarray]:
    """Each block against the whole cycle around it, clipped, and a weight that favours the new."""
    blocks = len(logs)
    sums, seen = np.empty(blocks + 1), np.empty(blocks + 1)
    sums[0] = seen[0] = 0.0
    for j in range(blocks):
        known = logs[j] == logs[j]
        sums[j + 1], seen[j + 1] = sums[j] + (logs[j] if known else 0.0), seen[j] + known
    deviation, weight = np.empty(blocks), np.empty(blocks)
    recency, size, total = 1.0, 0.0, 0.0
    for j in range(blocks - 1, -1, -1):
        start = min(max(j - slots // 2, 0), blocks - slots)
        around = (sums[start + slots] - sums[start]) / (seen[start + slots] - seen[start])
        deviation[j], weight[j] = (logs[j] - around, recency) if logs[j] == logs[j] else (0.0, 0.0)
        size, total = size + weight[j] * abs(deviation[j]), total + weight[j]
        recency *= fading
    limit = _CLIP_DEVIATIONS * 1.25 * size / max(total, 1e-9)
    for j in range(blocks):
        deviation[j] = min(max(deviation[j], -limit), limit)
    return deviation, weight


@kernel
def _blur(values: np.ndarray, keep: float, circular: bool) -> np.ndarray:
    """Σ_k values[k] keep^|j - k|"""
    size, blurred = len(values), np.empty(len(values))
    before = after = 0.0
    for _ in range(2 if circular else 1):
        for j in range(size):
            blurred[j] = before = values[j] + keep * before
        for j in range(size - 1, -1, -1):
            blurred[j] += keep * after
            after = values[j] + keep * after
    return blurred
