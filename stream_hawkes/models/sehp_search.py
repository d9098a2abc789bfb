"""The search for SEHP's maximum likelihood.

For a fixed β the best v and α explain exactly the N forwards. That leaves one concave unknown,
the share of them owed to v, and so a profile likelihood in β alone, which may have several peaks.
"""

import math

import numpy as np

from stream_hawkes.jit import kernel

# β·end is bounded, so the fit is free of the time unit. Over 6 h these are 0.01 and 300 per hour.
SLOWEST_DECAY, FASTEST_DECAY = 0.06, 1800.0

_LOWEST, _HIGHEST = math.log(SLOWEST_DECAY), math.log(FASTEST_DECAY)
_COARSE_POINTS = 9
# How far a peak may rise above the points on either side: after the coarse scan, in
# log-likelihood per forward, and after the next, in log-likelihood. Measured on real posts.
_HIDDEN_PER_FORWARD, _HIDDEN = 0.05, 0.5
_LOG_BETA_TOLERANCE = 1e-3
_MAX_EXPONENT = 300.0
_NEGLIGIBLE = math.exp(-_MAX_EXPONENT)
_LN_2 = math.log(2)
# Rows of the work array.
_GAP, _COUNT, _WIDTH, _DECAY, _FROM_POST, _FROM_FORWARDS = range(6)

_LANES = 8

_fast = kernel(fastmath=True, inner=True)


@kernel
def maximise_likelihood(
    ages: np.ndarray,
    counts: np.ndarray,
    widths: np.ndarray,
    step: float,
    on_step: float,
    end: float,
) -> tuple[float, float, float, float, float, int]:
    """v, α, β, the log-likelihood, the rate just after `end`, and N, for a Cascade's columns."""
    if end <= 0:
        return 0.0, 0.0, SLOWEST_DECAY, 0.0, 0.0, round(counts[0]) if len(counts) else 0
    # Empty groups in front make the loops whole SIMD vectors.
    padding = -len(ages) % _LANES
    work = np.zeros((6, padding + len(ages)))
    forwards = previous = exposure = 0.0
    binned = False
    for i in range(len(ages)):
        work[_GAP, padding + i] = (ages[i] - widths[i] - previous) / end
        work[_COUNT, padding + i] = counts[i]
        work[_WIDTH, padding + i] = widths[i] / end
        forwards += counts[i]
        exposure += (
            counts[i]
            * (end - ages[i] + (widths[i] - step * _share_on(widths[i], step, on_step)) / 2)
            / end
        )
        binned |= widths[i] > 0
        previous = ages[i]
    if forwards == 0:
        return 0.0, 0.0, SLOWEST_DECAY / end, 0.0, 0.0, 0

    post = (forwards, exposure, (end - previous) / end, step / end, on_step, binned)
    scan = np.empty((3, 4 * _COARSE_POINTS - 3))
    log_likelihood, beta, _, v, alpha, intensity = _highest_peak(work, post, scan)
    log_likelihood -= forwards * math.log(end)
    return v / end, alpha / end, beta / end, log_likelihood, intensity / end, round(forwards)


@_fast
def _highest_peak(work: np.ndarray, post: tuple, scan: np.ndarray) -> tuple:
    """Scan log β coarsely, twice halve the steps that may hide the top, then climb each peak."""
    places, heights, shares = scan[0], scan[1], scan[2]
    best = fit = (-1e300, 0.0, 0.5, 0.0, 0.0, 0.0)
    for k in range(_COARSE_POINTS):
        places[k] = _LOWEST + (_HIGHEST - _LOWEST) * k / (_COARSE_POINTS - 1)
        fit = _profile(work, post, places[k], fit[2])
        heights[k], shares[k] = fit[0], fit[2]
        best = fit if fit[0] > best[0] else best

    points, margin = np.int64(_COARSE_POINTS), _HIDDEN + _HIDDEN_PER_FORWARD * post[0]
    for hidden in (margin, _HIDDEN):
        for k in range(points - 1, 0, -1):
            if max(heights[k - 1], heights[k]) >= best[0] - hidden:
                place = (places[k - 1] + places[k]) / 2
                fit = _profile(work, post, place, (shares[k - 1] + shares[k]) / 2)
                best = fit if fit[0] > best[0] else best
                for j in range(points, k, -1):
                    places[j], heights[j], shares[j] = places[j - 1], heights[j - 1], shares[j - 1]
                places[k], heights[k], shares[k] = place, fit[0], fit[2]
                points += 1

    for k in range(points):
        left, right = max(k - 1, 0), min(k + 1, points - 1)
        if heights[k] >= max(heights[left], heights[right], best[0] - margin):
            bracket = places[left], places[k], places[right]
            best = _climb(work, post, bracket, (heights[left], heights[k], heights[right]), best)
    return best


