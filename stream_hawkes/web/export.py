"""CSV that a spreadsheet opens as plain values."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from stream_hawkes.web.reader import Json

# A spreadsheet set to semicolons or tabs does not honour our quotes, and starts a cell there too.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "\x00\ufeff]*[=+\-@＝＋－＠])|^(?=\s)""")
_TIME_COLUMNS = {"time", "posted_at", "started_at"}


def to_csv(columns: Sequence[str], rows: Iterable[Json]) -> bytes:
    """With a byte-order mark, without which Excel misreads Chinese."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(name, row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, tuple):
        value = " ".join(value)
    if isinstance(value, str):
        return _FORMULA_START.sub("'", value)
    if column in _TIME_COLUMNS and value is not None:
        return datetime.fromtimestamp(value, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, float):
        return "" if value != value else f"{value:.4f}".rstrip("0").rstrip(".")
    return value
