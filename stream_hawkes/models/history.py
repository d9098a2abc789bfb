"""A post's forwards in one bounded block of uint32.

Up to CAPACITY forwards the block lists their ages in ticks, in arrival order. From the next
forward on it holds counts in age bins. Every whole minute is a bin edge, so counts stay exact.
"""

from typing import NamedTuple

import numpy as np

from stream_hawkes.jit import kernel

LIFETIME_H = 48
TICKS_PER_S = 10_000
TICKS_PER_H = 3600 * TICKS_PER_S
CAPACITY = 8192

# Bin i holds the ages in (edge i - 1, edge i].
_BIN_EDGES = TICKS_PER_S * np.concatenate(
    [
        np.arange(0, 540, 1),
        np.arange(540, 3600, 3),
        np.arange(3600, 6 * 3600, 6),
        np.arange(6 * 3600, 24 * 3600, 30),
        np.arange(24 * 3600, LIFETIME_H * 3600 + 1, 60),
    ]
)


class Cascade(NamedTuple):
    """`counts[i]` forwards came in the `widths_h[i]` hours up to `ages_h[i]`, which ascend.

    A width of 0 means at that very age.
    """

    ages_h: np.ndarray
    counts: np.ndarray
    widths_h: np.ndarray


@kernel
def record(block: np.ndarray, forwards: int, age_ticks: int) -> int:
    """Add to a block that holds `forwards`. Returns the index changed, or -1 if all were."""
    if forwards < CAPACITY:
        block[forwards] = age_ticks
        return forwards
    if forwards == CAPACITY:
        listed = block.copy()
        block[:] = 0
        for age in listed:
            block[_bin_of(age)] += 1
    index = _bin_of(age_ticks)
    block[index] += 1
    return index if forwards > CAPACITY else -1


@kernel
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
    counts = block.copy()
    block[:] = 0
    for index in range(len(_BIN_EDGES)):
        block[_bin_of(_BIN_EDGES[index] + ticks)] += counts[index]


def read(block: np.ndarray, forwards: int, age_ticks: int) -> Cascade:
    """The forwards aged at most `age_ticks`."""
    if forwards <= CAPACITY:
        return Cascade(*_group_ties(np.sort(block[:forwards]), age_ticks))
    used = np.flatnonzero(block[: _bin_of(age_ticks) + 1])
    ends = np.minimum(_BIN_EDGES[used], age_ticks)
    widths = ends - _BIN_EDGES[np.maximum(used - 1, 0)]
    return Cascade(ends / TICKS_PER_H, block[used].astype(np.float64), widths / TICKS_PER_H)


@kernel
def _group_ties(ticks: np.ndarray, age_ticks: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ages_h, counts = np.empty(len(ticks)), np.zeros(len(ticks))
    groups = 0
    for index in range(len(ticks)):
        if ticks[index] > age_ticks:
            break
        if index == 0 or ticks[index] != ticks[index - 1]:
            ages_h[groups] = ticks[index] / TICKS_PER_H
            groups += 1
        counts[groups - 1] += 1
    return ages_h[:groups], counts[:groups], np.zeros(groups)