@_fast
def _climb(work: np.ndarray, post: tuple, bracket: tuple, heights: tuple, best: tuple) -> tuple:
    """Successive parabolas through a bracket in log β. Returns `best` unless it is beaten."""
    low, top, high = bracket
    at_low, at_top, at_high = heights
    share = best[2]
    for attempt in range(60):
        below, above = top - low, high - top
        rise, fall = (at_top - at_low) * above, (at_top - at_high) * below
        longer_side = above if above > below else -below
        if below == 0 or above == 0:
            # The top is at a bound of β: one look just inside says whether it is the peak.
            if attempt:
                break
            move = math.copysign(_LOG_BETA_TOLERANCE, longer_side)
        elif rise + fall <= 0:
            break
        else:
            move = (rise * above - fall * below) / (2 * (rise + fall))
            span = max(above, below)
            if abs(move) < _LOG_BETA_TOLERANCE and span < 50 * _LOG_BETA_TOLERANCE:
                break
            # A far end that never moves would slow the parabolas to a crawl.
            if abs(move) < _LOG_BETA_TOLERANCE or span > 10 * min(above, below):
                reach = max(2 * abs(move), min(above, below, span / 4), 4 * _LOG_BETA_TOLERANCE)
                move = math.copysign(min(reach, span / 2), longer_side)
        fit = _profile(work, post, top + move, share)
        share = fit[2]
        best = fit if fit[0] > best[0] else best
        if fit[0] > at_top:
            if move > 0:
                low, at_low = top, at_top
            else:
                high, at_high = top, at_top
            top, at_top = top + move, fit[0]
        elif move > 0:
            high, at_high = top + move, fit[0]
        else:
            low, at_low = top + move, fit[0]
    return best


@_fast
def _profile(work: np.ndarray, post: tuple, log_beta: float, share: float) -> tuple:
    """(log-likelihood, β, share, v, α, intensity) at the best share, with `end` as the unit."""
    forwards, exposure, silence, step, on_step, binned = post
    beta = math.exp(log_beta)
    if binned:
        log_likelihood, excitation = _excite_bins(work, beta, step, on_step)
    else:
        log_likelihood, excitation = _excite_points(work, beta)
    excitation *= _exp_minus(beta * silence)
    post_left = _exp_minus(beta)
    post_mass = (1 - post_left) / beta
    # The difference cancels when every forward is at the very end.
    forward_mass = (forwards - excitation) / beta if beta * exposure > 1e-7 else exposure
    per_post, per_forward = 1 / post_mass, 1 / forward_mass if forward_mass > 0 else 0.0

    share = _best_share(work, forwards, per_post, per_forward, share)
    v, alpha = forwards * share * per_post, forwards * (1 - share) * per_forward
    for i in range(work.shape[1]):
        rate = v * work[_FROM_POST, i] + alpha * work[_FROM_FORWARDS, i]
        log_likelihood += work[_COUNT, i] * _log(rate)
    if binned:
        log_likelihood -= _lost_to_ripple(work, v, alpha, beta, step, on_step)
    return log_likelihood - forwards, beta, share, v, alpha, v * post_left + alpha * excitation


@_fast
def _excite_points(work: np.ndarray, beta: float) -> tuple[float, float]:
    """Fill in e^(-βt) and Σ e^(-β(t - t_j)) as they stood just after the forward before.

    The decay since then could underflow, so its log is summed apart and returned, with the last Σ.
    """
    for i in range(work.shape[1]):
        work[_DECAY, i] = _exp_minus(beta * work[_GAP, i])
    from_post, from_forwards, waited = 1.0, 0.0, 0.0
    for i in range(work.shape[1]):
        waited += work[_COUNT, i] * work[_GAP, i]
    for i in range(work.shape[1]):
        work[_FROM_POST, i], work[_FROM_FORWARDS, i] = from_post, from_forwards
        from_post = from_post * work[_DECAY, i] + _NEGLIGIBLE
        from_forwards = from_forwards * work[_DECAY, i] + work[_COUNT, i]
    return -beta * waited, from_forwards


