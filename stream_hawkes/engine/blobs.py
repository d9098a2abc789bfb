"""A byte string for each slot, all in one array. New ones go at its end."""

import numpy as np

from stream_hawkes.packed import Packed

SPAN = np.dtype([("start", "i8"), ("length", "i4")])


def grown(array: np.ndarray, size: int) -> np.ndarray:
    if array.dtype == object:
        return np.concatenate([array, np.full(size - len(array), None)])
    larger = np.zeros(size, array.dtype)
    # NumPy copies records field by field.
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return larger


class Blobs:
    def __init__(self) -> None:
        self.spans = np.zeros(0, SPAN)
        self.data = np.zeros(0, np.uint8)
        self.used = 0

    def reserve(self, slots: int, more_bytes: int) -> None:
        """Make room. That drops the strings that have been replaced or cleared."""
        if slots > len(self.spans):
            self.spans = grown(self.spans, slots)
        if self.used + more_bytes > len(self.data):
            slots_kept = np.flatnonzero(self.spans["length"])
            kept = self.take(slots_kept)
            self.data, self.used = np.empty(5 * (len(kept.data) + more_bytes) // 4, np.uint8), 0
            self.put(slots_kept, kept)

    def put(self, slots: np.ndarray, strings: Packed) -> None:
        self.reserve(0, len(strings.data))
        self.data[self.used : self.used + len(strings.data)] = strings.data
        self.spans["start"][slots] = self.used + strings.ends[:-1]
        self.spans["length"][slots] = strings.sizes()
        self.used += len(strings.data)

    def clear(self, slots: np.ndarray) -> None:
        self.spans["length"][slots] = 0

    def has(self, slots: np.ndarray) -> np.ndarray:
        return self.spans["length"][slots] > 0

    def get(self, slot: int) -> bytes:
        start, size = self.spans.item(slot)
        return self.data[start : start + size].tobytes()

    def take(self, slots: np.ndarray) -> Packed:
        spans = self.spans.take(slots)
        return Packed.gather(self.data, spans["start"], spans["length"])
