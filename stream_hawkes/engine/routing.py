"""Which partition owns a post or a series: the one Kafka's Java partitioner picks for its id."""

from collections.abc import Sequence

import numpy as np

from stream_hawkes.jit import kernel


def partitions_of(keys: Sequence[str] | np.ndarray, partitions: int) -> np.ndarray:
    if partitions == 1 or not len(keys):
        return np.zeros(len(keys), np.int64)
    keys = keys.tolist() if isinstance(keys, np.ndarray) else keys
    text = np.frombuffer("".join(keys).encode(), np.uint8)
    characters = np.fromiter(map(len, keys), np.int64, len(keys))
    return _murmur2_each(text, characters) % partitions


@kernel
def _murmur2_each(utf8: np.ndarray, characters: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(characters), np.int64)
    end = 0
    for row in range(len(characters)):
        start = end
        for _ in range(characters[row]):
            lead = utf8[end]
            end += 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
        hashes[row] = _murmur2(utf8, start, end) & 0x7FFFFFFF
    return hashes


@kernel
def _murmur2(data: np.ndarray, start: int, end: int) -> int:
    multiplier, low_32 = 0x5BD1E995, 0xFFFFFFFF
    digest = 0x9747B28C ^ (end - start)
    for at in range(start, end, 4):
        word = 0
        for byte in range(min(4, end - at)):
            word |= int(data[at + byte]) << (8 * byte)
        if end - at >= 4:
            word = word * multiplier & low_32
            word = (word ^ word >> 24) * multiplier & low_32
            digest = (digest * multiplier & low_32) ^ word
        else:
            digest = (digest ^ word) * multiplier & low_32
    digest = (digest ^ digest >> 13) * multiplier & low_32
    return digest ^ digest >> 15


def partition_of(key: str, partitions: int) -> int:
    return int(partitions_of([key], partitions)[0])
