"""What a series says by itself, before any learned correction: its rhythm and its HIP fit."""

from typing import NamedTuple

import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models import hip_conditional
from stream_hawkes.models.volume_features import HIP_BINS_NEEDED, describe, filled, levels
from stream_hawkes.models.volume_history import VolumeHistory, block_bins
from stream_hawkes.models.volume_rhythm import log_blocks, rhythm

_NOTHING = np.empty(0)
_FIT_MEMORY_BINS = 30.0
# A bin is closed, like a shop at night, if its rhythm is below this share of the mean.
_CLOSED = 0.1
_BUSY, _FEWEST_WHEN_BUSY = 0.5, 10.0  # a share of the mean count, and a count
# A series whose level has moved this much gets half of the learned correction.
_HALF_TRUST_MOVEMENT = 0.03


class Basis(NamedTuple):
    """Paths cover the bins ahead and leave the rhythm out."""

    features: np.ndarray
    trust: float  # in corrections: 0 for a constant series, and near 1 for most real ones
    rhythm: np.ndarray
    level: float
    stimulus_level: float
    hip_path: np.ndarray  # with the stimulus staying at its level
    anchor: np.ndarray  # what is corrected: up to half way from that path to the level
    # What the plan adds by departing from the stimulus's level. Empty with no usable plan.
    added_by_hip: np.ndarray
    added_in_proportion: np.ndarray  # at the recent counts per unit of stimulus
    eta: float
    mu: float
    branching: float


def basis_of(history: VolumeHistory) -> Basis:
    bin_s, earlier, counts, stimulus, planned = history
    block, known, horizon = block_bins(bin_s), len(counts), len(planned)
    logs = log_blocks(earlier, counts, block)
    factors = rhythm(logs, bin_s, block, len(earlier), known + horizon)
    used, closed = _open_bins(counts, factors)
    past, ahead = factors[:known], factors[known:]
    plain, stimulus = (counts / past)[used], filled((stimulus / past)[used], 0.9)

    level, stimulus_level, _ = last = levels(plain, stimulus, max(7, 2 * block))
    memory_bins = _FIT_MEMORY_BINS * block**0.5
    eta, mu, branching, _ = fit = hip_conditional.fit(plain, stimulus, memory_bins)
    drive = np.full(max(horizon, HIP_BINS_NEEDED), eta + mu * stimulus_level)
    path = hip_conditional.run_on(plain, drive, branching)
    features, movement = describe(plain, stimulus, logs, path, fit, last, bin_s, block)
    trust, path = movement / (movement + _HALF_TRUST_MOVEMENT), path[:horizon]
    anchor = path * (1 - trust / 2) + level * trust / 2

    by_hip = in_proportion = _NOTHING
    if stimulus_level and (planned >= 0).any():
        heeded = (planned >= 0) & ~closed[known:]
        extra = np.where(heeded, planned / ahead - stimulus_level, 0.0)
        by_hip = hip_conditional.run_on(_NOTHING, mu * extra, branching)
        # Counts that have never moved give no sign of following the stimulus.
        per_unit = trust * level / stimulus_level
        in_proportion = hip_conditional.run_on(_NOTHING, extra * (per_unit / 2), 0.5)
    return Basis(
        features, trust, ahead, level, stimulus_level,
        path, anchor, by_hip, in_proportion, eta, mu, branching,
    )  # fmt: skip


@kernel
def _open_bins(counts: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which counts to use, and which bins are closed. Missing and closed ones say nothing.

    A closed bin that is busy after all gets the mean factor, as does the rest of its night.
    """
    seen = factor_sum = count_sum = 0.0
    for t in range(len(counts)):
        if counts[t] >= 0:
            seen, factor_sum, count_sum = seen + 1, factor_sum + factors[t], count_sum + counts[t]
    mean_factor, busy = factor_sum / seen, max(_BUSY * count_sum / seen, _FEWEST_WHEN_BUSY)
    used, closed = np.empty(len(counts), np.bool_), np.empty(len(factors), np.bool_)
    woken = False
    for t in range(len(factors)):
        closed[t] = factors[t] < _CLOSED * mean_factor
        if not closed[t] or (t < len(counts) and counts[t] >= 0):
            woken = closed[t] and counts[t] > busy
        if woken:
            closed[t], factors[t] = False, mean_factor
        if t < len(counts):
            used[t] = counts[t] >= 0 and not closed[t]
    return used, closed
