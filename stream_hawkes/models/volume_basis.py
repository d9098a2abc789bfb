"""What a series says by itself, before any learned correction: its rhythm and its HIP fit."""

from typing import NamedTuple

import numpy as np

from stream_hawkes.models import hip_conditional
from stream_hawkes.models.volume_features import HIP_BINS_NEEDED, describe, filled, levels
from stream_hawkes.models.volume_history import VolumeHistory, block_bins
from stream_hawkes.models.volume_rhythm import log_blocks, rhythm

_NOTHING = np.empty(0)
_FIT_MEMORY_BINS = 30.0
# A bin is closed, like a shop at night, if its rhythm is below this share of the mean.
_CLOSED = 0.1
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
    past, ahead, seen = factors[:known], factors[known:], counts >= 0
    closed_below = _CLOSED * past[seen].mean()
    # Missing and closed bins say nothing of the level or the noise, so time skips them.
    used = seen & (past >= closed_below)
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
        heeded = (planned >= 0) & (ahead >= closed_below)
        extra = np.where(heeded, planned / ahead - stimulus_level, 0.0)
        by_hip = hip_conditional.run_on(_NOTHING, mu * extra, branching)
        # Counts that have never moved give no sign of following the stimulus.
        per_unit = trust * level / stimulus_level
        in_proportion = hip_conditional.run_on(_NOTHING, extra * (per_unit / 2), 0.5)
    return Basis(
        features, trust, ahead, level, stimulus_level,
        path, anchor, by_hip, in_proportion, eta, mu, branching,
    )  # fmt: skip
