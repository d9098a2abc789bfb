"""A post's forwards in one bounded block of uint32.

Up to CAPACITY forwards the block lists their ages in ticks, in arrival order. From the next
forward on it holds counts in age bins. Every whole minute is a bin edge, so counts stay exact.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_hawkes.errors import InputError
from stream_hawkes.jit import int64, kernel

LIFETIME_H = 48
TICKS_PER_S = 10_000
TICKS_PER_MIN = 60 * TICKS_PER_S
TICKS_PER_H = 3600 * TICKS_PER_S
CAPACITY = 8192

# Bin i holds the ages in (edge i - 1, edge i]. From 15 min on, none spans over 1/900 of its age.
_BIN_EDGES = np.concatenate(
    [
        np.arange(0, 60 * TICKS_PER_S, TICKS_PER_S // 4),
        TICKS_PER_S * np.arange(60, 1800, 1),
        TICKS_PER_S * np.arange(1800, 3600, 2),
        TICKS_PER_S * np.arange(3600, 2 * 3600, 4),
        TICKS_PER_S * np.arange(2 * 3600, 6 * 3600, 10),
        TICKS_PER_S * np.arange(6 * 3600, 12 * 3600, 30),
        TICKS_PER_S * np.arange(12 * 3600, LIFETIME_H * 3600 + 61, 60),
    ]
)
# Ties do not excite each other, so a fit depends on how times were rounded, even where bins are
# far wider. After the bins: every age is the anchor plus a multiple of the step, and this many
# are a whole number of seconds, and of minutes, from the anchor.
_ANCHOR, _STEP, _ON_SECONDS, _ON_MINUTES = range(CAPACITY - 4, CAPACITY)


class Cascade(NamedTuple):
    """`counts[i]` forwards came in the `widths_h[i]` hours up to `ages_h[i]`, which ascend.

    A width of 0 means at that very age.
    """

    ages_h: np.ndarray
    counts: np.ndarray
    widths_h: np.ndarray
    # The spacing of the ages that a bin's forwards can have, back from its end. 0 means any.
    step_h: float = 0.0
    on_step: float = 1.0  # the share of the forwards that keep to it

    def count_by(self, ages_h: ArrayLike) -> np.ndarray:
        totals = np.zeros(len(self.counts) + 1)
        self.counts.cumsum(out=totals[1:])
        return totals[self.ages_h.searchsorted(np.asarray(ages_h), "right")]


def cascade_of(times: ArrayLike, end: float) -> Cascade:
    """Check a user's ages, which may be in any order and unit, and group their ties."""
    try:
        given, end = np.asarray(times), float(end)
        if given.dtype.kind in "mMc":
            raise TypeError(f"they are {given.dtype}")
        ages = given.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"times and end must be plain numbers in one unit: {error}") from None
    if ages.ndim != 1:
        raise InputError(f"times must be one list of ages, not an array of shape {ages.shape}.")
    if not 0 < end < math.inf:
        raise InputError(f"end must be a finite age above 0, not {end}.")
    ages.sort()
    if len(ages) and not (ages[0] >= 0 and ages[-1] <= end):
        if not np.isfinite(ages).all():
            raise InputError("times contain NaN or infinity.")
        raise InputError(
            f"times must be ages since the post, from 0 to end ({end:g}), but they run from "
            f"{ages[0]:g} to {ages[-1]:g}. To fit the early ones, pass times[times <= end]."
        )
    counts, widths = np.empty(len(ages)), np.empty(len(ages))
    groups = _group_ties(ages, counts, widths)
    return Cascade(ages[:groups], counts[:groups], widths[:groups])


@kernel
def record(block: np.ndarray, forwards: int, age_ticks: int) -> int:
    """Add to a block that holds `forwards`. Returns the index changed, or -1 if all were.

    Once it holds bins, its last four entries may change too.
    """
    if forwards < CAPACITY:
        block[forwards] = age_ticks
        return forwards
    if forwards == CAPACITY:
        listed = block[:CAPACITY].copy()
        block[:CAPACITY] = 0
        block[_ANCHOR] = _most_typical(listed)
        for age in listed:
            _count_in_bin(block, int64(age))
    index = _count_in_bin(block, int64(age_ticks))
    return index if forwards > CAPACITY else -1


