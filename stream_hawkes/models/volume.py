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
_WIDEST = 2.0  # 55 times a large count. Only histories unlike any in training ask for more.
_LEVEL, _KEPT, _HIP_GAIN, _GAIN, _BELOW, _ABOVE, _TOTAL_BELOW, _TOTAL_ABOVE, _NARROWING = range(
    HEADS
)
_LESSON_OF_HEAD = (0, 0, 0, 0, 1, 1, 2, 2)
_NO_STIMULUS = np.empty(0)


class Prediction(NamedTuple):
    bounds: np.ndarray  # rows: low, count, high; a column for each bin ahead
    total_low: float
    total_high: float
    stimulus: np.ndarray  # planned or forecast; empty if the series has never had any
    planned_bins: int
    hip: tuple[float, ...]  # in the order of messages.volumes.HipParameters


def blank_lessons() -> np.ndarray:
    """Logs of factors, by band of leads: on the level, a bin's interval and the total's."""
    return np.zeros((3, BANDS))


def predict(history: VolumeHistory, lessons: np.ndarray, networks: Networks) -> Prediction:
    basis = basis_of(history)
    heads = heads_of(basis.features, basis.trust, *networks.for_bins(history.bin_s))
    paths = basis.anchor, basis.hip_path, basis.added_by_hip, basis.added_in_proportion
    bounds, total_low, total_high, planned_bins = _assemble(
        heads,
        lessons,
        learned_leads(history.bin_s),
        basis.rhythm,
        basis.level,
        history.planned,
        *paths,
    )
    stimulus = _NO_STIMULUS
    if planned_bins:
        unplanned = basis.stimulus_level * basis.rhythm
        stimulus = np.where(history.planned >= 0, history.planned, unplanned)
    elif basis.stimulus_level:
        # The correction foresees a rise or fall of both, so the stimulus follows the counts.
        stimulus = bounds[1] * (basis.stimulus_level / basis.level)
    hip = hip_conditional.parameters(basis.mu, basis.eta, basis.branching)
    return Prediction(bounds, total_low, total_high, stimulus, planned_bins, hip)


@kernel
def _shifted(count: float, width: float) -> float:
    """The count that lies `width` from this one on the stabilised scale."""
    scaled = (count + 0.5) / POISSON_BELOW
    grown = (np.sqrt(scaled) + np.sqrt(1 + scaled)) * np.exp(min(width, _WIDEST))
    return max(POISSON_BELOW * (max(grown - 1 / grown, 0.0) / 2) ** 2 - 0.5, 0.0)


@kernel
def _assemble(
    heads: np.ndarray,
    lessons: np.ndarray,
    leads: int,
    rhythm: np.ndarray,
    level: float,
    planned: np.ndarray,
    anchor: np.ndarray,
    hip_path: np.ndarray,
    added_by_hip: np.ndarray,
    added_in_proportion: np.ndarray,
) -> tuple[np.ndarray, float, float, int]:
    """Apply the heads to each bin, interpolating between the middles of their bands."""
    for band in range(BANDS):
        for head in range(len(_LESSON_OF_HEAD)):
            heads[head, band] *= np.exp(lessons[_LESSON_OF_HEAD[head], band])
    bounds, at = np.empty((3, len(anchor))), np.empty(HEADS)
    band, total, planned_bins = 0, 0.0, 0
    for t in range(len(anchor)):
        lead = min(t, leads - 1)
        while band + 2 < BANDS and EDGES[band + 2] < leads and lead >= _middle(band + 1):
            band += 1
        onward = min((lead - _middle(band)) / (_middle(band + 1) - _middle(band)), 1.0)
        for head in range(HEADS):
            at[head] = heads[head, band] + onward * (heads[head, band + 1] - heads[head, band])

        count, narrowing = anchor[t] * at[_LEVEL], 1.0
        has_plan = len(added_by_hip) > 0 and planned[t] >= 0
        if has_plan:
            count = anchor[t] * at[_KEPT] + hip_path[t] * at[_HIP_GAIN] + level * at[_GAIN]
            narrowing = at[_NARROWING]
        if len(added_by_hip):
            count += added_by_hip[t] * at[_HIP_GAIN] + added_in_proportion[t] * at[_GAIN]
        count = max(count, 0.0) * rhythm[t]
        bounds[0, t] = min(_shifted(count, -at[_BELOW] * narrowing), count)
        bounds[1, t] = count
        bounds[2, t] = max(_shifted(count, at[_ABOVE] * narrowing), count)
        total, planned_bins = total + count, planned_bins + has_plan

    band = _band_of(min(len(anchor), leads) - 1)
    narrowing = 1 + (heads[_NARROWING, band] - 1) * planned_bins / len(anchor)
    total_low = _shifted(total, -heads[_TOTAL_BELOW, band] * narrowing)
    return bounds, total_low, _shifted(total, heads[_TOTAL_ABOVE, band] * narrowing), planned_bins


@kernel
def _band_of(lead: int) -> int:
    band = 0
    while band + 1 < BANDS and EDGES[band + 1] <= lead:
        band += 1
    return band


@kernel
def _middle(band: int) -> float:
    return (EDGES[band] + EDGES[band + 1] - 1) / 2


@kernel
def learn(
    lessons: np.ndarray, bounds: np.ndarray, total_low: float, total_high: float, actual: np.ndarray
) -> None:
    """Nudge the level towards what happened, and the widths towards 80% coverage.

    A NaN total, from a missing bin or in the bounds, teaches nothing.
    """
    for band in range(BANDS):
        seen = missed = said = happened = 0.0
        for t in range(EDGES[band], min(EDGES[band + 1], len(actual))):
            if actual[t] >= 0:
                seen, said, happened = seen + 1, said + bounds[1, t], happened + actual[t]
                missed += not bounds[0, t] <= actual[t] <= bounds[2, t]
        if seen:
            error = min(max(np.log((happened + 3) / (said + 3)), -0.2), 0.2)
            lessons[0, band] += _LEVEL_RATE * error - _LEVEL_FADING * lessons[0, band]
            lessons[1, band] = _widened(lessons[1, band], missed / seen)
    total = 0.0
    for count in actual:
        total += count
    if total + total_low >= 0:
        band = _band_of(len(actual) - 1)
        lessons[2, band] = _widened(lessons[2, band], 1.0 - (total_low <= total <= total_high))


@kernel
def _widened(log_width: float, missed: float) -> float:
    return min(max(log_width + _WIDTH_RATE * (missed - (1 - COVERAGE)), -1.5), 1.5)
