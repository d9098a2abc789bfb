"""A DataFrame or a dict of columns as events."""

import time
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from stream_hawkes.errors import InputError
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.tables import decode_table
from stream_hawkes.settings import Settings

_FAILURES = (pa.ArrowException, TypeError, ValueError, OverflowError)


def decode_frame(frame: Any, settings: Settings) -> Decoded:
    try:
        table = _table_of(frame)
    except _FAILURES as error:
        raise InputError(f"Cannot read the table: {error}") from None
    return decode_table(table, "table", settings, time.time())


def _table_of(frame: Any) -> pa.Table:
    if isinstance(frame, dict):
        # A second attempt would find an iterator used up.
        frame = {name: list(c) if isinstance(c, Iterator) else c for name, c in frame.items()}
    try:
        return pa.table(frame)
    except _FAILURES:
        if not hasattr(frame, "items"):
            raise
    mended = frame.copy()
    for name, cells in frame.items():
        mended[name] = _of_one_type(cells)
    return pa.table(mended)


def _of_one_type(cells: Any) -> Any:
    """A column that mixes numbers and text becomes text, as it would be in a file."""
    try:
        pa.array(cells, from_pandas=True)
    except _FAILURES:
        return [None if cell is None or cell != cell else str(cell) for cell in cells]
    return cells
