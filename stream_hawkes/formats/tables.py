"""A table's columns to events. Arrow converts clean columns, and `Values` reads the rest."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_hawkes.errors import InputError
from stream_hawkes.events import FORWARD, VOLUME, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.checks import checked
from stream_hawkes.formats.columns import choose_columns, count_beside_post_id
from stream_hawkes.formats.conventions import is_text, with_conventions
from stream_hawkes.formats.decoded import Decoded, rejection
from stream_hawkes.formats.message import KINDS
from stream_hawkes.formats.native import OTHER_MESSAGE, POST_FIELDS, VOLUME_FIELDS
from stream_hawkes.formats.refusals import Refusal, shown
from stream_hawkes.formats.tags import NORMAL_TAGS
from stream_hawkes.formats.values import ROUNDED, Values
from stream_hawkes.settings.input import InputSettings

_NUMBERS = ("time", "posted_at", "followers", "count", "stimulus", "bin_s")
_TIMES = ("time", "posted_at")
_IDS = ("post_id", "series_id", "event_id")
_DETAILS = ("author", "text", "url")
_ABSENT = ("NA", "<NA>", "N/A", "NULL", "null", "None", "NaN", "nan", "\\N")
_DAY_OF_2000, _DAY_OF_2050 = 36526, 54789
_OTHER_KIND, _UNSTATED_KIND = 254, 255


def decode_table(table: pa.Table, source: str, settings: InputSettings, now: float) -> Decoded:
    """A table in memory, in its own order. A row's position is its number, from 1."""
    chosen = choose_columns(table.column_names, source, settings)
    columns = {field: table.column(at).combine_chunks() for field, at in chosen.items()}
    positions = np.arange(1, len(table) + 1)
    return TableDecoder(source, settings).decode(columns, positions, now, lambda _: None)


class TableDecoder:
    """Decodes one table, a batch of rows after another."""

    def __init__(self, source: str, settings: InputSettings, usual_point: bool = True) -> None:
        self.source, self.settings, self._usual_point = source, settings, usual_point
        self.values = Values(settings, usual_point)
        self._has_rows = False

    def decode(
        self,
        columns: dict[str, pa.Array],
        positions: np.ndarray,
        received_at: float,
        quote: Callable[[int], bytes | None],
    ) -> Decoded:
        """`columns` are by field, with text as UTF-8 bytes or strings. `quote` takes a position."""
        size = len(positions)
        columns = {field: _plain(column) for field, column in columns.items()}
        self.settings = with_conventions(self.settings, columns)
        self.values = Values(self.settings, self._usual_point)
        read, faults = {}, {}
        for field, column in columns.items():
            read[field], faults[field] = self._column(field, column)
        if not {"post_id", "series_id"} & read.keys():
            read["series_id"] = np.full(size, Path(self.source.removesuffix(".gz")).stem, object)
        elif "series_id" not in read and np.any(read.get("count", 0) > 1):
            raise count_beside_post_id(self.source)
        kind = _kinds(read, size)
        is_volume = kind == VOLUME
        events = _events(
            read, kind, source=self.source, position=positions, received_at=received_at
        )

        skipped: Counter[str] = Counter()
        dropped = kind == _OTHER_KIND
        if others := int(dropped.sum()):
            skipped[OTHER_MESSAGE] = others
        refused: dict[int, Refusal] = {}
        for field, faulty in faults.items():
            for row, refusal in faulty.items():
                used = VOLUME_FIELDS if is_volume[row] else POST_FIELDS
                if not dropped[row] and (field in used or field in ("post_id", "series_id")):
                    refused.setdefault(row, refusal)
        for row in np.flatnonzero(~events.key.astype(bool) & ~dropped).tolist():
            if row in refused:
                continue
            dropped[row] = True
            name = "series_id" if is_volume[row] else "post_id"
            if not any(_written(column[row].as_py()) for column in columns.values()):
                continue
            if path := dict(self.settings.field).get(name):
                skipped[f"nothing at {path}"] += 1
            else:
                refused[row] = Refusal(refusals.MISSING, f"no {name}")

        rejected = [
            rejection(refusal, self.source, positions[row], quote(positions[row]))
            for row, refusal in refused.items()
        ]
        dropped[list(refused)] = True
        kept = events[~dropped] if dropped.any() else events
        decoded = checked(Decoded(kept, rejected, skipped), lambda row: quote(kept.position[row]))
        if not self._has_rows and _are_day_numbers(events := decoded.events):
            raise InputError(
                f"{self.source}: times such as {events.time[0]:.10g} look like a spreadsheet's "
                "day numbers. Format those cells as dates and save the file again."
            )
        self._has_rows |= len(decoded.events) > 0
        return decoded

    @property
    def _compact_dates(self) -> bool:
        return self.settings.date_order == "ymd"

    def _column(self, field: str, column: pa.Array) -> tuple[np.ndarray, dict[int, Refusal]]:
        """The column's values, and the rows at which it has none that can be used."""
        try:
            clean = self._clean_numbers(field, column) if field in _NUMBERS else None
            if field == "event_id":
                clean = _clean_ids(column)
        except pa.ArrowException:
            clean = None
        if clean is not None:
            return clean, {}

        # Each distinct value is read once, so equal ids also share one str.
        try:
            encoded = column.dictionary_encode(null_encoding="encode")
            distinct, rows = encoded.dictionary, np.from_dlpack(encoded.indices).astype(np.intp)
        except pa.ArrowNotImplementedError:
            distinct, rows = column, np.arange(len(column))
        values = np.full(len(distinct), np.nan if field in _NUMBERS else None)
        refused = {}
        for at, value in enumerate(distinct.to_pylist()):
            try:
                values[at] = self._cell(field, value)
            except Refusal as refusal:
                refused[at] = refusal.bare()
        faulty = np.flatnonzero(np.isin(rows, list(refused))).tolist() if refused else []
        return values[rows], {row: refused[rows[row]] for row in faulty}

    def _cell(self, field: str, value: Any) -> Any:
        if isinstance(value, bytes):
            if (
                field in _NUMBERS
                and value.isdigit()
                and len(value) < 20
                and not self._compact_dates
            ):
                return float(value)
            try:
                value = value.decode()
            except UnicodeDecodeError:
                detail = f"{field}: {shown(value)} is not UTF-8. Name the file's --encoding"
                raise Refusal(refusals.BROKEN_TEXT, detail) from None
        if isinstance(value, str):
            # Fixed-width exports pad with NUL.
            value = value.rstrip("\0").strip()
            if field in _IDS and "E+" in value and re.match(ROUNDED, value):
                raise Refusal(refusals.BAD_ID, f"{field}: {value} was rounded by a spreadsheet")
            if field in ("event_id", "tags") and value in _ABSENT:
                value = None
        value = self.values.read(field, value)
        if field == "type":
            return KINDS.get(value, _OTHER_KIND) if value else _UNSTATED_KIND
        return NORMAL_TAGS[value] if field == "tags" else value

    def _clean_numbers(self, field: str, column: pa.Array) -> np.ndarray | None:
        """The whole column at once, where `Values` would read each cell the same way."""
        if field in _TIMES and self._compact_dates:
            return None
        if is_text(column):
            column = self._parsed(field, column.cast(pa.string()))
        if pa.types.is_timestamp(column.type) and column.type.tz and field in _TIMES:
            microseconds = column.cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64())
            return _floats(microseconds) / 1e6
        if pa.types.is_integer(column.type) or (
            pa.types.is_floating(column.type) and pc.all(pc.is_finite(column)).as_py()
        ):
            return _floats(column)
        return None

    def _parsed(self, field: str, text: pa.Array) -> pa.Array:
        """Text as numbers or instants. Arrow is slow to fail, so the first cell picks the type."""
        first = text.drop_null()[:1].to_pylist()
        if field in _TIMES and first and ":" in first[0]:
            return text.cast(pa.timestamp("us", "UTC"))
        if pc.all(pc.ascii_is_decimal(text), min_count=0).as_py():
            return text.cast(pa.int64())
        if self.values.point_is_decimal and not pc.any(pc.match_substring(text, "E")).as_py():
            return text.cast(pa.float64())
        return text


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _are_day_numbers(events: Events) -> bool:
    """Whether the times are a spreadsheet's days since 1900, and not seconds counted from 0."""
    times = events.time[~np.isnan(events.time)]
    if len(times) < 3 or times.min() < _DAY_OF_2000 or times.max() > _DAY_OF_2050:
        return False
    return bool((times % np.where(events.kind[0] == VOLUME, 60, 1)).any())


