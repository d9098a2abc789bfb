"""HIP's least-squares search.

With the memory kernel fixed, the series is linear in γ, η and μ, so those are solved exactly and
only three numbers are searched. They are chosen so that the loss has straight, finite valleys:

    mass = Σ kernel over the observed bins,    1/(1 + θ),    1/(1 + c)

A coarse grid finds the best mass for each of a few shapes, and Levenberg-Marquardt steps go on
from each of those.
"""

import numpy as np

from stream_hawkes.jit import kernel

# θ ≤ 59 and c ≤ 9,999 keep C finite. There the kernel is already an exponential.
_LOWEST = (0.0, 1 / 60, 1e-4)
_HIGHEST = (1e6, 1.0, 1.0)
_SEARCHED = 3
_MAX_STEPS = 100
_FAST = {"reassoc", "contract"}

_GRID_MASSES = (0.02, 0.15, 0.5, 0.8, 0.97, 1.15, 2.0, 6.0)
# (θ, c), from a memory of one bin to one that hardly fades.
_GRID_SHAPES = ((8, 0), (1, 0), (30, 15), (30, 50), (0, 0), (30, 200), (0, 30))
_GRID = np.array(
    [[(m, 1 / (1 + theta), 1 / (1 + c)) for m in _GRID_MASSES] for theta, c in _GRID_SHAPES]
)
_ROUGHLY, _CLOSELY = 1e-3, 1e-6
_HOPELESS = 0.3


def search(counts: np.ndarray, inputs: np.ndarray) -> tuple[float, float, float, np.ndarray]:
    """Return C, θ, c and the weight of each row of `inputs`. NaN counts are left out."""
    seen = np.isfinite(counts).astype(np.float64)
    point, weights = _search(np.where(seen, counts, 0.0), seen, inputs, _GRID)
    theta, c = 1 / point[1] - 1, 1 / point[2] - 1
    shape = ((np.arange(1, len(counts)) + c) / (1 + c)) ** -(1 + theta)
    return (
        float(point[0] / shape.sum() * (1 + c) ** (1 + theta)),
        float(theta),
        float(c),
        abs(weights),
    )


@kernel(fastmath=_FAST)
def excite(memory: np.ndarray, drive: np.ndarray, series: np.ndarray) -> None:
    """series[t] = drive[t] + Σ_{τ=1..t} memory[τ] series[t-τ]"""
    last = len(series) - 1
    backwards = np.empty(len(series))
    for t in range(len(series)):
        backwards[last - t] = memory[t]
    for t in range(len(series)):
        total, offset = drive[t], np.uint64(last - t)
        for past in range(np.uint64(t)):
            total += backwards[offset + past] * series[past]
        series[t] = total


@kernel(fastmath=_FAST)
def _convolve(sparse: np.ndarray, dense: np.ndarray, result: np.ndarray) -> None:
    for t in range(len(result)):
        result[t] = 0.0
    for t in range(len(result)):
        scale, offset = sparse[t], np.uint64(t)
        if scale != 0:
            for lag in range(np.uint64(len(result) - t)):
                result[offset + lag] += scale * dense[lag]


@kernel(fastmath=_FAST)
def _normal_equations(
    rows: np.ndarray, size: int, target: np.ndarray, seen: np.ndarray, system: np.ndarray
) -> None:
    """Fill `system` with the Gram matrix of the first `size` rows, and their moments last."""
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for t in range(len(seen)):
                total += rows[i, t] * rows[j, t] * seen[t]
            system[i, j] = system[j, i] = total
        total = 0.0
        for t in range(len(seen)):
            total += rows[i, t] * target[t] * seen[t]
        system[i, -1] = total


@kernel
def _solve(system: np.ndarray, size: int, free: np.ndarray, solution: np.ndarray) -> None:
    """Gauss-Jordan over the free unknowns. The others, and any that add nothing new, are 0."""
    work = np.empty((size, size))
    for i in range(size):
        solution[i] = system[i, -1]
        for j in range(size):
            work[i, j] = system[i, j]
    for i in range(size):
        if not (free[i] and work[i, i] > 1e-13 * system[i, i]):
            work[i, i] = np.inf
            continue
        for other in range(size):
            if other != i:
                ratio = work[other, i] / work[i, i]
                solution[other] -= ratio * solution[i]
                for j in range(i + 1, size):
                    work[other, j] -= ratio * work[i, j]
    for i in range(size):
        solution[i] /= work[i, i]


@kernel
def _solve_non_negative(system: np.ndarray, free: np.ndarray, weights: np.ndarray) -> None:
    """Free or pin the last unknown that is in the wrong set, until none is (Murty's method)."""
    size = len(weights)
    for _ in range(4 * size * size):
        _solve(system, size, free, weights)
        wrong = -1
        for i in range(size):
            gain = system[i, -1]
            for j in range(size):
                gain -= system[i, j] * weights[j]
            if weights[i] < 0 or (not free[i] and gain > 1e-11 * system[i, -1]):
                wrong = i
        if wrong < 0:
            return
        free[wrong] = not free[wrong]
    for i in range(size):
        weights[i] = max(weights[i], 0.0)


@kernel(fastmath=_FAST)
def _shape_at(point: np.ndarray, shape: np.ndarray) -> None:
    """Rows of `shape`: the kernel scaled to sum to 1, and the log of (τ + c)/(1 + c)."""
    total = shape[0, 0] = shape[1, 0] = 0.0
    for lag in range(1, shape.shape[1]):
        shape[1, lag] = np.log(1 + point[2] * (lag - 1))
        shape[0, lag] = np.exp(max(-shape[1, lag] / point[1], -100.0))
        total += shape[0, lag]
    for lag in range(shape.shape[1]):
        shape[0, lag] /= total


