"""A table's columns to events. Arrow converts clean columns, and `Values` reads the rest."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_hawkes.errors import InputError
from stream_hawkes.events import FORWARD, VOLUME, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.checks import checked
from stream_hawkes.formats.decoded import Decoded, rejection
from stream_hawkes.formats.message import KINDS
from stream_hawkes.formats.native import OTHER_MESSAGE, POST_FIELDS, VOLUME_FIELDS
from stream_hawkes.formats.refusals import Refusal, shown
from stream_hawkes.formats.tags import NORMAL_TAGS
from stream_hawkes.formats.values import ROUNDED, Values, loose_name
from stream_hawkes.settings.input import FIELDS, InputSettings

_NUMBERS = ("time", "posted_at", "followers", "count", "stimulus", "bin_s")
_TIMES = ("time", "posted_at")
_IDS = ("post_id", "series_id", "event_id")
_DETAILS = ("author", "text", "url")
_OTHER_KIND, _UNSTATED_KIND = 254, 255


def match_columns(names: Sequence[str], settings: InputSettings) -> dict[str, list[int]]:
    """The columns that could hold each field. An exact name wins over a loose one."""
    loose = [loose_name(name) for name in names]
    matches = {}
    for field, wanted in ({name: name for name in FIELDS} | dict(settings.field)).items():
        exact = [at for at, name in enumerate(names) if name == wanted]
        found = exact or [at for at, name in enumerate(loose) if name == loose_name(wanted)]
        if wanted and found:
            matches[field] = found
    return matches


def lacking(fields: Any, settings: InputSettings) -> str | None:
    """The first field without which a table of `fields` gives no event."""
    for field, path in settings.field:
        if path and field not in fields:
            return field
    if not {"post_id", "series_id", "count"} & set(fields):
        return "post_id"
    if "time" not in fields and not {"type", "posted_at"} <= set(fields):
        return "time"
    if not {"post_id", "count", "stimulus"} & set(fields):
        return "count"
    return None


def choose_columns(names: Sequence[str], source: str, settings: InputSettings) -> dict[str, int]:
    matches = match_columns(names, settings)
    if field := lacking(matches, settings):
        wanted = dict(settings.field).get(field) or field
        raise InputError(
            f"Nothing in {source} is usable: it has no column {wanted!r} among "
            f"{', '.join(map(shown, names[:30]))}. Name the column, as in --field {field}=NAME."
        )
    for field, found in matches.items():
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns for {field}. Rename all but one.")
    return {field: found[0] for field, found in matches.items()}


@dataclass(frozen=True)
class TableDecoder:
    source: str
    settings: InputSettings
    values: Values

    def decode(
        self,
        columns: dict[str, pa.Array],
        positions: np.ndarray,
        received_at: float,
        quote: Callable[[int], bytes | None],
    ) -> Decoded:
        """`columns` are by field, with text as UTF-8 bytes or strings. `quote` takes a position."""
        size = len(positions)
        read, faults = {}, {}
        for field, column in columns.items():
            read[field], faults[field] = self._column(field, column)
        if not {"post_id", "series_id"} & read.keys():
            read["series_id"] = np.full(size, Path(self.source).name.partition(".")[0], object)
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
        events = checked(kept, rejected, lambda row: quote(kept.position[row]))
        rejected.sort(key=lambda one: one.position)
        return Decoded(events, rejected, skipped)

    def _column(self, field: str, column: pa.Array) -> tuple[np.ndarray, dict[int, Refusal]]:
        """The column's values, and the rows at which it has none that can be used."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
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
            distinct, rows = encoded.dictionary, encoded.indices.to_numpy()
        except pa.ArrowNotImplementedError:
            distinct, rows = column, np.arange(len(column))
        values = np.full(len(distinct), np.nan if field in _NUMBERS else None)
        refused = {}
        for at, value in enumerate(distinct.to_pylist()):
            try:
                values[at] = self._cell(field, value)
            except Refusal as refusal:
                refused[at] = refusal.with_traceback(None)
        faulty = np.flatnonzero(np.isin(rows, list(refused))).tolist() if refused else []
        return values[rows], {row: refused[rows[row]] for row in faulty}

    def _cell(self, field: str, value: Any) -> Any:
        if isinstance(value, bytes):
            try:
                value = value.decode()
            except UnicodeDecodeError:
                detail = f"{field}: {shown(value)} is not UTF-8. Name the file's --encoding"
                raise Refusal(refusals.BROKEN_TEXT, detail) from None
        if isinstance(value, str):
            value = value.strip()
            if field in _IDS and "E+" in value and re.match(ROUNDED, value):
                raise Refusal(refusals.BAD_ID, f"{field}: {value} was rounded by a spreadsheet")
            if field in ("event_id", "tags") and value in ("NA", "NULL", "null", "\\N"):
                value = None
        value = self.values.read(field, value)
        if field == "type":
            return KINDS.get(value, _OTHER_KIND) if value else _UNSTATED_KIND
        return NORMAL_TAGS[value] if field == "tags" else value

    def _clean_numbers(self, field: str, column: pa.Array) -> np.ndarray | None:
        """The whole column at once, where `Values` would read each cell the same way."""
        if pa.types.is_binary(column.type) or pa.types.is_string(column.type):
            if field in _TIMES and self.settings.date_order:
                return None
            column = self._parsed(field, column.cast(pa.string()))
        if pa.types.is_timestamp(column.type) and column.type.tz and field in _TIMES:
            microseconds = column.cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64())
            return microseconds.to_numpy(zero_copy_only=False) / 1e6
        if pa.types.is_integer(column.type) or (
            pa.types.is_floating(column.type) and pc.all(pc.is_finite(column)).as_py()
        ):
            return column.to_numpy(zero_copy_only=False).astype(np.float64)
        return None

    def _parsed(self, field: str, text: pa.Array) -> pa.Array:
        """Text as numbers or instants. Arrow is slow to fail, so the first cell picks the type."""
        first = pc.drop_null(text)[:1].to_pylist()
        if field in _TIMES and first and ":" in first[0]:
            return text.cast(pa.timestamp("us", "UTC"))
        if pc.all(pc.ascii_is_decimal(text), min_count=0).as_py():
            return text.cast(pa.int64())
        if self.values.point_is_decimal and not pc.any(pc.match_substring(text, "E")).as_py():
            return text.cast(pa.float64())
        return text


def _clean_ids(column: pa.Array) -> np.ndarray | None:
    if pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return None
    text = column.cast(pa.string())
    plain = pc.match_substring_regex(text, r"^[\w:/.@-]{1,200}$")
    absent = pc.is_in(text, pa.array(["NA", "NULL", "null"]))
    if pc.all(plain, min_count=0).as_py() and not pc.any(absent).as_py():
        return text.to_numpy(zero_copy_only=False, writable=True)
    return None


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