def _clean_ids(column: pa.Array) -> np.ndarray | None:
    if pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return None
    text = column.cast(pa.string())
    plain = pc.match_substring_regex(text, r"^[\w:/.@-]{1,200}$")
    absent = pc.match_substring_regex(text, f"^({'|'.join(map(re.escape, _ABSENT))})$")
    if pc.all(plain, min_count=0).as_py() and not pc.any(absent).as_py():
        return np.fromiter(text.to_pylist(), object, len(text))
    return None


def _floats(column: pa.Array) -> np.ndarray:
    """Through DLPack, because Arrow's to_numpy takes the time to import pandas if it is there."""
    if not column.null_count:
        return np.from_dlpack(column).astype(np.float64)
    floats = np.full(len(column), np.nan)
    if column.null_count < len(column):
        floats[np.from_dlpack(column.is_valid().cast(pa.uint8())) == 1] = _floats(
            column.drop_null()
        )
    return floats


def _written(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str | bytes) else cell is not None


def _kinds(read: dict[str, np.ndarray], size: int) -> np.ndarray:
    kind = np.full(size, FORWARD if "post_id" in read else VOLUME, np.uint8)
    if "post_id" in read and "series_id" in read:
        volume = ~read["post_id"].astype(bool)
        for amount in {"count", "stimulus"} & read.keys():
            volume |= ~np.isnan(read[amount])
        kind[volume & read["series_id"].astype(bool)] = VOLUME
    if "type" in read:
        stated = read["type"].copy()
        stated[np.equal(stated, np.array(None))] = _OTHER_KIND
        stated = stated.astype(np.uint8)
        kind = np.where(stated == _UNSTATED_KIND, kind, stated)
    return kind


def _events(read: dict[str, np.ndarray], kind: np.ndarray, **origin: Any) -> Events:
    """Give each row only the fields of its kind."""
    size, is_volume = len(kind), kind == VOLUME
    for field in read.keys() - {"type", "time"}:
        unused = ~is_volume if field in ("series_id", *VOLUME_FIELDS) else is_volume
        read[field][unused] = np.nan if field in _NUMBERS else None
    ids = [read[name] for name in ("series_id", "post_id") if name in read]
    columns: dict[str, Any] = {
        name: read[name] for name in (*_NUMBERS, "event_id", "tags") if name in read
    }
    if read.keys() & _DETAILS:
        parts = (read[name].tolist() if name in read else [None] * size for name in _DETAILS)
        columns["details"] = [
            Details(*three) if any(three) else None for three in zip(*parts, strict=True)
        ]
    key = np.where(is_volume, *ids) if len(ids) == 2 else ids[0]
    return Events.of(size, kind=kind, key=key, **columns, **origin)
