"""How far each bin of a series stands above its rhythm, measured against its own past surprises.

    expected = the median of this hour over the last 7 days, or more if the hour was busy on this
               weekday in both of the last two weeks, if the series is back from an outage, or
               if a forecast foretold the rise
    surprise = (count - expected) / sqrt(expected + 1), averaged over three spans
    bar      = 2.1 times the upper quartile of the last 14 days' highest surprises, for each span
    strength = the largest surprise / bar; above 1 is a spike

The bar assumes no distribution: a series that bursts every other day needs a larger burst.
"""

import math

import msgspec
import numpy as np

from stream_hawkes.jit import kernel

SPANS = 3
_LONGEST_SPAN_S = 8 * 3600
_DAYS = 14
_MARGIN = 2.1
# In bars. One huge bin must not keep a long span raised for days.
_MAX_CARRIED = 2.0
# The least that a bar can be, for series with no noise to learn from.
_POISSON_SIGMAS = 5.0
_MIN_RISE = 1.0
# How far above the daily rhythm a weekly habit or a forecast must be to take its place.
_DISTINCT = 1.5
# How far above the last week both yesterday and the week before must be, for it to be an outage.
_RECOVERED = 4.0
# Until a day has been seen, only single bins are judged. They must pass the last hour's level
# times JUMP, or the last 4 hours' times RHYTHM, which leaves room for a morning not seen yet.
# Both grow by e^(NOISE · the mean relative step between bins).
_WARM_UP_BINS = 6
_YOUNG_LEVEL_S = 4 * 3600
_YOUNG_RHYTHM = 3.0
_YOUNG_JUMP = 2.0
_YOUNG_NOISE = 2.2

# Places in SpikeHistory.running. The last three start a run of one value per span.
_SEEN, _LEVEL, _HOUR_LEVEL, _HIGH, _STEP, _LAST, _FORETOLD, _HOUR, _HOUR_BINS, _USUAL = range(10)
_SURPRISE, _PEAK, _BAR = range(10, 10 + 3 * SPANS, SPANS)


class SpikeHistory(msgspec.Struct, array_like=True, gc=False):
    """All that is remembered of a series: under 2 kB, whatever its age."""

    hourly: np.ndarray  # mean count per bin in each hour of the last 14 days, NaN if unseen
    peaks: np.ndarray  # highest surprise of each of those days, by span
    running: np.ndarray


def new_history() -> SpikeHistory:
    return SpikeHistory(
        np.full(24 * _DAYS, np.nan, np.float32),
        np.zeros((SPANS, _DAYS), np.float32),
        np.zeros(_BAR + SPANS),
    )


def score_bins(
    history: SpikeHistory,
    bin_s: float,
    starts: np.ndarray,
    counts: np.ndarray,
    forecasts: np.ndarray,
    min_excess: float,
) -> np.ndarray:
    """Judge each bin by the ones before it, and add it to `history`.

    Returns a row per bin: its strength, its expected count, and the span in bins that gave the
    strength. A missing (NaN) count has strength NaN.
    """
    return _score_bins(
        history.hourly,
        history.peaks,
        history.running,
        float(bin_s),
        np.ascontiguousarray(starts, np.float64),
        np.ascontiguousarray(counts, np.float64),
        np.ascontiguousarray(forecasts, np.float64),
        float(min_excess),
    )


