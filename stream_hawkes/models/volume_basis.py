"""What a series says by itself, before any learned correction: its rhythm and its HIP fit."""

from typing import NamedTuple

import numpy as np

from stream_hawkes.models import hip_conditional
from stream_hawkes.models.volume_features import (
    HIP_BINS_NEEDED,
    describe,
    levels,
    without_rhythm,
)
from stream_hawkes.models.volume_history import VolumeHistory, block_bins
from stream_hawkes.models.volume_rhythm import log_blocks, rhythm

_NO_COUNTS = np.empty(0)
_FIT_MEMORY_BINS = 30.0
_STEADY_ROUGHNESS = 0.003


class Basis(NamedTuple):
    """Paths cover the bins ahead and leave the rhythm out."""

    features: np.ndarray
    rhythm: np.ndarray
    path: np.ndarray  # HIP with the stimulus at its last level, pulled towards the last count level
    hip_response: np.ndarray  # what HIP says that the plan alone brings
    proportional: np.ndarray  # the plan times the recent counts per unit of stimulus
    level: float
    stimulus_level: float
    trust: float  # in corrections: 0 for a constant series, about 1 for any real one
    eta: float
    mu: float
    branching: float


def basis_of(history: VolumeHistory) -> Basis:
    bin_s, earlier, counts, stimulus, planned = history
    block, known, horizon = block_bins(bin_s), len(counts), len(planned)
    logs = log_blocks(earlier, counts, block)
    factors = rhythm(logs, bin_s, block, len(earlier), known + horizon)
    seen = counts >= 0
    start = int(seen.argmax())
    past, ahead = factors[start:known], factors[known:]
    plain = without_rhythm(counts[start:], past, 0.7)
    stimulus = without_rhythm(stimulus[start:], past, 0.9)

    level, stimulus_level, _ = last = levels(plain, stimulus, max(7, 2 * block))
    eta, mu, branching, _ = fit = hip_conditional.fit(
        plain, seen[start:], stimulus, _FIT_MEMORY_BINS * block**0.5
    )
    drive = np.full(max(horizon, HIP_BINS_NEEDED), eta + mu * stimulus_level)
    path = hip_conditional.run_on(plain, drive, branching)
    features, roughness = describe(plain, stimulus, logs, path, fit, last, bin_s, block)

    trust = roughness / (roughness + _STEADY_ROUGHNESS)
    path = path[:horizon] * (1 - trust / 2) + level * trust / 2

    response = proportional = _NO_COUNTS
    if stimulus_level and (planned >= 0).any():
        plan = np.fmax(planned, 0.0) / ahead
        response = hip_conditional.run_on(_NO_COUNTS, mu * plan, branching)
        proportional = hip_conditional.run_on(_NO_COUNTS, plan * (level / stimulus_level / 2), 0.5)
    return Basis(
        features, ahead, path, response, proportional,
        level, stimulus_level, trust, eta, mu, branching,
    )  # fmt: skip
