"""Which partition owns a post or a series: the one Kafka's Java partitioner picks for its id."""

from typing import Any

import numpy as np

from stream_hawkes.jit import int64, kernel
from stream_hawkes.packed import Packed


def partitions_of(keys: Any, partitions: int) -> np.ndarray:
    """`keys` are whatever `Packed.of_texts` takes."""
    hashes = np.zeros(len(keys), np.int32)
    if partitions > 1:
        keys = Packed.of_texts(keys)
        _murmur2_each(keys.data, keys.ends, hashes)
    return hashes % partitions


@kernel(lean=True)
def _murmur2_each(data: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    multiplier, low_32 = 0x5BD1E995, 0xFFFFFFFF
    for row in range(len(hashes)):
        key = data[ends[row] : ends[row + 1]]
        digest, whole = 0x9747B28C ^ len(key), len(key) // 4
        for at in range(whole):
            word = _little_endian(key[4 * at :], 4) * multiplier & low_32
            word = (word ^ word >> 24) * multiplier & low_32
            digest = (digest * multiplier & low_32) ^ word
        if len(key) % 4:
            digest = (digest ^ _little_endian(key[4 * whole :], len(key) % 4)) * multiplier & low_32
        digest = (digest ^ digest >> 13) * multiplier & low_32
        hashes[row] = (digest ^ digest >> 15) & 0x7FFFFFFF


@kernel(inline="always")
def _little_endian(data: np.ndarray, size: int) -> int:
    word = 0
    for byte in range(size):
        word |= int64(data[byte]) << 8 * byte
    return word


def partition_of(key: str, partitions: int) -> int:
    return int(partitions_of([key], partitions)[0])