@kernel
def _score_bins(
    hourly: np.ndarray,
    peaks: np.ndarray,
    running: np.ndarray,
    bin_s: float,
    starts: np.ndarray,
    counts: np.ndarray,
    forecasts: np.ndarray,
    min_excess: float,
) -> np.ndarray:
    scores = np.empty((len(counts), 3))
    # With wide bins a "day" of peaks is 7 bins, so that a peak is the highest of several.
    day_bins = max(7, int(86400 / bin_s))
    span_ratio = max(4.0, _LONGEST_SPAN_S / bin_s) ** (1 / (SPANS - 1))
    for row in range(len(counts)):
        count, seen = counts[row], int(running[_SEEN])
        if math.isnan(count):
            scores[row, 0] = scores[row, 1] = scores[row, 2] = np.nan
            continue
        hour = math.floor(starts[row] / 3600)
        if seen == 0:
            running[_LEVEL] = running[_LAST] = count
        if seen == 0 or hour > running[_HOUR]:
            _begin_hour(hourly, running, hour)
        young = seen < day_bins or math.isnan(running[_USUAL])
        usual = running[_LEVEL] if young else running[_USUAL]
        expected = _allowing_forecast(running, usual, forecasts[row], count)

        least_rise = _MIN_RISE * expected
        if young:
            level = min(
                _YOUNG_RHYTHM * (running[_LEVEL] + 1), _YOUNG_JUMP * (running[_HOUR_LEVEL] + 1)
            )
            least_rise = max(least_rise, level * math.exp(_YOUNG_NOISE * running[_STEP]) - expected)

        unit = math.sqrt(expected + 1)
        strength, strongest_span, span, shorter = 0.0, 1.0, 1.0, np.inf
        for k in range(SPANS):
            surprise = running[_SURPRISE + k]
            surprise += ((count - expected) / unit - surprise) / span
            running[_PEAK + k] = max(running[_PEAK + k], surprise)
            bar = max(
                running[_BAR + k],
                _POISSON_SIGMAS / math.sqrt(2 * span - 1),
                max(least_rise, min_excess / span) / unit,
            )
            # A long span counts only while the shorter one shows that the rise is still going on.
            ongoing, shorter = min(surprise, 2 * shorter), surprise
            if seen >= _WARM_UP_BINS and (k == 0 or not young) and ongoing > strength * bar:
                strength, strongest_span = ongoing / bar, span
            # Never below zero, or a quiet morning would hide the afternoon's rise.
            running[_SURPRISE + k] = max(0.0, min(surprise, _MAX_CARRIED * bar))
            span *= span_ratio
        scores[row, 0], scores[row, 1], scores[row, 2] = strength, expected, strongest_span

        _remember(hourly, running, count, max(4.0, _YOUNG_LEVEL_S / bin_s), day_bins)
        if (seen + 1) % day_bins == 0:
            _end_day(peaks, running, (seen + 1) // day_bins, day_bins)
    return scores


@kernel
def _begin_hour(hourly: np.ndarray, running: np.ndarray, hour: int) -> None:
    hours = len(hourly)
    for skipped in range(max(int(running[_HOUR]) + 1, hour - hours), hour):
        hourly[skipped % hours] = np.nan
    usual, yesterday = _median_of_week(hourly, hour), hourly[(hour - 24) % hours]
    if yesterday > _RECOVERED * usual:
        earlier = _median_of_week(hourly, hour - 24 * 7)
        if earlier > _RECOVERED * usual:
            usual = min(yesterday, earlier)
    last_week, week_before = hourly[(hour - 24 * 7) % hours], hourly[hour % hours]
    if last_week > _DISTINCT * usual and week_before > _DISTINCT * usual:
        usual = min(last_week, week_before)
    running[_USUAL], running[_HOUR], running[_HOUR_BINS] = usual, hour, 0.0
    hourly[hour % hours] = 0.0


@kernel
def _median_of_week(hourly: np.ndarray, hour: int) -> float:
    """Of this hour of the day, over the 7 days before it."""
    week, days = np.empty(7), 0
    for days_ago in range(1, 8):
        level = hourly[(hour - 24 * days_ago) % len(hourly)]
        if not math.isnan(level):
            week[days] = level
            days += 1
    return _quantile(week, days, 0.5) if days else np.nan


@kernel
def _allowing_forecast(running: np.ndarray, usual: float, forecast: float, count: float) -> float:
    """A forecast excuses a rise only if it rose first: one that follows counts would hide all."""
    so_far = max(usual, running[_HIGH])
    if not forecast > _DISTINCT * usual:
        running[_FORETOLD] = 0.0
    elif forecast > _DISTINCT * so_far + _POISSON_SIGMAS * math.sqrt(so_far + 1):
        running[_FORETOLD] = 1.0
    return max(usual, min(count, forecast)) if running[_FORETOLD] else usual


@kernel
def _remember(
    hourly: np.ndarray, running: np.ndarray, count: float, level_bins: float, day_bins: int
) -> None:
    running[_SEEN] += 1
    running[_HOUR_BINS] += 1
    seen, slot = running[_SEEN], int(running[_HOUR]) % len(hourly)
    hourly[slot] += (count - hourly[slot]) / running[_HOUR_BINS]
    step = abs(count - running[_LAST]) / ((count + running[_LAST]) / 2 + 1)
    running[_STEP] += (step - running[_STEP]) / min(seen, day_bins)
    running[_LEVEL] += (count - running[_LEVEL]) / min(seen, level_bins)
    running[_HOUR_LEVEL] += (count - running[_HOUR_LEVEL]) / min(seen, max(4.0, level_bins / 4))
    running[_HIGH] = max(count, running[_HIGH] * (1 - 1 / level_bins))
    running[_LAST] = count


@kernel
def _end_day(peaks: np.ndarray, running: np.ndarray, days: int, day_bins: int) -> None:
    kept = min(days, _DAYS)
    # The fewer the days and the bins in each, the less their peaks say.
    margin = _MARGIN * (1 + 1 / kept**2 + 4 / day_bins)
    values = np.empty(kept)
    for k in range(SPANS):
        peaks[k, (days - 1) % _DAYS] = running[_PEAK + k]
        running[_PEAK + k] = 0.0
        for day in range(kept):
            values[day] = peaks[k, day]
        running[_BAR + k] = margin * _quantile(values, kept, 0.75)


@kernel
def _quantile(values: np.ndarray, size: int, share: float) -> float:
    """Of the first `size` values, which end up sorted. NumPy's takes seconds to compile."""
    for end in range(1, size):
        for at in range(end, 0, -1):
            if values[at] < values[at - 1]:
                values[at], values[at - 1] = values[at - 1], values[at]
    position = share * (size - 1)
    below, above = values[math.floor(position)], values[math.ceil(position)]
    return below + (above - below) * (position - math.floor(position))
