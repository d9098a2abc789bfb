"""CSV and its relatives. Arrow reads a block of regular lines, and `csv` one that is not."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from stream_hawkes.formats import refusals
from stream_hawkes.formats.columns import choose_columns, lacking, match_columns
from stream_hawkes.formats.decoded import Decoded, rejection
from stream_hawkes.formats.refusals import MAX_MESSAGE_BYTES, MAX_ROW_LINES, Refusal
from stream_hawkes.formats.tables import TableDecoder
from stream_hawkes.messages.base import Rejected
from stream_hawkes.settings.input import InputSettings

_DELIMITERS = ",\t;| "
# Latin-1 maps bytes to characters one to one, so `csv` splits them and leaves them as they are.
_AS_IS = "latin-1"

csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: list[str]
    matched: int
    usable: bool


def as_header(line: bytes, settings: InputSettings) -> Header:
    """The line split by the delimiter that gives it the most known names."""
    text = line[:65536].decode(errors="replace").lstrip("#")
    headers = []
    for delimiter in _DELIMITERS:
        names = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        matches = match_columns(names, settings)
        # Among words, a title such as "Count by time" would pass for a header.
        if delimiter != " " or len(matches) == len(names) > 1:
            headers.append(Header(delimiter, names, len(matches), not lacking(matches, settings)))
    return max(headers, key=lambda header: (header.usable, header.matched, len(header.names)))


class DelimitedReader:
    def __init__(self, header: Header, source: str, settings: InputSettings) -> None:
        self._header, self._source = header, source
        self._columns = choose_columns(header.names, source, settings)
        self._table = TableDecoder(source, settings, usual_point=header.delimiter != ";")

    def read(
        self, blocks: Iterator[bytes], line: int, now: Callable[[], float]
    ) -> Iterator[Decoded]:
        """`blocks` hold whole lines, of which the first is number `line`."""
        unfinished = b""
        for block in chain(blocks, [None]):
            if not (text := unfinished + (block or b"")):
                continue
            lines = cache(partial(text.splitlines, keepends=True))
            rejected: list[Rejected] = []
            if regular := self._split_regular(text):
                columns, used = regular
                positions, unfinished = np.arange(line, line + used), b""
            else:
                columns, positions, used = self._split(lines(), line, block is None, rejected)
                unfinished = b"".join(lines()[used:])
            decoded = self._table.decode(columns, positions, now(), partial(_quote, lines, line))
            decoded.rejected = sorted(rejected + decoded.rejected, key=lambda one: one.position)
            line += used
            yield decoded

    def _split_regular(self, text: bytes) -> tuple[dict[str, pa.Array], int] | None:
        """The columns and their length, if each line is one full row within the size limit."""
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        if not len(ends) or np.diff(ends, prepend=0).max() > MAX_MESSAGE_BYTES:
            return None
        last_line = text[text.rfind(b"\n", 0, -1) + 1 :]
        delimiter = self._header.delimiter
        spaced_quote = b'"' in text and f'{delimiter} "'.encode() in text
        if last_line.count(b'"') % 2 or spaced_quote or delimiter == " ":
            return None
        names = [str(at) for at in range(len(self._header.names))]
        wanted = {names[at]: pa.binary() for at in self._columns.values()}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(text),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(text) + 1
                ),
                arrow_csv.ParseOptions(delimiter=delimiter),
                arrow_csv.ConvertOptions(
                    column_types=wanted,
                    include_columns=list(wanted),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(ends) + (not text.endswith(b"\n")):
            return None
        columns = {field: table[names[at]].combine_chunks() for field, at in self._columns.items()}
        return columns, len(table)

    def _split(
        self, lines: list[bytes], first_line: int, at_end: bool, rejected: list[Rejected]
    ) -> tuple[dict[str, pa.Array], np.ndarray, int]:
        """The columns, each row's line, and how many lines they took."""
        rows, starts, used = [], [], 0
        for start, used, row in self._rows(lines, at_end):  # noqa: B007
            if isinstance(row, Refusal):
                quoted = lines[start].rstrip(b"\r\n")
                rejected.append(rejection(row, self._source, first_line + start, quoted))
            elif row:
                rows.append(row)
                starts.append(first_line + start)
        columns = {
            field: pa.array([row[at].encode(_AS_IS) or None for row in rows], pa.binary())
            for field, at in self._columns.items()
        }
        return columns, np.array(starts, np.int64), used

    def _rows(
        self, lines: list[bytes], at_end: bool
    ) -> Iterator[tuple[int, int, list[str] | Refusal]]:
        """Each row with its range of lines. Stops at a quoted cell that may go on in later lines.

        A broken row costs its first line only: reading starts again at the next.
        """
        texts = [line.decode(_AS_IS) for line in lines]
        start = 0

        def from_start() -> Iterator[str]:
            for at in range(start, len(texts)):
                if at - start >= MAX_ROW_LINES:
                    raise csv.Error(f"it spans {MAX_ROW_LINES:,} lines")
                yield texts[at]

        while start < len(texts):
            offset = start
            reader = csv.reader(
                from_start(), delimiter=self._header.delimiter, skipinitialspace=True, strict=True
            )
            try:
                for row in reader:
                    end = offset + reader.line_num
                    yield start, end, self._fitted(row, texts[start:end])
                    start = end
            except csv.Error as error:
                if "end of data" in str(error) and not at_end:
                    return
                too_long = len(texts[start]) > MAX_MESSAGE_BYTES
                broken = Refusal(refusals.BROKEN_ROW, f"a quote is not closed properly: {error}")
                yield start, start + 1, refusals.too_long() if too_long else broken
                start += 1

    def _fitted(self, row: list[str], lines: list[str]) -> list[str] | Refusal:
        """The row at the header's width, or no cells for a blank one."""
        width = len(self._header.names)
        if sum(map(len, lines)) > MAX_MESSAGE_BYTES:
            return refusals.too_long()
        if len(row) == width:
            return row
        if not "".join(row).strip():
            return []
        cut_off = len(row) < width and not lines[-1].endswith(("\n", "\r"))
        if cut_off or "".join(row[width:]).strip():
            return Refusal(refusals.BROKEN_ROW, f"{len(row)} cells under {width} column names")
        return row + [""] * (width - len(row))


def _quote(lines: Callable[[], list[bytes]], first_line: int, position: int) -> bytes:
    return lines()[position - first_line].rstrip(b"\r\n")
