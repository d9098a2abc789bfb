"""From a cascade to the regression's numbers, and from its numbers back to hourly curves.

Everything here runs on the daily clock: τ(t) is the audience's time by age t, and τ(48 h) = 48.
The future of a post aged T is measured in log clock time,

    u(t) = log(τ(t)/τ(T)) / span,    span = log(48/τ(T)),

and the model predicts the forwards to come at a few fixed KNOTS of u. Time scales are fractions
of τ(T) too, so one set of coefficients changes only slowly with the age.
"""

import math

import numpy as np

from stream_hawkes.jit import kernel
from stream_hawkes.models.history import LIFETIME_H

KNOTS = np.array([0.05, 0.15, 0.3, 0.5, 0.75, 1.0])
FEATURES = (
    "constant",
    *(f"share of the last 1/{2**scale}" for scale in range(1, 7)),
    "share of the first 1/32",
    "share of the first 1/128",
    "pace so far",
    "pace so far by momentum",
    "pace to come",
    "momentum above usual",
    "few forwards",
    # These mean something only within one stream, so the shipped model leaves them at 0.
    "size",
    "size squared",
    "size by momentum",
    "audience",
)
COUNT, LOW, HIGH = range(3)

_YOUNGEST_H = 1 / 3600
_OLDEST_H = LIFETIME_H - 1 / 60
_SMALLEST_SIZE = 10.0
# With fewer forwards than this, much of a post's shape is counting noise.
_FEW = 50.0
_SMALLEST_SHARE = 0.05
_MOST_TO_COME = 1e15
# Truth is a whole number, so the interval rounds inwards. Small counts are skewed, so the guess
# with the least error rounds down more often than up.
_ROUNDING = (0.25, 0.999, 0.0)


@kernel(lean=True)
def describe(
    ages_h: np.ndarray,
    counts: np.ndarray,
    pace: np.ndarray,
    age_h: float,
    usual_log_size: float,
    audience: float,
    features: np.ndarray,
) -> float:
    """Fill `features` from the forwards aged at most `age_h`. Returns the span.

    `audience` is relative to the stream's. It and `usual_log_size` may be NaN.
    """
    bounded_h = min(max(age_h, _YOUNGEST_H), _OLDEST_H)
    now = _clock(pace, bounded_h)
    for j in range(len(features)):
        features[j] = 0.0
    observed, hour, at_hour = 0.0, 0, 0.0
    for i in range(len(ages_h)):
        if ages_h[i] > age_h:
            break
        while ages_h[i] > hour + 1:
            at_hour += pace[hour % 24]
            hour += 1
        position = (at_hour + (ages_h[i] - hour) * pace[hour % 24]) / now
        observed += counts[i]
        # Squaring e^(-βt) doubles β, so one exponential serves every time scale.
        decayed = math.exp(-2 * max(1 - position, 0.0))
        for scale in range(1, 7):
            features[scale] += counts[i] * decayed
            decayed *= decayed
        if position < 0.5:
            decayed = math.exp(-32 * position)
            features[7] += counts[i] * decayed
            features[8] += counts[i] * decayed**4

    features[0] = 1.0
    for scale in range(1, 7):
        features[scale] = _log_share(features[scale], observed, 2.0**scale) + 1
    features[7] = _log_share(features[7], observed, 32.0) - 1
    features[8] = _log_share(features[8], observed, 128.0) - 1
    momentum = features[3]
    features[9] = math.log(now / bounded_h)
    features[10] = features[9] * momentum
    features[11] = 2 * math.log((_clock(pace, bounded_h + 12) - now) / 12)
    features[12] = max(momentum, 0.0)
    features[13] = max(math.log(_FEW / max(observed, 5.0)), 0.0) / 1.5
    if not math.isnan(usual_log_size):
        size = min(max(math.log(max(observed, _SMALLEST_SIZE)) - usual_log_size, -3.0), 3.0)
        features[14], features[15], features[16] = size, size**2 / 3, size * momentum / 2
    if not math.isnan(audience):
        features[17] = min(max(audience, -2.0), 2.0)
    return math.log(LIFETIME_H / now)


@kernel(inner=True)
def _log_share(decayed_sum: float, observed: float, rate: float) -> float:
    """About 0 for forwards at a steady rate."""
    return math.log(decayed_sum / max(observed, 1.0) * rate + _SMALLEST_SHARE)


@kernel(inner=True)
def _clock(pace: np.ndarray, age_h: float) -> float:
    whole = int(age_h)
    elapsed = (age_h - whole) * pace[whole % 24]
    for hour in range(whole):
        elapsed += pace[hour % 24]
    return elapsed


@kernel(lean=True)
def count_at_knots(
    ages_h: np.ndarray,
    counts: np.ndarray,
    pace: np.ndarray,
    span: float,
    until_h: int,
    actual: np.ndarray,
) -> int:
    """Fill `actual` with the counts at the knots of a forecast with this span.

    Returns how many of the knots have elapsed by `until_h`.
    """
    total, i, hour, at_hour = 0.0, 0, 0, 0.0
    for knot in range(len(KNOTS)):
        wanted = LIFETIME_H * math.exp((KNOTS[knot] - 1) * span)
        while at_hour + pace[hour % 24] < wanted:
            at_hour += pace[hour % 24]
            hour += 1
        age_h = hour + (wanted - at_hour) / pace[hour % 24]
        if knot == len(KNOTS) - 1:
            age_h = LIFETIME_H
        if age_h > until_h:
            return knot
        while i < len(ages_h) and ages_h[i] <= age_h:
            total += counts[i]
            i += 1
        actual[knot] = total
    return len(KNOTS)


@kernel(lean=True)
def hourly_curves(
    pace: np.ndarray, to_come: np.ndarray, age_h: float, observed: int, curves: np.ndarray
) -> None:
    """For each row of `to_come`, fill that row of `curves` at the whole hours after `age_h`."""
    now = _clock(pace, min(max(age_h, _YOUNGEST_H), _OLDEST_H))
    span = math.log(LIFETIME_H / now)
    first = int(age_h)
    at_hour, knot = _clock(pace, float(first)), 0
    for column in range(LIFETIME_H - first):
        at_hour += pace[(first + column) % 24]
        u = 1.0 if first + column == LIFETIME_H - 1 else min(math.log(at_hour / now) / span, 1.0)
        while KNOTS[knot] < u:
            knot += 1
        before = KNOTS[knot - 1] if knot else 0.0
        share = max(u - before, 0.0) / (KNOTS[knot] - before)
        for row in (COUNT, LOW, HIGH):
            start = np.float64(to_come[row, knot - 1]) if knot else 0.0
            # Before the first knot, the interval opens faster than the count grows.
            part = share if knot or row == COUNT else share**2 if row == LOW else math.sqrt(share)
            more = min(start + part * (to_come[row, knot] - start), _MOST_TO_COME)
            curves[row, column] = observed + int(more + _ROUNDING[row])
        curves[LOW, column] = min(curves[LOW, column], curves[COUNT, column])
        curves[HIGH, column] = max(curves[HIGH, column], curves[COUNT, column])