@kernel
def _most_typical(ages_ticks: np.ndarray) -> int:
    """An age with the commonest fraction of a second and, among those, second of the minute."""
    by_fraction, by_second = np.zeros(TICKS_PER_S, np.int64), np.zeros(60, np.int64)
    typical = ages_ticks[0]
    for age in ages_ticks:
        by_fraction[age % TICKS_PER_S] += age > 0
        if by_fraction[age % TICKS_PER_S] > by_fraction[typical % TICKS_PER_S]:
            typical = age
    for age in ages_ticks:
        if age % TICKS_PER_S == typical % TICKS_PER_S:
            by_second[age // TICKS_PER_S % 60] += 1
            if by_second[age // TICKS_PER_S % 60] > by_second[typical // TICKS_PER_S % 60]:
                typical = age
    return int64(typical)


@kernel(inner=True)
def _count_in_bin(block: np.ndarray, age_ticks: int) -> int:
    index = _bin_of(age_ticks)
    block[index] += 1
    # A forward that was stamped before its post counts at age 0, which may be off the steps.
    offset = abs(age_ticks - int64(block[_ANCHOR])) if age_ticks else 0
    block[_STEP] = math.gcd(int64(block[_STEP]), offset) if block[_STEP] != 1 else 1
    block[_ON_SECONDS] += offset % TICKS_PER_S == 0
    block[_ON_MINUTES] += offset % TICKS_PER_MIN == 0
    return index


@kernel(inner=True)
def _bin_of(age_ticks: int) -> int:
    low, high = 0, len(_BIN_EDGES) - 1
    while low < high:
        middle = (low + high) // 2
        if _BIN_EDGES[middle] < age_ticks:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def shift(block: np.ndarray, forwards: int, ticks: int) -> None:
    """Move every age by `ticks`, for a post whose creation time became known."""
    if forwards <= CAPACITY:
        for index in range(forwards):
            block[index] = min(max(block[index] + ticks, 0), _BIN_EDGES[-1] + 1)
        return
    counts = block[:CAPACITY].copy()
    block[:_ANCHOR] = 0
    period = max(int64(counts[_STEP]), 1)
    period *= TICKS_PER_MIN // math.gcd(period, int64(TICKS_PER_MIN))
    block[_ANCHOR] = min((counts[_ANCHOR] + ticks) % period, _BIN_EDGES[-1])
    for index in range(len(_BIN_EDGES)):
        # Spread each bin over those that it now overlaps: whole bins would leave a comb.
        end = _BIN_EDGES[index] + ticks
        start = _BIN_EDGES[index - 1] + ticks if index else end - 1
        target, moved = _bin_of(start + 1), 0
        while moved < counts[index]:
            edge = min(_BIN_EDGES[target], end) if target < len(_BIN_EDGES) - 1 else end
            by_edge = round(counts[index] * (edge - start) / (end - start))
            block[target] += by_edge - moved
            target, moved = target + 1, by_edge


def read(block: np.ndarray, forwards: int, age_ticks: int) -> Cascade:
    """The forwards aged at most `age_ticks`."""
    columns = np.empty((3, min(forwards, CAPACITY)))
    groups, _, *steps = read_into(block, forwards, age_ticks, *columns)
    return Cascade(columns[0, :groups], columns[1, :groups], columns[2, :groups], *steps)


@kernel(lean=True)
def read_into(
    block: np.ndarray,
    forwards: int,
    age_ticks: int,
    ages_h: np.ndarray,
    counts: np.ndarray,
    widths_h: np.ndarray,
) -> tuple[int, int, float, float]:
    """Fill a Cascade's columns. Returns their length, their forwards and its other fields."""
    if forwards > CAPACITY:
        return _read_bins(block, forwards, age_ticks, ages_h, counts, widths_h)
    observed = 0
    for index in range(forwards):
        if block[index] <= age_ticks:
            ages_h[observed] = block[index] / TICKS_PER_H
            observed += 1
    _sort(ages_h[:observed])
    return _group_ties(ages_h[:observed], counts, widths_h), observed, 0.0, 1.0


@kernel(inner=True)
def _read_bins(
    block: np.ndarray,
    forwards: int,
    age_ticks: int,
    ages_h: np.ndarray,
    counts: np.ndarray,
    widths_h: np.ndarray,
) -> tuple[int, int, float, float]:
    anchor, step, on_step = int64(block[_ANCHOR]), max(int64(block[_STEP]), 1), 1.0
    # A few precise times must not hide that the others were rounded.
    if step < TICKS_PER_MIN and block[_ON_MINUTES] > forwards / 2:
        step, on_step = TICKS_PER_MIN, block[_ON_MINUTES] / forwards
    elif step < TICKS_PER_S / 50 and block[_ON_SECONDS] > forwards / 25:
        step, on_step = TICKS_PER_S, block[_ON_SECONDS] / forwards
    groups = observed = 0
    for index in range(_bin_of(age_ticks) + 1):
        if block[index]:
            start, end = _BIN_EDGES[max(index - 1, 0)], min(_BIN_EDGES[index], age_ticks)
            first, last = start + 1 + (anchor - start - 1) % step, end - (end - anchor) % step
            width = last - first + step
            if last < first:
                last, width = end, end - start
            elif step > end - start or (last == first and on_step == 1):
                width = 0
            ages_h[groups], widths_h[groups] = last / TICKS_PER_H, width / TICKS_PER_H
            counts[groups] = block[index]
            groups, observed = groups + 1, observed + int64(block[index])
    return groups, observed, step / TICKS_PER_H, on_step


@kernel(inner=True)
def _sort(ages: np.ndarray) -> None:
    """Shell's sort, because NumPy's is slow to compile."""
    ascending = True
    for index in range(1, len(ages)):
        ascending &= ages[index - 1] <= ages[index]
    if ascending:
        return
    for gap in (701, 132, 23, 4, 1):
        for index in range(gap, len(ages)):
            age, at = ages[index], index
            while at >= gap and ages[at - gap] > age:
                ages[at] = ages[at - gap]
                at -= gap
            ages[at] = age


@kernel(lean=True)
def _group_ties(ages: np.ndarray, counts: np.ndarray, widths: np.ndarray) -> int:
    """Keep one of each of the ascending `ages`, and count them. Returns how many are kept."""
    groups = 0
    for index in range(len(ages)):
        if groups == 0 or ages[index] != ages[groups - 1]:
            ages[groups], counts[groups], widths[groups] = ages[index], 0.0, 0.0
            groups += 1
        counts[groups - 1] += 1
    return groups
