"""JSON objects from columns, byte for byte as msgspec writes them from structs.

Outputs are mostly lists of numbers, and a Python object for each number costs several
times what the forecast does. So those lists go straight from their arrays to text.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_hawkes import packed
from stream_hawkes.jit import int64, kernel
from stream_hawkes.packed import Packed

ANY, WHOLE, TEN_THOUSANDTHS, BOOLEAN = range(4)

_LONGEST_NUMBER = 22
_LARGEST_DECIMAL = 1e10
_FEW_VALUES = 64  # fewer are not worth a kernel's call
_NEWLINE, _COMMA, _POINT, _ZERO, _OPEN, _CLOSE = b"\n,.0[]"
_BOOLEANS = np.frombuffer(b"falsetrue", np.uint8)
_encoder = msgspec.json.Encoder()


class Lists(NamedTuple):
    """A list for each object: the first entries of that row of `values`, none of them negative."""

    values: np.ndarray
    kind: int = WHOLE


def encode_objects(fields: dict[str, Any], lengths: np.ndarray) -> list[bytes]:
    """A field is a list with a value for each object, `Lists`, a dict of fields or a constant.

    All of an object's `Lists` have its entry of `lengths`.
    """
    between, texts, lists, kinds = [b""], [], [], []
    for part in _parts(fields):
        if isinstance(part, bytes):
            between[-1] += part
            continue
        between.append(b"")
        if isinstance(part, Lists):
            lists.append(part.values)
        else:
            texts.append(_encoder.encode_lines(part))
        kinds.append(part.kind if isinstance(part, Lists) else ANY)
    fixed, text = Packed.of(between), Packed.of(texts)
    most = len(lengths) * (len(fixed.data) + 2 * len(lists)) + len(text.data)
    written = np.empty(most + _LONGEST_NUMBER * len(lists) * int(lengths.sum()), np.uint8)
    ends = np.zeros(len(lengths) + 1, np.int64)
    numbers = np.array(lists, np.int64)
    columns = np.array(kinds), text.data, text.ends, numbers, lengths.astype(np.int64)
    _write_objects(fixed.data, fixed.ends, *columns, written, ends)
    return list(Packed(written[: ends[-1]], ends))


def encode_decimals(values: np.ndarray) -> msgspec.Raw:
    """One list of numbers that have at most four decimals."""
    if len(values) < _FEW_VALUES or not 0 <= values.min() <= values.max() <= _LARGEST_DECIMAL:
        return msgspec.Raw(_encoder.encode(values.tolist()))
    room = np.empty(2 + _LONGEST_NUMBER * len(values), np.uint8)
    size = _write_list(np.rint(values * 10_000).astype(np.int64), TEN_THOUSANDTHS, room)
    return msgspec.Raw(room[:size].tobytes())


def _parts(fields: dict[str, Any]) -> Iterator[bytes | list[Any] | Lists]:
    yield b"{"
    for index, (name, field) in enumerate(fields.items()):
        yield b"," * (index > 0) + _encoder.encode(name) + b":"
        if isinstance(field, dict):
            yield from _parts(field)
        else:
            yield field if isinstance(field, list | Lists) else _encoder.encode(field)
    yield b"}"


@kernel(uses=[packed], lean=True)
def _write_objects(
    fixed: np.ndarray,
    fixed_ends: np.ndarray,
    kinds: np.ndarray,
    text: np.ndarray,
    next_lines: np.ndarray,
    numbers: np.ndarray,
    lengths: np.ndarray,
    written: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Alternate the `fixed` pieces with a line from a column of `text`, or a row of `numbers`."""
    at = int64(0)
    for row, length in enumerate(lengths):
        texts = lists = 0
        for column in range(len(kinds) + 1):
            size = fixed_ends[column + 1] - fixed_ends[column]
            packed.copy(fixed, fixed_ends[column], size, written, at)
            at += size
            if column == len(kinds):
                ends[row + 1] = at
            elif kinds[column] == ANY:
                size = _write_line(text[next_lines[texts] :], written[at:])
                next_lines[texts] += size + 1
                at, texts = at + size, texts + 1
            else:
                at += _write_list(numbers[lists, row, :length], kinds[column], written[at:])
                lists += 1


# Each of these writes at the start of `room`, and returns how much.


@kernel(inner=True)
def _write_line(text: np.ndarray, room: np.ndarray) -> int:
    for at in range(len(text)):
        if text[at] == _NEWLINE:
            return at
        room[at] = text[at]
    return len(text)


@kernel(uses=[packed], lean=True)
def _write_list(values: np.ndarray, kind: int, room: np.ndarray) -> int:
    room[0], at = _OPEN, 1
    for value in values:
        if kind == WHOLE:
            at += _write_whole(value, room[at:])
        elif kind == BOOLEAN:
            packed.copy(_BOOLEANS, 5 * value, 5 - value, room, at)
            at += 5 - value
        else:
            at += _write_whole(value // 10_000, room[at:])
            _write_whole(10_000 + value % 10_000, room[at:])
            room[at], point = _POINT, at
            at += 5
            while room[at - 1] == _ZERO and at > point + 2:
                at -= 1
        room[at] = _COMMA
        at += 1
    at += len(values) == 0
    room[at - 1] = _CLOSE
    return at


@kernel(inner=True, forceinline=True)
def _write_whole(value: int, room: np.ndarray) -> int:
    rest, ten = np.uint64(value), np.uint64(10)
    digits, bound = 1, ten
    while rest >= bound and digits < 20:
        digits, bound = digits + 1, bound * ten
    for place in range(digits):
        room[np.uint64(digits - 1 - place)] = np.uint64(_ZERO) + rest % ten
        rest //= ten
    return digits
