"""Which slot each post has: an open-addressed table over the ids' bytes.

An entry of the index holds the top half of an id's hash above its slot + 1. A released slot's
entry stays until the index is rebuilt, and does no harm, because a match compares the bytes too.
"""

from typing import Any

import numpy as np

from stream_hawkes import packed
from stream_hawkes.engine.blobs import Blobs
from stream_hawkes.jit import int64, kernel
from stream_hawkes.packed import Packed

_FULLEST = 0.6
_LOW_HALF = 0xFFFFFFFF


class PostIds:
    def __init__(self) -> None:
        self._ids = Blobs()
        self._index = np.zeros(1, np.int64)
        self._entries = 0
        self._free = np.zeros(0, np.int64)  # a stack

    @property
    def slots(self) -> int:
        """Every slot is below this."""
        return len(self._ids.spans)

    def __len__(self) -> int:
        return self.slots - len(self._free)

    def slots_for(self, ids: Packed, hashes: np.ndarray) -> np.ndarray:
        """Each id's slot. A new id takes a free one."""
        self._reserve(len(ids), len(ids.data))
        slots, known = np.empty(len(ids), np.int64), self._ids
        free, known.used = _find_or_add(
            self._index,
            known.spans,
            known.data,
            known.used,
            self._free,
            ids.data,
            ids.ends,
            hashes,
            slots,
        )
        self._entries += len(self._free) - free
        self._free = self._free[:free]
        return slots

    def at(self, slots: np.ndarray) -> Packed:
        return self._ids.take(slots)

    def release(self, slots: np.ndarray) -> None:
        if len(slots):
            self._ids.clear(slots)
            self._free = np.concatenate([self._free, slots])

    def _reserve(self, ids: int, id_bytes: int) -> None:
        slots = self.slots
        if ids > len(self._free):
            slots = max(slots + ids, slots * 5 // 4)
            self._free = np.concatenate([np.arange(slots - 1, self.slots - 1, -1), self._free])
        self._ids.reserve(slots, id_bytes)
        if self._entries + ids > _FULLEST * len(self._index):
            taken = np.flatnonzero(self._ids.spans["length"])
            self._index = np.zeros(1 << (5 * (len(taken) + ids) // 2).bit_length(), np.int64)
            _enter(self._index, taken, self.at(taken).hashes())
            self._entries = len(taken)


@kernel(inner=True)
def _tag_of(digest: np.uint64) -> int:
    return int64(digest >> np.uint64(33))


@kernel(lean=True)
def _enter(index: np.ndarray, slots: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(slots)):
        at = tag = _tag_of(hashes[row])
        while index[at & len(index) - 1]:
            at += 1
        index[at & len(index) - 1] = tag << 32 | slots[row] + 1


@kernel(uses=[packed], lean=True)
def _find_or_add(
    index: np.ndarray,
    spans: np.ndarray,
    known: np.ndarray,
    used: int,
    free: np.ndarray,
    ids: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int]:
    """Fill `slots`. Returns how many of `free` are left, and how much of `known` is used."""
    left = len(free)
    for row in range(len(slots)):
        wanted = ids[ends[row] : ends[row + 1]]
        at = tag = _tag_of(hashes[row])
        while True:
            entry = index[at & len(index) - 1]
            slots[row] = (entry & _LOW_HALF) - 1
            if not entry or (entry >> 32 == tag and _holds(spans[slots[row]], known, wanted)):
                break
            at += 1
        if not entry:
            left -= 1
            slot = slots[row] = free[left]
            index[at & len(index) - 1] = tag << 32 | slot + 1
            spans[slot].start, spans[slot].length = used, len(wanted)
            packed.copy(wanted, 0, len(wanted), known, used)
            used += len(wanted)
    return left, used


@kernel(inner=True)
def _holds(span: Any, known: np.ndarray, wanted: np.ndarray) -> bool:
    if span.length != len(wanted):
        return False
    held, differences = known[span.start : span.start + span.length], 0
    for at in range(len(wanted)):
        differences |= held[at] ^ wanted[at]
    return differences == 0
