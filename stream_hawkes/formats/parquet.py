"""Parquet files, a batch of rows at a time."""

from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stream_hawkes.errors import InputError
from stream_hawkes.formats.columns import choose_columns
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.tables import TableDecoder
from stream_hawkes.settings.input import InputSettings

_BATCH_ROWS = 100_000


def read_parquet(
    stream: IO[bytes], source: str, settings: InputSettings, now: Callable[[], float]
) -> Iterator[Decoded]:
    """A row's position is its number, from 1. A struct's members are columns named `a.b`."""
    decoder = TableDecoder(source, settings)
    try:
        file = pq.ParquetFile(stream, pre_buffer=False)
        names = _flat(file.schema_arrow.empty_table()).column_names
        wanted = {field: names[at] for field, at in choose_columns(names, source, settings).items()}
        row = 1
        for batch in file.iter_batches(_BATCH_ROWS, columns=sorted(set(wanted.values()))):
            table = _flat(pa.table(batch))
            columns = {field: table[name].combine_chunks() for field, name in wanted.items()}
            yield decoder.decode(columns, np.arange(row, row + len(table)), now(), lambda _: None)
            row += len(table)
    except (pa.ArrowException, OSError, OverflowError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {source} as Parquet: {error}") from None


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(column.type) for column in table.schema):
        table = table.flatten()
    return table
