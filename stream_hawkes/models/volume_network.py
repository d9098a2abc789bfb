"""The learned correction: a small network from a series' features to factors by band of leads.

Its heads, all positive, are in order:

    level                         multiplies the anchor in a bin with no planned stimulus
    kept, hip_gain, gain          in a planned bin: weigh the anchor, HIP run with the plan, and
                                  the plan at the recent counts per unit of stimulus
    below, above                  a bin's 80% interval, as half-widths on the `stabilised` scale
    total_below, total_above      the same for the total up to the band's end
    narrowing                     multiplies all four in a planned bin

The network never sees the plan. So the forecast is linear in it, and more never brings less.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models.volume_features import BANDS
from stream_hawkes.models.volume_history import HOUR_S, WEEK_S, bins_in

# What each head is when the network has learned nothing.
NEUTRAL_HEADS = np.array([1.0, 0.5, 0.25, 0.25, 0.2, 0.2, 0.2, 0.2, 1.0])
HEADS = len(NEUTRAL_HEADS)
RATE_HEADS = 4
HEAD_LIMIT = 8.0
# Noise is like Poisson's below this count, and proportional above it.
POISSON_BELOW = 10.0
SHIPPED_FILE = "volume_networks.json"


class Network(NamedTuple):
    """Each layer's last row is its bias."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray


class Networks(NamedTuple):
    narrow: Network
    wide: Network

    def for_bins(self, bin_s: float) -> Network:
        return self.wide if is_wide(bin_s) else self.narrow


def is_wide(bin_s: float) -> bool:
    return bin_s > 6 * HOUR_S


def learned_leads(bin_s: float) -> int:
    """How many bins ahead the correction is trained. Further on, its last value holds."""
    return min(max(64, bins_in(WEEK_S, bin_s)), 1440)


def encode(networks: Networks) -> bytes:
    named = {name: [layer.tolist() for layer in one] for name, one in networks._asdict().items()}
    return msgspec.json.encode(named) + b"\n"


@cache
def shipped() -> Networks:
    named = msgspec.json.decode((files(__package__) / SHIPPED_FILE).read_bytes())
    return Networks(**{name: Network(*map(np.array, layers)) for name, layers in named.items()})


def stabilised(counts: np.ndarray) -> np.ndarray:
    """A scale on which noise is about equally wide at any level: a root, then a logarithm."""
    return np.arcsinh(np.sqrt((counts + 0.5) / POISSON_BELOW))


@kernel(fastmath={"reassoc", "contract"})
def _layer(inputs: np.ndarray, weights: np.ndarray, floor: float) -> np.ndarray:
    outputs = np.empty(weights.shape[1])
    for j in range(len(outputs)):
        outputs[j] = weights[-1, j]
    for i in range(len(inputs)):
        value = inputs[i]
        if value != 0:
            for j in range(len(outputs)):
                outputs[j] += value * weights[i, j]
    for j in range(len(outputs)):
        outputs[j] = max(outputs[j], floor)
    return outputs


@kernel
def heads_of(
    features: np.ndarray, trust: float, first: np.ndarray, second: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """A row for each head and a column for each band. `trust` damps all but the widths."""
    outputs = _layer(_layer(_layer(features, first, 0.0), second, 0.0), last, -HEAD_LIMIT)
    heads = np.empty((HEADS, BANDS))
    for head in range(HEADS):
        for band in range(BANDS):
            power = min(outputs[head * BANDS + band], HEAD_LIMIT)
            power *= trust if head < RATE_HEADS else 1.0
            heads[head, band] = NEUTRAL_HEADS[head] * np.exp(power)
    return heads
