"""The limits on a JSON message's size and depth, applied before it is parsed."""

import re
from typing import Any

import numpy as np

from stream_hawkes.formats import refusals
from stream_hawkes.formats.refusals import MAX_MESSAGE_BYTES, MAX_NESTING, Refusal
from stream_hawkes.jit import kernel

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
# With this bit set, square brackets are braces.
_TO_BRACE = 32
_OPEN, _CLOSE = b"{}"


def screened(values: list[Any]) -> tuple[list[bytes], dict[int, Refusal]]:
    """The values, with None and those past a limit made empty, and why the latter were."""
    try:
        longest = max(map(len, values), default=0)
    except TypeError:
        return screened([value or b"" for value in values])
    if longest <= 2 * MAX_NESTING:
        return values, {}
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    openings = _count_openings(np.frombuffer(b"".join(values), np.uint8), sizes)
    suspects = np.flatnonzero((sizes > MAX_MESSAGE_BYTES) | (openings > MAX_NESTING)).tolist()
    refused = {index: why for index in suspects if (why := _past_limit(values[index]))}
    if refused:
        values = [b"" if index in refused else value for index, value in enumerate(values)]
    return values, refused


def _past_limit(value: bytes) -> Refusal | None:
    if len(value) > MAX_MESSAGE_BYTES:
        return refusals.too_long()
    marks = np.frombuffer(_STRINGS.sub(b"", value), np.uint8) | _TO_BRACE
    depths = np.cumsum((marks == _OPEN).astype(np.int8) - (marks == _CLOSE))
    too_deep = len(value) > 2 * MAX_NESTING and depths.max(initial=0) > MAX_NESTING
    return refusals.too_deep() if too_deep else None


@kernel
def _count_openings(joined: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    openings = np.empty(len(sizes), np.int64)
    start = 0
    for index in range(len(sizes)):
        message = joined[start : start + sizes[index]]
        count = np.int32(0)
        for at in range(len(message)):
            count = np.int32(count + (np.uint8(message[at] | _TO_BRACE) == _OPEN))
        openings[index] = count
        start += sizes[index]
    return openings
