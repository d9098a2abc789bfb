"""Many byte strings in one array, so that kernels and commits need no object for each."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from stream_hawkes.jit import kernel


class Packed(Sequence[bytes]):
    """String `i` is `data[ends[i] : ends[i + 1]]`, and together they are all of `data`."""

    __slots__ = ("data", "ends")

    def __init__(self, data: np.ndarray, ends: np.ndarray) -> None:
        self.data, self.ends = data, ends

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        if isinstance(strings, cls):
            return strings
        return cls(np.frombuffer(bytearray().join(strings), np.uint8), _ends_of(strings))

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Self:
        if not (joined := "".join(texts)).isascii():
            return cls.of([text.encode() for text in texts])
        return cls(np.frombuffer(bytearray(joined, "ascii"), np.uint8), _ends_of(texts))

    def sizes(self) -> np.ndarray:
        return self.ends[1:] - self.ends[:-1]

    def hashes(self) -> np.ndarray:
        """64 bits for each string, the same in every process and release."""
        hashes = np.empty(len(self), np.uint64)
        _hash_each(self.data, self.ends, hashes)
        return hashes

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __iter__(self) -> Iterator[bytes]:
        data = self.data.tobytes()
        return iter([data[start:end] for start, end in pairwise(self.ends.tolist())])

    def __getitem__(self, index: Any) -> Any:
        return self.data[self.ends[:-1][index] : self.ends[1:][index]].tobytes()


def _ends_of(strings: Sequence[Any]) -> np.ndarray:
    ends = np.zeros(len(strings) + 1, np.int64)
    np.fromiter(map(len, strings), np.int64, len(strings)).cumsum(out=ends[1:])
    return ends


@kernel(lean=True)
def _hash_each(data: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    """FNV-1a, with a last round that spreads the final bytes over every bit."""
    for row in range(len(hashes)):
        digest = np.uint64(0xCBF29CE484222325)
        for byte in data[ends[row] : ends[row + 1]]:
            digest = (digest ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        digest = (digest ^ digest >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
        hashes[row] = digest ^ digest >> np.uint64(32)


@kernel(inner=True)
def copy(source: np.ndarray, start: int, size: int, target: np.ndarray, at: int) -> None:
    """A slice assignment that compiles quickly."""
    given, room = source[start : start + size], target[at : at + size]
    for index in range(len(given)):
        room[index] = given[index]
