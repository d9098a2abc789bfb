"""Every post's history in one uint32 array, in blocks whose sizes are powers of two.

The array starts with its own bookkeeping: the end of the used part, then for each size the
first free block, whose first entry points to the next.
"""

import numpy as np

from stream_hawkes.jit import int64, kernel
from stream_hawkes.models.history import CAPACITY

_END = 0
_FIRST_BLOCK = 16
_SMALLEST_POWER = 2


def new_arena(entries: int = 0) -> np.ndarray:
    arena = np.zeros(_FIRST_BLOCK + entries + 2 * CAPACITY, np.uint32)
    arena[_END] = _FIRST_BLOCK
    return arena


@kernel(lean=True)
def has_room(arena: np.ndarray) -> bool:
    return arena[_END] + CAPACITY <= len(arena)


@kernel(inner=True)
def _power_for(forwards: int) -> int:
    power = _SMALLEST_POWER
    while 1 << power < min(forwards, CAPACITY):
        power += 1
    return power


@kernel(inner=True)
def allocate(arena: np.ndarray, forwards: int) -> int:
    """Where a block that can hold `forwards` starts."""
    power = _power_for(forwards)
    start = int64(arena[power])
    if start:
        arena[power] = arena[start]
    else:
        start = int64(arena[_END])
        arena[_END] += 1 << power
    return start


@kernel(inner=True)
def free(arena: np.ndarray, start: int, forwards: int) -> None:
    power = _power_for(forwards)
    arena[start] = arena[power]
    arena[power] = start


@kernel(inner=True)
def make_room(arena: np.ndarray, start: int, forwards: int) -> int:
    """Where the block starts once it can take one more forward."""
    full = forwards >= 1 << _SMALLEST_POWER and forwards & (forwards - 1) == 0
    if not full or forwards >= CAPACITY:
        return start
    moved = allocate(arena, forwards + 1)
    for index in range(forwards):
        arena[moved + index] = arena[start + index]
    free(arena, start, forwards)
    return moved
