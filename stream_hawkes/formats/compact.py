"""Events that wait in memory. Most columns of a file hold one value, and are kept as just that."""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_hawkes.events import COLUMNS, Events

# About what the objects behind an event_id or a description take.
_OBJECT_BYTES = 150


def compacted(events: Events) -> Events:
    return Events(
        *(_repeated(one, len(one)) if _is_constant(one) else one for one in _columns(events))
    )


def expanded(events: Events) -> Events:
    return Events(*(np.require(one, requirements=["C", "W"]) for one in _columns(events)))


def take(events: Events, rows: np.ndarray) -> Events:
    """`rows` are indices."""
    return Events(
        *(one[rows] if one.strides[0] else _repeated(one, len(rows)) for one in _columns(events))
    )


def joined(parts: Sequence[Events]) -> Events:
    return Events(*map(_joined, zip(*map(_columns, parts), strict=True)))


def bytes_held(events: Events) -> int:
    objects = sum(bool(one.strides[0]) for one in (events.event_id, events.details))
    return len(events) * (sum(one.strides[0] for one in _columns(events)) + _OBJECT_BYTES * objects)


def _columns(events: Events) -> Iterator[np.ndarray]:
    return (getattr(events, name) for name in COLUMNS)


def _is_constant(column: np.ndarray) -> bool:
    """By bytes, so that NaN equals NaN and objects are compared by identity."""
    first = column[:1].tobytes()
    return all(part.tobytes() == first * len(part) for part in (column[:64], column))


def _repeated(column: np.ndarray, size: int) -> np.ndarray:
    return np.broadcast_to(column[:1].copy(), size)


def _joined(columns: Sequence[np.ndarray]) -> np.ndarray:
    firsts = {column[:1].tobytes() for column in columns}
    if len(firsts) == 1 and not any(column.strides[0] for column in columns):
        return _repeated(columns[0], sum(map(len, columns)))
    return np.concatenate(columns)
