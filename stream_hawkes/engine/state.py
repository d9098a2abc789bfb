"""A partition's state as named tables that know what changed since the last commit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

# Raise this, and migrate, whenever the layout of a stored row changes.
FORMAT_VERSION = 1

Row = TypeVar("Row")
Stored = Mapping[str, Mapping[bytes, bytes]]


class TableChanges(NamedTuple):
    """Deletions come first, so a key may be in both."""

    keys: Sequence[bytes]
    values: Sequence[bytes]
    deleted: Sequence[bytes]


Changes = dict[str, TableChanges]


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value.dtype.str, value.shape, value.tobytes()


def _unpack_array(_: type, packed: Any) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()


encode_row: Callable[[Any], bytes] = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode


def row_decoder(row_type: Any) -> Callable[[bytes], Any]:
    """Rows are anything that msgspec can hold, with numeric arrays annotated `np.ndarray`."""
    return msgspec.msgpack.Decoder(row_type, dec_hook=_unpack_array).decode


class Table(Generic[Row]):
    """Rows by key. Read `rows` freely; after changing a row in place, `touch` it.

    The order of `rows` does not survive a restart, so no result may depend on it.
    """

    def __init__(self, rows: dict[str, Row], tracked: bool) -> None:
        self.rows = rows
        self._tracked = tracked
        self._touched: set[str] = set()

    def put(self, key: str, row: Row) -> Row:
        self.rows[key] = row
        self.touch(key)
        return row

    def pop(self, key: str) -> Row | None:
        if key in self.rows:
            self.touch(key)
        return self.rows.pop(key, None)

    def touch(self, key: str) -> None:
        if self._tracked:
            self._touched.add(key)

    def take_changes(self) -> TableChanges:
        rows, touched, self._touched = self.rows, self._touched, set()
        kept = [key for key in touched if key in rows]
        return TableChanges(
            [key.encode() for key in kept],
            [encode_row(rows[key]) for key in kept],
            [key.encode() for key in touched if key not in rows],
        )


class State:
    """Hands each part of the engine its stored tables, and collects their changes.

    With `tracked=False` nothing is recorded, for runs that never commit.
    """

    def __init__(self, stored: Stored | None = None, tracked: bool = True) -> None:
        self.tracked = tracked
        self._stored = dict(stored or {})
        self._sources: list[Callable[[], Changes]] = []

    def table(self, name: str, row_type: type[Row]) -> Table[Row]:
        decode = row_decoder(row_type)
        rows = {key.decode(): decode(row) for key, row in self.stored_rows(name).items()}
        table = Table(rows, self.tracked)
        self.collect_from(lambda: {name: table.take_changes()})
        return table

    def array(self, name: str, unstored: np.ndarray) -> np.ndarray:
        """A small array to change in place. It is stored whole, as a table's only row."""
        committed = self.stored_rows(name).get(b"") or unstored.tobytes()
        array = np.frombuffer(bytearray(committed), unstored.dtype)

        def take_changes() -> Changes:
            nonlocal committed
            before, committed = committed, array.tobytes()
            return {name: TableChanges([b""], [committed], [])} if committed != before else {}

        self.collect_from(take_changes)
        return array

    def stored_rows(self, name: str) -> Mapping[bytes, bytes]:
        """Hand over a table's bytes once, to a part that packs its own rows."""
        return self._stored.pop(name, {})

    def collect_from(self, take_changes: Callable[[], Changes]) -> None:
        self._sources.append(take_changes)

    def take_changes(self) -> Changes:
        return {
            name: changes
            for take in self._sources
            for name, changes in take().items()
            if changes.keys or changes.deleted
        }
