"""The default forecast of counts per bin.

    rhythm × correction × HIP on the observed counts

volume_basis.py gives the rhythm and HIP, and volume_network.py the correction that past forecasts
of many series taught. A series' own past forecasts then adjust its level and intervals: `learn`.
"""

from typing import NamedTuple

import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models import hip_conditional
from stream_hawkes.models.volume_basis import basis_of
from stream_hawkes.models.volume_features import BANDS, EDGES
from stream_hawkes.models.volume_history import VolumeHistory
from stream_hawkes.models.volume_network import (
    HEADS,
    POISSON_BELOW,
    Networks,
    heads_of,
    learned_leads,
)

MIN_OBSERVED_BINS = 4
COVERAGE = 0.8
_LEVEL_RATE, _LEVEL_FADING = 0.02, 0.02
_WIDTH_RATE = 0.15
_NO_STIMULUS = np.empty(0)


class Prediction(NamedTuple):
    bounds: np.ndarray  # rows: low, count, high; a column for each bin ahead
    total_low: float
    total_high: float
    stimulus: np.ndarray  # planned or forecast; empty if the series has never had any
    planned_bins: int
    hip: tuple[float, ...]  # in the order of messages.volumes.HipParameters


def blank_lessons() -> np.ndarray:
    """For each band of leads, the logs of factors on the level and on the interval's width."""
    return np.zeros((2, BANDS))


def predict(history: VolumeHistory, lessons: np.ndarray, networks: Networks) -> Prediction:
    basis = basis_of(history)
    heads = heads_of(basis.features, basis.trust, *networks.for_bins(history.bin_s))
    bounds, total_low, total_high, planned_bins = _assemble(
        heads,
        lessons,
        learned_leads(history.bin_s),
        basis.rhythm,
        basis.path,
        history.planned,
        basis.hip_response,
        basis.proportional,
    )
    stimulus = _NO_STIMULUS
    if basis.stimulus_level:
        # With no plan, the stimulus is expected to keep in step with the counts.
        in_step = bounds[1] * (basis.stimulus_level / basis.level)
        if planned_bins:
            in_step = np.where(
                history.planned >= 0, history.planned, basis.stimulus_level * basis.rhythm
            )
        stimulus = in_step
    endogenous = 1 / (1 - basis.branching)
    strength = basis.branching / hip_conditional.KERNEL_SUM
    kernel_shape = hip_conditional.THETA, hip_conditional.OFFSET
    responses = basis.branching, endogenous, basis.mu * endogenous
    hip = basis.mu, basis.eta, strength, *kernel_shape, *responses
    return Prediction(bounds, total_low, total_high, stimulus, planned_bins, hip)


@kernel
def _shifted(count: float, width: float) -> float:
    """The count that lies `width` from this one on the stabilised scale."""
    scaled = (count + 0.5) / POISSON_BELOW
    grown = (np.sqrt(scaled) + np.sqrt(1 + scaled)) * np.exp(width)
    return max(POISSON_BELOW * (max(grown - 1 / grown, 0.0) / 2) ** 2 - 0.5, 0.0)


@kernel
def _assemble(
    heads: np.ndarray,
    lessons: np.ndarray,
    leads: int,
    rhythm: np.ndarray,
    path: np.ndarray,
    planned: np.ndarray,
    hip_response: np.ndarray,
    proportional: np.ndarray,
) -> tuple[np.ndarray, float, float, int]:
    """Apply the heads to each bin, interpolating between the middles of their bands."""
    for band in range(BANDS):
        for head in range(6):
            heads[head, band] *= np.exp(lessons[0 if head < 4 else 1, band])
    bounds, at = np.empty((3, len(path))), np.empty(HEADS)
    band, total, planned_bins = 0, 0.0, 0
    for t in range(len(path)):
        lead = min(t, leads - 1)
        while band + 2 < BANDS and EDGES[band + 2] < leads and lead >= _middle(band + 1):
            band += 1
        onward = min((lead - _middle(band)) / (_middle(band + 1) - _middle(band)), 1.0)
        for head in range(HEADS):
            at[head] = heads[head, band] + onward * (heads[head, band + 1] - heads[head, band])

        has_plan = len(proportional) > 0 and planned[t] >= 0
        count = path[t] * (at[1] if has_plan else at[0])
        if len(proportional):
            count += hip_response[t] * at[2] + proportional[t] * at[3]
        count *= rhythm[t]
        narrowing = at[8] if has_plan else 1.0
        bounds[0, t] = _shifted(count, -at[4] * narrowing)
        bounds[1, t] = count
        bounds[2, t] = _shifted(count, at[5] * narrowing)
        total, planned_bins = total + count, planned_bins + has_plan

    band = 0
    while band + 1 < BANDS and EDGES[band + 1] < min(len(path), leads):
        band += 1
    narrowing = heads[8, band] ** (planned_bins / len(path))
    total_low = _shifted(total, -heads[6, band] * narrowing)
    return bounds, total_low, _shifted(total, heads[7, band] * narrowing), planned_bins


@kernel
def _middle(band: int) -> float:
    return (EDGES[band] + EDGES[band + 1] - 1) / 2


@kernel
def learn(lessons: np.ndarray, bounds: np.ndarray, actual: np.ndarray) -> None:
    """Nudge the level towards what happened, and the widths towards 80% coverage."""
    for band in range(BANDS):
        seen = missed = said = happened = 0.0
        for t in range(EDGES[band], min(EDGES[band + 1], len(actual))):
            if actual[t] >= 0:
                seen, said, happened = seen + 1, said + bounds[1, t], happened + actual[t]
                missed += not bounds[0, t] <= actual[t] <= bounds[2, t]
        if seen:
            error = min(max(np.log((happened + 3) / (said + 3)), -0.2), 0.2)
            lessons[0, band] += _LEVEL_RATE * error - _LEVEL_FADING * lessons[0, band]
            wider = lessons[1, band] + _WIDTH_RATE * (missed / seen - (1 - COVERAGE))
            lessons[1, band] = min(max(wider, -1.5), 1.5)