@_fast
def _excite_bins(work: np.ndarray, beta: float, step: float, on_step: float) -> tuple[float, float]:
    """The same sums as means over each bin, whose forwards fall at random on its steps."""
    from_post, from_forwards, log_decay = 1.0, 0.0, 0.0
    width = -1.0
    across = outflow = inflow = within = 0.0
    for i in range(work.shape[1]):
        if abs(work[_WIDTH, i] - width) > 1e-9 * width:
            width = work[_WIDTH, i]
            share = _share_on(width, step, on_step)
            across, outflow, inflow, within = _bin_means(beta * width, beta * step)
            _, outflow_off, inflow_off, within_off = _bin_means(beta * width, 0.0)
            outflow = outflow_off + share * (outflow - outflow_off)
            inflow = inflow_off + share * (inflow - inflow_off)
            within = within_off + share**2 * (within - within_off)
        count, exponent = work[_COUNT, i], beta * work[_GAP, i]
        decay = _exp_minus(exponent)
        log_decay -= max(exponent - _MAX_EXPONENT, 0.0)
        from_post, from_forwards = from_post * decay, from_forwards * decay
        work[_FROM_POST, i] = from_post * inflow
        work[_FROM_FORWARDS, i] = from_forwards * inflow + (count - 1) * within
        from_post = from_post * across + _NEGLIGIBLE
        from_forwards = from_forwards * across + count * outflow
    return log_decay, from_forwards


@_fast
def _share_on(width: float, step: float, on_step: float) -> float:
    """Of a bin's forwards, on the steps. One narrower than a step lies between two."""
    return on_step if width > 0.999 * step else 0.0


@_fast
def _bin_means(width: float, step: float) -> tuple[float, float, float, float]:
    """Mean decay across a bin, from a forward to its end, from its start to a forward, and
    from one of its forwards to another. `width` and `step` are in units of 1/β."""
    if width == 0:
        return 1.0, 1.0, 1.0, 0.0
    steps = width * (-math.expm1(-step) / step if step > 0 else 1.0)
    outflow = -math.expm1(-width) / steps
    lag = _exp_minus(step)
    return _exp_minus(width), outflow, outflow * lag, max(1 - outflow, 0.0) * lag / steps


@_fast
def _lost_to_ripple(
    work: np.ndarray, v: float, alpha: float, beta: float, step: float, on_step: float
) -> float:
    """Within a bin the rate jumps and fades, so its mean log is below the log of its mean.

    Without this, bins would favour a fast decay.
    """
    lost = 0.0
    for i in range(work.shape[1]):
        width, others = work[_WIDTH, i], work[_COUNT, i] - 1
        jump = alpha / (v * work[_FROM_POST, i] + alpha * work[_FROM_FORWARDS, i])
        drift = others * jump - beta * width
        variance = others * jump * jump / (6 + 2 * beta * width) + drift * drift / 12
        if width > 0:
            tied = _share_on(width, step, on_step) * (step / width) ** 2
            lost += work[_COUNT, i] * _log(1 + variance * max(1 - tied, 0.0)) / 2
    return lost


@_fast
def _best_share(
    work: np.ndarray, forwards: float, per_post: float, per_forward: float, share: float
) -> float:
    """The w that maximises Σ log(w a_i + (1 - w) b_i), by Newton's method from `share`."""
    groups = work.shape[1]
    # w = 1 is best if Σ b_i/a_i <= N, which the last term alone mostly rules out.
    limit = forwards * per_post
    if per_forward * work[_FROM_FORWARDS, -1] <= limit * work[_FROM_POST, -1]:
        ratios = 0.0
        for i in range(groups):
            ratios += work[_COUNT, i] * work[_FROM_FORWARDS, i] / work[_FROM_POST, i]
        if per_forward * ratios <= limit:
            return 1.0

    low, high = 0.0, 1.0
    share = min(share, 0.9)
    for _ in range(60):
        slope = curvature = 0.0
        for i in range(groups):
            a, b = per_post * work[_FROM_POST, i], per_forward * work[_FROM_FORWARDS, i]
            term = (a - b) / (share * a + (1 - share) * b)
            slope += work[_COUNT, i] * term
            curvature += work[_COUNT, i] * term * term
        low, high = (share, high) if slope > 0 else (low, share)
        # The root of w(1 - w)·slope, which has no poles at the ends and is nearly straight.
        spread = share * (1 - share)
        stepped = share + spread * slope / (spread * curvature - (1 - 2 * share) * slope)
        if not (low <= stepped <= high and 0 < stepped < 1):
            share = (low + high) / 2
        elif slope * slope < 1e-3 * curvature and abs(stepped - share) < 0.05 * spread:
            return stepped
        else:
            share = stepped
    return share


# A call to the C library's exp or log would keep the loops above from using SIMD.


@_fast
def _exp_minus(x: float) -> float:
    """e^(-x), with a floor that keeps products clear of subnormal numbers."""
    x = min(x, _MAX_EXPONENT)
    halvings = np.int32(x / _LN_2 + 0.5)
    r = halvings * _LN_2 - x
    tail = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r / 3628800)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * tail)))))
    return series * np.int64((1023 - halvings) << 52).view(np.float64)


@_fast
def _log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    doublings = (bits - 0x3FE6A09E667F3BCD) >> 52  # the bits of √½
    mantissa = np.int64(bits - (doublings << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    artanh = z * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11 + s / 13))))))
    return np.int32(doublings) * _LN_2 + 2 * artanh