@kernel(fastmath=_FAST)
def _loss_at(mass: float, shape: np.ndarray, problem: tuple, scratch: tuple) -> float:
    """The least squared error at one kernel. Leaves the responses, weights and fit in `scratch`."""
    counts, seen, inputs = problem
    rows, system, free, weights, fitted, residual, spare = scratch
    for t in range(len(counts)):
        spare[t] = mass * shape[0, t]
    excite(spare, inputs[0], rows[0])
    earlier = 0.0  # η pushes from the second bin on, so its response is a running sum
    for t in range(len(counts)):
        rows[1, t] = earlier
        earlier += rows[0, t]
    for i in range(2, len(inputs)):
        _convolve(inputs[i], rows[0], rows[i])
    _normal_equations(rows, len(inputs), counts, seen, system)
    _solve_non_negative(system, free, weights)
    for t in range(len(counts)):
        fitted[t] = 0.0
    for i in range(len(inputs)):
        weight = weights[i]
        for t in range(len(counts)):
            fitted[t] += weight * rows[i, t]
    loss = 0.0
    for t in range(len(counts)):
        residual[t] = counts[t] - fitted[t]
        loss += seen[t] * residual[t] ** 2
    return loss if loss < np.inf else np.inf


@kernel(fastmath=_FAST)
def _slopes_at(point: np.ndarray, shape: np.ndarray, scratch: tuple) -> None:
    """Put ∂fitted/∂point after the responses: it is response * fitted * ∂kernel/∂point."""
    rows, _, _, weights, fitted, _, echo = scratch
    _convolve(fitted, rows[0], echo)
    slope = np.empty(len(echo))
    for which in range(_SEARCHED):
        mean = 0.0
        for lag in range(len(slope)):
            if which == 1:
                slope[lag] = shape[1, lag] / point[1] ** 2
            else:
                slope[lag] = -max(lag - 1, 0) / (1 + point[2] * max(lag - 1, 0)) / point[1]
            mean += shape[0, lag] * slope[lag]
        for lag in range(len(slope)):
            slope[lag] = shape[0, lag] * (point[0] * (slope[lag] - mean) if which else 1.0)
        _convolve(slope, echo, rows[len(weights) + which])


@kernel
def _descend(
    point: np.ndarray,
    tolerance: float,
    to_beat: float,
    shape: np.ndarray,
    problem: tuple,
    scratch: tuple,
) -> float:
    """Move `point` downhill until a step gains less than `tolerance` of the loss.

    Give up sooner if the gains are too small to reach `to_beat`.
    """
    rows, _, _, weights, _, residual, _ = scratch
    linear, size = len(weights), len(rows)
    system, free = np.empty((size, size + 1)), np.empty(size, np.bool_)
    step, trial, curvature = np.empty(size), np.empty(_SEARCHED), np.empty(_SEARCHED)
    _shape_at(point, shape)
    loss, damping, moved = _loss_at(point[0], shape, problem, scratch), 1e-3, True
    for _ in range(_MAX_STEPS):
        if moved:
            _slopes_at(point, shape, scratch)
            _normal_equations(rows, size, residual, problem[1], system)
            for i in range(linear):
                free[i] = weights[i] > 0
            for i in range(_SEARCHED):
                curvature[i] = system[linear + i, linear + i]
        for i in range(_SEARCHED):
            system[linear + i, linear + i] = curvature[i] * (1 + damping)
            free[linear + i] = not _blocked(point, i, system[linear + i, -1])
        for _ in range(_SEARCHED):
            _solve(system, size, free, step)
            for i in range(_SEARCHED):
                free[linear + i] &= not _blocked(point, i, step[linear + i])
        for i in range(_SEARCHED):
            trial[i] = min(max(point[i] + step[linear + i], _LOWEST[i], point[i] / 20), _HIGHEST[i])
        _shape_at(trial, shape)
        gain = loss - _loss_at(trial[0], shape, problem, scratch)
        moved = gain > 0
        if moved:
            loss -= gain
            for i in range(_SEARCHED):
                point[i] = trial[i]
        if not (abs(gain) > max(tolerance * loss, _HOPELESS * (loss - to_beat)) and damping < 1e6):
            break
        damping *= 0.2 if moved else 8.0
    return loss


@kernel
def _blocked(point: np.ndarray, i: int, direction: float) -> bool:
    return point[i] <= _LOWEST[i] if direction < 0 else point[i] >= _HIGHEST[i]


@kernel
def _search(
    counts: np.ndarray, seen: np.ndarray, inputs: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    bins, linear = len(counts), len(inputs)
    problem, shape, weights = (counts, seen, inputs), np.empty((2, bins)), np.empty(linear)
    rows, system = np.empty((linear + _SEARCHED, bins)), np.empty((linear, linear + 1))
    free = np.empty(linear, np.bool_)
    for i in range(linear):
        free[i] = True
    scratch = rows, system, free, weights, np.empty(bins), np.empty(bins), np.empty(bins)
    point, best, least = np.empty(_SEARCHED), np.empty(_SEARCHED), np.inf
    for starts in grid:
        _shape_at(starts[0], shape)
        lowest = np.inf
        for start in starts:
            loss = _loss_at(start[0], shape, problem, scratch)
            if loss < lowest:
                lowest = loss
                point[0], point[1], point[2] = start[0], start[1], start[2]
        loss = _descend(point, _ROUGHLY, least, shape, problem, scratch)
        if loss < least:
            least = loss
            best[0], best[1], best[2] = point[0], point[1], point[2]
    _descend(best, _CLOSELY, np.inf, shape, problem, scratch)
    _shape_at(best, shape)
    _loss_at(best[0], shape, problem, scratch)
    return best, weights
