"""The regression behind the adaptive model, and how one finished post moves it.

With features x, N forwards seen and a knot at u:

    to come    g = N · u · span · e^(w·x)                  w minimises |N + g - actual| / actual
    spread     σ² = e^(2 v·x) + counting noise of g        v makes the mean |r| equal 1
    residual   r = log((actual - N + ½)/(g + ½)) / σ       its quantiles give every probability

Learning is a stochastic Newton step that all knots share one information matrix for. Each
quantile steps up when a residual exceeds it and down when not, so that it keeps its level
whatever the residuals' distribution is or becomes.
"""

import math

import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models.adaptive_features import COUNT, FEATURES, HIGH, KNOTS, LOW

# The ages that have coefficients of their own. Between them, coefficients are interpolated.
AGES_H = np.array([1 / 60, 4 / 60, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 36])
LEVELS = np.array([0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99])
SPREAD = len(KNOTS)  # the row of weights after the knots' rows

_FEATURES, _KNOTS, _LEVELS = len(FEATURES), len(KNOTS), len(LEVELS)
_LOG_AGES = np.log(AGES_H)
_LOG_ODDS = np.log(LEVELS / (1 - LEVELS))
_COVERAGE = 0.8
# For posts unlike any seen, a line in logs would run away.
_LARGEST_LOG_GROWTH = 6.0
_SMALLEST_SPREAD, _LARGEST_SPREAD = 0.3, 1.2

# What the starting coefficients are worth, in the units of the information matrix.
_PRIOR_INFORMATION = 4.0
_QUANTILE_PRIOR_POSTS = 15.0
_STEP = 1.2
_SMOOTHING = 0.2


# Sums may be reordered, so that they can use SIMD.
_fast = kernel(fastmath={"reassoc", "contract"})


@_fast
def predict(
    weights: np.ndarray,
    quantiles: np.ndarray,
    features: np.ndarray,
    age_h: float,
    span: float,
    observed: int,
    include: float,
    to_come: np.ndarray,
    final: np.ndarray,
) -> None:
    """Fill `to_come` with the COUNT, LOW and HIGH forwards to come by each knot, and `final`
    with the quantiles of log(forwards to come by 48 h + ½).

    The interval is central, unless it must slide to hold `include` forwards to come by 48 h.
    """
    log_age = math.log(min(max(age_h, AGES_H[0]), AGES_H[-1]))
    older = 1
    while older < len(AGES_H) - 1 and _LOG_AGES[older] < log_age:
        older += 1
    younger = older - 1
    mix = (log_age - _LOG_AGES[younger]) / (_LOG_AGES[older] - _LOG_AGES[younger])

    scores = np.empty(_KNOTS + 1)
    for row in range(_KNOTS + 1):
        scores[row] = (1 - mix) * _dot(weights[younger, row], features)
        scores[row] += mix * _dot(weights[older, row], features)
    spread = _spread(scores[SPREAD])
    logs = np.empty((_KNOTS, _LEVELS))
    for knot in range(_KNOTS):
        growth = _growth(scores[knot], knot, span, observed)
        to_come[COUNT, knot] = growth
        centre, sigma = math.log(growth + 0.5), _sigma(spread, growth)
        below = -math.inf
        for level in range(_LEVELS):
            residual = (1 - mix) * quantiles[younger, knot, level]
            residual += mix * quantiles[older, knot, level]
            logs[knot, level] = below = max(centre + sigma * residual, below + 1e-4)
    for level in range(_LEVELS):
        final[level] = logs[-1, level]

    left_below = (1 - _COVERAGE) / 2
    if not math.isnan(include):
        level_of_included = 1 - chance_above(final, math.log(include + 0.5))
        left_below = max(min(left_below, level_of_included), level_of_included - _COVERAGE)
    low_odds, high_odds = _log_odds(left_below), _log_odds(left_below + _COVERAGE)
    count, low, high = 0.0, 0.0, 0.0
    for knot in range(_KNOTS):
        count = max(count, to_come[COUNT, knot])
        low = max(low, math.exp(_line_through(_LOG_ODDS, logs[knot], low_odds)) - 0.5)
        high = max(high, math.exp(_line_through(_LOG_ODDS, logs[knot], high_odds)) - 0.5)
        to_come[COUNT, knot] = count
        to_come[LOW, knot] = min(low, count)
        to_come[HIGH, knot] = max(high, count)


@kernel(lean=True)
def chance_above(final: np.ndarray, log_to_come: float) -> float:
    """The distribution is logistic between its quantiles and beyond them."""
    return 1 / (1 + math.exp(min(_line_through(final, _LOG_ODDS, log_to_come), 50.0)))


