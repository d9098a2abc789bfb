"""How a table writes numbers and dates, where its own cells leave no doubt.

One `1.5` shows what `1.234` means, and one `31/01/2026` what `01/02/2026` means.
"""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from stream_hawkes.formats.times import COMPACT_DATE
from stream_hawkes.settings.input import InputSettings

_DECIMAL = r"[%(mark)s](\d\d?|\d{4,})\s*$|(\d{4}|^\s*0)[%(mark)s]|[%(group)s]\d{3}[.,]"
_DECIMAL_MARKS = {
    "point": _DECIMAL % {"mark": ".", "group": ","},
    "comma": _DECIMAL % {"mark": ",", "group": "."},
}
_DATE_ORDERS = {
    "dmy": r"^\s*(1[3-9]|[23]\d)[/-]\d\d?[/-]\d{4}",
    "mdy": r"^\s*\d\d?[/-](1[3-9]|[23]\d)[/-]\d{4}",
}


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.binary(), pa.string(), pa.large_string())


def with_conventions(settings: InputSettings, columns: dict[str, pa.Array]) -> InputSettings:
    """`settings`, with what they leave open taken from the columns."""
    amounts = [columns[name] for name in ("count", "stimulus", "followers") if name in columns]
    times = [columns[name] for name in ("time", "posted_at") if name in columns]
    return replace(
        settings,
        decimal=settings.decimal or _only_one_shown(_DECIMAL_MARKS, amounts),
        date_order=settings.date_order or _date_order(times),
    )


def _date_order(columns: list[pa.Array]) -> str | None:
    for column in columns:
        if pa.types.is_integer(column.type) or is_text(column):
            # The first rows spare most tables a search through all.
            first = column[:100] if is_text(column) else column[:100].cast(pa.string())
            if pc.any(pc.match_substring_regex(first, r"^\s*\d\d?[/-]")).as_py():
                return _only_one_shown(_DATE_ORDERS, columns)
            if pc.all(pc.match_substring_regex(first, COMPACT_DATE)).as_py():
                return "ymd"
    return None


def _only_one_shown(signs: dict[str, str], columns: list[pa.Array]) -> str | None:
    distinct = [column.unique() for column in columns if is_text(column)]
    shown = [
        name
        for name, sign in signs.items()
        if any(pc.any(pc.match_substring_regex(cells, sign)).as_py() for cells in distinct)
    ]
    return shown[0] if len(shown) == 1 else None
