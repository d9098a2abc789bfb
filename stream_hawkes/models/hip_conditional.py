"""HIP fed with the observed counts in place of its own output.

    x[t] ≈ η + μ s[t] + C Σ_τ x[t-τ] (τ + c)^-(1+θ)

With θ and c fixed this is linear, so a refit is three normal equations. Errors are relative, and
recent bins weigh most.
"""

import numpy as np

from stream_hawkes.jit import kernel

THETA, OFFSET = 1.0, 0.0
LAGS = 64
_FITTED_BINS = 256
_HIGHEST = (np.inf, np.inf, 0.97)  # η, μ and the branching factor

_SHAPE = (np.arange(LAGS, 0, -1) + OFFSET) ** -(1 + THETA)
_KERNEL_SUM = float(_SHAPE.sum())
_OLDEST_FIRST = _SHAPE / _KERNEL_SUM
_RECALLED_MASS = np.append(1.0, np.cumsum(_OLDEST_FIRST[::-1]))


def parameters(mu: float, eta: float, branching: float) -> tuple[float, ...]:
    """μ, η, C, θ, c, the branching factor, the endogenous response and the viral potential."""
    response = 1 / (1 - branching)
    return mu, eta, branching / _KERNEL_SUM, THETA, OFFSET, branching, response, mu * response


@kernel(fastmath={"reassoc", "contract"})
def _recalled(series: np.ndarray, t: int) -> float:
    """The kernel-weighted mean of the bins before `t`, with zeros before the first."""
    lags = min(t, LAGS)
    total, past, weight = 0.0, np.uint64(t - lags), np.uint64(LAGS - lags)
    for k in range(np.uint64(lags)):
        total += series[past + k] * _OLDEST_FIRST[weight + k]
    return total


@kernel
def fit(
    counts: np.ndarray, stimulus: np.ndarray, memory_bins: float
) -> tuple[float, float, float, float]:
    """Return η, μ, the branching factor and the typical relative error."""
    system, theta = np.empty((4, 4)), np.empty(3)
    for i in range(4):
        for j in range(4):
            system[i, j] = 0.0
    recency, fading, total = 1.0, np.exp(-1 / memory_bins), 1e-9
    for t in range(len(counts) - 1, max(len(counts) - _FITTED_BINS, 0), -1):
        # Early bins have less behind them. Without this, a constant would look like decay.
        recalled = _recalled(counts, t) / _RECALLED_MASS[min(t, LAGS)]
        row = 1.0, stimulus[t], recalled, counts[t]
        scale = (recalled + counts[t]) / 2
        weight = recency / (scale * scale + 10 * scale + 10)
        for i in range(4):
            for j in range(i + 1):
                system[i, j] += weight * row[i] * row[j]
        total += recency
        recency *= fading
    for i in range(3):
        for j in range(i + 1, 4):
            system[i, j] = system[j, i]

    # From half memory and half background, where a constant series stays.
    theta[0], theta[1], theta[2] = counts[-1] / 2, 0.0, 0.5
    for _ in range(25):
        _descend(system, theta)
    error = system[3, 3]
    for i in range(3):
        error -= 2 * theta[i] * system[i, 3]
        for j in range(3):
            error += theta[i] * theta[j] * system[i, j]
    return theta[0], theta[1], theta[2], np.sqrt(max(error, 0.0) / total)


@kernel
def _descend(system: np.ndarray, theta: np.ndarray) -> None:
    """One round of coordinate descent within the bounds.

    η is nearly collinear with the others, so each also takes a step that η makes up for.
    """
    for turn in range(5):
        i = turn if turn < 3 else turn - 2
        trade = system[0, i] / system[0, 0] if turn >= 3 else 0.0
        curvature, gain = system[i, i] - trade * system[0, i], system[i, 3] - trade * system[0, 3]
        if curvature > 1e-9 * system[i, i]:
            for j in range(3):
                gain -= (system[i, j] - trade * system[0, j]) * theta[j]
            step = min(gain / curvature, theta[0] / trade if trade else np.inf)
            step = min(max(step, -theta[i]), _HIGHEST[i] - theta[i])
            theta[0] = max(theta[0] - trade * step, 0.0)
            theta[i] += step


@kernel
def run_on(counts: np.ndarray, drive: np.ndarray, branching: float) -> np.ndarray:
    """Continue `counts` for as many bins as `drive`, which is η + μ s."""
    known = min(len(counts), LAGS)
    series = np.empty(known + len(drive))
    for t in range(known):
        series[t] = counts[len(counts) - known + t]
    for t in range(known, len(series)):
        mass = _RECALLED_MASS[min(t, LAGS)] if known else 1.0
        series[t] = drive[t - known] + branching * _recalled(series, t) / mass
    return series[known:]
