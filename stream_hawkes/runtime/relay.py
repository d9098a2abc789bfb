"""What is said to a partition on the relay topic."""

from collections.abc import Iterator

import msgspec
import numpy as np

from stream_hawkes.engine.state import encode_row, row_decoder
from stream_hawkes.events import COLUMNS, Details, Events

_LARGEST_BYTES = 800_000
_MOST_ROWS = 2_000
_OBJECT_COLUMNS = ("key", "event_id", "tags", "details", "source")


class TagReport(msgspec.Struct, tag=1, array_like=True):
    report: bytes


class Rows(msgspec.Struct, tag=2, array_like=True):
    """Events that were read on partition `sender` of the topic that has `role`."""

    role: str
    sender: int
    order: np.ndarray
    numbers: dict[str, np.ndarray]
    key: list[str]
    event_id: list[str | None]
    tags: list[tuple[str, ...] | None]
    details: list[Details | None]
    source: list[str]

    def events(self) -> Events:
        objects = {name: getattr(self, name) for name in _OBJECT_COLUMNS}
        return Events.of(len(self.key), **self.numbers, **objects).packed()


class FileEnd(msgspec.Struct, tag=3, array_like=True):
    """From `publish`: all up to this event time has been written, for thin partitions too."""

    time: float


open_envelope = row_decoder(TagReport | Rows | FileEnd)


def tag_envelope(report: bytes) -> bytes:
    return encode_row(TagReport(report))


def row_envelopes(role: str, sender: int, events: Events, order: np.ndarray) -> Iterator[bytes]:
    """In order, each small enough for Kafka."""
    # The owner knows a repeat by its position, so the rows of one message are never split.
    half = int(np.searchsorted(events.position, events.position[len(events) // 2]))
    if len(events) <= _MOST_ROWS or not half:
        numbers = {name: getattr(events, name) for name in COLUMNS if name not in _OBJECT_COLUMNS}
        objects = {name: getattr(events, name).tolist() for name in _OBJECT_COLUMNS}
        envelope = encode_row(Rows(role, sender, order, numbers, **objects))
        if len(envelope) <= _LARGEST_BYTES or not half:
            yield envelope
            return
    yield from row_envelopes(role, sender, events[:half], order[:half])
    yield from row_envelopes(role, sender, events[half:], order[half:])
