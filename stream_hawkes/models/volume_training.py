"""Fit the correction network to past forecasts and what followed them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stream_hawkes.models import volume_network as network
from stream_hawkes.models.volume_basis import basis_of
from stream_hawkes.models.volume_features import BANDS, EDGES, FEATURES
from stream_hawkes.models.volume_history import VolumeHistory

_HIDDEN = 40
_BATCH = 256
_JITTER = 0.05  # noise on the features, against overfitting
_WEIGHT_DECAY = 0.05
# Errors in log totals beyond this count less and less, as they do in a median.
_ERROR_SCALE = 0.4


class Examples(NamedTuple):
    """A row for each past forecast. Other than the first three, a column for each band of leads."""

    features: np.ndarray
    trust: np.ndarray
    has_plan: np.ndarray
    known: np.ndarray  # whether the band's outcome is known
    anchor: np.ndarray
    by_hip: np.ndarray
    in_proportion: np.ndarray
    actual: np.ndarray
    sampled_share: np.ndarray  # one random bin's share of the band's forecast
    sampled_actual: np.ndarray


def examples_of(
    cases: Iterable[tuple[VolumeHistory, np.ndarray]], random: np.random.Generator
) -> Examples:
    """Each case is a history, with the true future stimulus as its plan, and the future counts."""
    rows = []
    for history, future in cases:
        basis = basis_of(history)
        anchor = basis.anchor * basis.rhythm + 1e-12
        has_plan = len(basis.added_by_hip) > 0
        paths = np.zeros((5, len(future)))
        paths[0], paths[1], paths[4] = 1, anchor, future
        if has_plan:
            paths[2] = np.maximum(basis.hip_path + basis.added_by_hip, 0) * basis.rhythm
            paths[3] = (basis.level + basis.added_in_proportion) * basis.rhythm
        starts = EDGES[:-1][EDGES[:-1] < len(future)]
        bands = np.zeros((7, BANDS))
        bands[:5, : len(starts)] = np.add.reduceat(paths, starts, axis=1)
        bins, anchors = bands[:2, : len(starts)]
        sampled = starts + (random.random(len(starts)) * bins).astype(int)
        # Dithering makes a quantile of whole numbers well defined.
        dithered = future[sampled] + random.uniform(-0.5, 0.5, len(starts))
        bands[5:, : len(starts)] = anchor[sampled] / anchors, dithered
        bands[0] = bands[0] > 0
        rows.append((basis.features, [basis.trust], [has_plan], *bands))
    return Examples(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def train(examples: Examples, seed: int = 0, epochs: int = 30) -> network.Network:
    """AdamW with a falling rate, from a start at which the network corrects nothing."""
    random = np.random.default_rng(seed)
    layers = [
        (random.normal(0, gain / np.sqrt(inputs), (inputs + 1, outputs))).astype(np.float32)
        for inputs, outputs, gain in (
            (FEATURES, _HIDDEN, 0.7),
            (_HIDDEN, _HIDDEN, 1.0),
            (_HIDDEN, network.HEADS * BANDS, 0.0),
        )
    ]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    steps = epochs * (len(examples.features) // _BATCH)
    for step, batch in enumerate(_batches(examples, epochs, random)):
        rate = 4e-3 * min((step + 1) / 200, 1 - step / steps)
        for layer, mean, square, slope in zip(
            layers, means, squares, _backpropagate(layers, batch), strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += max(0.005, 1 / (step + 1)) * (slope**2 - square)
            layer -= rate * (mean / (np.sqrt(square) + 1e-4) + _WEIGHT_DECAY * layer)
    return network.Network(*(layer.astype(np.float64).round(4) for layer in layers))


def _batches(examples: Examples, epochs: int, random: np.random.Generator) -> Iterator[Examples]:
    for _ in range(epochs):
        order = random.permutation(len(examples.features))
        for rows in order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH):
            batch = Examples(*(column[rows] for column in examples))
            batch.features[:] += _JITTER * random.standard_normal(batch.features.shape, np.float32)
            yield batch


def _backpropagate(layers: list[np.ndarray], batch: Examples) -> list[np.ndarray]:
    inputs = [batch.features]
    for layer in layers[:-1]:
        inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
    outputs = inputs[-1] @ layers[-1][:-1] + layers[-1][-1]
    heads = outputs.reshape(-1, network.HEADS, BANDS).transpose(1, 0, 2)
    slope = loss_slopes(heads, batch).transpose(1, 0, 2).reshape(outputs.shape) / len(outputs)
    slopes = []
    for layer, below in zip(layers[::-1], inputs[::-1], strict=True):
        slopes.append(np.vstack([below.T @ slope, slope.sum(axis=0)]))
        slope = slope @ layer[:-1].T * (below > 0)
    return slopes[::-1]


def loss_slopes(heads: np.ndarray, batch: Examples) -> np.ndarray:
    """∂loss/∂heads. Each example is scored both without its plan and with it."""
    powers = np.clip(heads, -network.HEAD_LIMIT, network.HEAD_LIMIT)
    powers[: network.RATE_HEADS] *= batch.trust
    factors = np.exp(powers) * network.NEUTRAL_HEADS[:, None, None].astype(np.float32)
    (level, kept, hip_gain, gain), widths, narrowing = factors[:4], factors[4:8], factors[8]
    unplanned = batch.anchor * level
    parts = batch.anchor * kept, batch.by_hip * hip_gain, batch.in_proportion * gain
    planned = parts[0] + parts[1] + parts[2]
    planned_known = batch.known * batch.has_plan

    slopes = np.zeros_like(heads)
    slopes[0] = _total_slope(unplanned, batch.actual, batch.known) * unplanned
    slopes[1:4] = _total_slope(planned, batch.actual, planned_known) * np.array(parts)
    slopes[: network.RATE_HEADS] *= batch.trust
    slopes[4:8] = _width_slopes(widths, unplanned, batch) * batch.known
    # A plan narrows all four half-widths by one factor.
    slopes[8] = _width_slopes(widths * narrowing, planned, batch).mean(axis=0) * planned_known
    # A head at its limit is pushed no further.
    return slopes * ((np.abs(heads) < network.HEAD_LIMIT) | (slopes * heads > 0))


def _total_slope(forecast: np.ndarray, actual: np.ndarray, known: np.ndarray) -> np.ndarray:
    """∂/∂forecast of a robust loss on the log of each band's total and of the running total."""

    def slope(said: np.ndarray, happened: np.ndarray) -> np.ndarray:
        # The offset makes it a squared error where counts are small, so sparse bins add up.
        error = np.log((said + 3) / (happened + 3))
        noise = 0.001 + 2 / (said + 3)
        pull = error / np.sqrt(error**2 + noise) / (1 + np.abs(error) / _ERROR_SCALE)
        return known * pull / (said + 3)

    running = slope(forecast.cumsum(axis=1), actual.cumsum(axis=1))
    return 0.3 * slope(forecast, actual) + running[:, ::-1].cumsum(axis=1)[:, ::-1]


def _width_slopes(widths: np.ndarray, forecast: np.ndarray, batch: Examples) -> np.ndarray:
    """Widen a side by 0.9 when the outcome is beyond it and narrow it by 0.1 when not."""
    stable = network.stabilised
    in_bin = stable(batch.sampled_actual) - stable(forecast * batch.sampled_share)
    in_total = stable(batch.actual.cumsum(axis=1)) - stable(forecast.cumsum(axis=1))
    return np.float32(0.1) - (np.array([-in_bin, in_bin, -in_total, in_total]) > widths)
