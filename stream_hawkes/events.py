"""Input as columns: what formats produce and the engine consumes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import msgspec
import numpy as np

from stream_hawkes.packed import Packed

FORWARD, POST, VOLUME, DELETE = range(4)


class Details(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a message says about the original post, for people to read."""

    author: str | None = None
    text: str | None = None
    url: str | None = None


@dataclass(slots=True)
class Events:
    """Equally long columns, one row per message, in arrival order.

    Times are epoch seconds. An absent number is NaN and an absent object is None.
    """

    kind: np.ndarray  # uint8: FORWARD, POST, VOLUME or DELETE
    key: Any  # str: the post_id or series_id
    time: np.ndarray  # a post's is its posted_at, a volume's its bin's start; a delete may lack it
    posted_at: np.ndarray
    event_id: Any  # str
    followers: np.ndarray
    tags: np.ndarray  # non-empty tuple of distinct str
    details: np.ndarray  # Details
    count: np.ndarray
    stimulus: np.ndarray
    bin_s: np.ndarray
    received_at: np.ndarray  # when it reached us: no row moves a clock past this
    source: np.ndarray  # str: a file's name, or "topic/partition"
    position: np.ndarray  # int64: the line in that file, or the offset

    @classmethod
    def of(cls, size: int, **columns: Any) -> Self:
        """Build `size` rows. A column is an array, a list or one value for every row."""
        built = {}
        for name, (dtype, absent) in _COLUMN_TYPES.items():
            values = columns.pop(name, absent)
            if isinstance(values, np.ndarray):
                built[name] = np.ascontiguousarray(values, dtype)
            elif isinstance(values, list):
                built[name] = np.fromiter(values, dtype, size)
            else:
                built[name] = np.empty(size, dtype)
                built[name].fill(values)
        return cls(**built, **columns)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        if len(parts) <= 1:
            return parts[0] if parts else cls.of(0)
        return cls(*(_joined([getattr(part, name) for part in parts]) for name in COLUMNS))

    def packed(self) -> Self:
        """The same rows for the engine, with their ids as Packed columns.

        Objects that outlive the processor's cache slow every allocation that comes after them.
        """
        return replace(self, key=Packed.of_texts(self.key), event_id=Packed.of_texts(self.event_id))

    def parts(self, rows: int = 20_000) -> Iterator[Self]:
        """Slices that bound how many outputs are held at once."""
        if len(self) <= rows:
            return iter([self] if len(self) else [])
        return (self[start : start + rows] for start in range(0, len(self), rows))

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in COLUMNS))

    def __len__(self) -> int:
        return len(self.kind)


def is_present(objects: np.ndarray) -> np.ndarray:
    """Which are not None. Their addresses say so far sooner than asking each."""
    return np.frombuffer(objects.tobytes(), np.uintp) != id(None)


def _joined(columns: list[Any]) -> Any:
    return Packed.concat(columns) if isinstance(columns[0], Packed) else np.concatenate(columns)


COLUMNS = tuple(column.name for column in fields(Events))
_COLUMN_TYPES: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(COLUMNS, (np.float64, np.nan)),
    **dict.fromkeys(("key", "event_id", "tags", "details"), (object, None)),
    "kind": (np.uint8, FORWARD),
    "received_at": (np.float64, np.inf),
    "source": (object, ""),
    "position": (np.int64, 0),
}