@_fast
def learn(
    weights: np.ndarray,
    quantiles: np.ndarray,
    information: np.ndarray,
    features: np.ndarray,
    span: float,
    observed: float,
    actual: np.ndarray,
    kept: float,
    remembered_posts: float,
) -> None:
    """Teach one age's coefficients a post's `actual` counts at the knots that have elapsed.

    Later knots are taken to be as wrong as the last of those.
    """
    spread = _spread(_dot(weights[SPREAD], features))
    slopes = np.zeros(_KNOTS + 1)
    future_share, slope, residual, excess = 0.0, 0.0, 0.0, 0.0
    for knot in range(_KNOTS):
        growth = _growth(_dot(weights[knot], features), knot, span, observed)
        count = observed + growth
        future_share += growth / count / _KNOTS
        if knot < len(actual):
            # The slope of the relative error, with its kink rounded off.
            error = count / actual[knot] - 1
            rounding = (_SMOOTHING * growth + 0.5) / count
            slope = error / math.sqrt(error**2 + rounding**2) * min(1 + error, 2.5)
            sigma = _sigma(spread, growth)
            residual = math.log((actual[knot] - observed + 0.5) / (growth + 0.5)) / sigma
            excess = (min(abs(residual), 4.0) - 1) * (spread / sigma) ** 2

        slopes[knot] = _STEP * slope
        slopes[SPREAD] -= _STEP * excess / _KNOTS
        for level in range(_LEVELS):
            p = LEVELS[level]
            # A logistic density at level p is p(1 - p)/scale, and Newton divides by it.
            step = 0.8 / (p * (1 - p) + 0.01) / (remembered_posts + _QUANTILE_PRIOR_POSTS)
            quantiles[knot, level] += step * (p - (residual <= quantiles[knot, level]))

    # Pushing on past a limit would only bend the spread of other posts.
    if spread == (_SMALLEST_SPREAD if slopes[SPREAD] > 0 else _LARGEST_SPREAD):
        slopes[SPREAD] = 0.0

    # A post that is nearly over has little error to save, whatever its coefficients.
    importance = math.sqrt(future_share)
    for i in range(_FEATURES):
        for j in range(i + 1):
            at = i * (i + 1) // 2 + j
            information[at] = kept * information[at] + importance * features[i] * features[j]
    direction = _solve(information, features)
    for row in range(_KNOTS + 1):
        for j in range(_FEATURES):
            weights[row, j] -= importance * slopes[row] * direction[j]


@_fast
def _solve(information: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(information + prior)⁻¹ features, by Cholesky. `information` is a packed lower triangle."""
    lower, solution = np.empty((_FEATURES, _FEATURES)), np.empty(_FEATURES)
    inverse_diagonal = np.empty(_FEATURES)
    for i in range(_FEATURES):
        forward = features[i]
        for j in range(i + 1):
            rest = information[i * (i + 1) // 2 + j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = rest * inverse_diagonal[j]
                forward -= lower[i, j] * solution[j]
            else:
                inverse_diagonal[i] = 1 / math.sqrt(max(rest, 0.0) + _PRIOR_INFORMATION)
        solution[i] = forward * inverse_diagonal[i]
    for i in range(_FEATURES - 1, -1, -1):
        solution[i] *= inverse_diagonal[i]
        for j in range(i):
            solution[j] -= lower[i, j] * solution[i]
    return solution


@kernel(inner=True)
def _growth(score: float, knot: int, span: float, observed: float) -> float:
    return observed * KNOTS[knot] * span * math.exp(min(max(score, -20.0), _LARGEST_LOG_GROWTH))


@kernel(inner=True)
def _spread(score: float) -> float:
    return min(max(math.exp(score), _SMALLEST_SPREAD), _LARGEST_SPREAD)


@kernel(inner=True)
def _sigma(spread: float, growth: float) -> float:
    return math.sqrt(spread**2 + 0.6 * growth / (growth + 0.5) ** 2)


@kernel(inner=True)
def _log_odds(level: float) -> float:
    level = min(max(level, 0.002), 0.998)
    return math.log(level / (1 - level))


@kernel(inline="always")
def _line_through(xs: np.ndarray, ys: np.ndarray, x: float) -> float:
    """Interpolate, and go straight on beyond the ends."""
    i = 1
    while i < _LEVELS - 1 and xs[i] < x:
        i += 1
    return ys[i - 1] + (x - xs[i - 1]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1])


@kernel(inline="always")
def _dot(weights: np.ndarray, features: np.ndarray) -> float:
    total = 0.0
    for j in range(_FEATURES):
        total += weights[j] * features[j]
    return total
