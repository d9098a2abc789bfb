"""Many byte strings in one array, so that kernels and commits need no object for each."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from stream_hawkes.jit import kernel

_NEWLINE = ord("\n")


class Packed(Sequence[bytes]):
    """String `i` is `data[ends[i] : ends[i + 1]]`, and together they are all of `data`."""

    __slots__ = ("data", "ends")

    def __init__(self, data: np.ndarray, ends: np.ndarray) -> None:
        self.data, self.ends = data, ends

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        if isinstance(strings, cls):
            return strings
        sizes = np.fromiter(map(len, strings), np.int64, len(strings))
        return cls(np.frombuffer(bytearray().join(strings), np.uint8), ends_of(sizes))

    @classmethod
    def of_texts(cls, texts: Any) -> Self:
        """From a column or list of str, in which None becomes empty. `tolist` is the way back."""
        if isinstance(texts, cls):
            return texts
        texts = texts.tolist() if isinstance(texts, np.ndarray) else texts
        texts = texts if all(texts) else [text or "" for text in texts]
        lines = cls.of_lines("\n".join(texts).encode() + b"\n")
        return lines if len(lines) == len(texts) else cls.of([text.encode() for text in texts])

    @classmethod
    def of_lines(cls, text: bytes) -> Self:
        """The lines of `text`, without their line feeds."""
        data = np.frombuffer(bytearray(text), np.uint8)
        ends = np.zeros(np.count_nonzero(data == _NEWLINE) + 1, np.int64)
        _drop_line_feeds(data, ends)
        return cls(data[: ends[-1]], ends)

    @classmethod
    def gather(cls, data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> Self:
        ends = ends_of(sizes)
        gathered = np.empty(ends[-1], np.uint8)
        _gather(data, np.ascontiguousarray(starts), gathered, ends)
        return cls(gathered, ends)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([part.sizes() for part in parts])
        return cls(np.concatenate([part.data for part in parts]), ends_of(sizes))

    def tolist(self) -> list[Any]:
        return [string.decode() or None for string in self]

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

    def __getitem__(self, rows: Any) -> Any:
        """A string, or a Packed for whatever else can index an array."""
        starts, ends = self.ends[:-1][rows], self.ends[1:][rows]
        if not starts.ndim:
            return self.data[starts:ends].tobytes()
        return self.gather(self.data, starts, ends - starts)


def ends_of(sizes: np.ndarray) -> np.ndarray:
    ends = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=ends[1:])
    return ends


@kernel(lean=True)
def _drop_line_feeds(data: np.ndarray, ends: np.ndarray) -> None:
    kept, line = np.uint64(0), 0
    for byte in data:
        if byte == _NEWLINE:
            line += 1
            ends[line] = kept
        else:
            data[kept] = byte
            kept += np.uint64(1)


@kernel(lean=True)
def _gather(data: np.ndarray, starts: np.ndarray, gathered: np.ndarray, ends: np.ndarray) -> None:
    for row, start in enumerate(starts):
        copy(data, start, ends[row + 1] - ends[row], gathered, ends[row])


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
