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
        if hasattr(frame, "items"):
            frame = frame.copy()
            for name, cells in list(frame.items()):
                frame[name] = _of_one_type(cells)
        table = pa.table(frame)
    except _FAILURES as error:
        raise InputError(f"Cannot read the table: {error}") from None
    return decode_table(table, "table", settings, time.time())


def _of_one_type(cells: Any) -> Any:
    """A column that mixes numbers and text becomes text, as it would be in a file."""
    cells = list(cells) if isinstance(cells, Iterator) else cells
    try:
        pa.array(cells, from_pandas=True)
    except _FAILURES:
        return [None if cell is None or cell != cell else str(cell) for cell in cells]
    return cells
