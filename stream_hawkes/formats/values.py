"""One field's value, as people and programs write it. JSON and tables share these rules."""

import math
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from stream_hawkes.formats import refusals
from stream_hawkes.formats.refusals import KEPT_CHARS, MAX_ID_CHARS, Refusal, shown
from stream_hawkes.formats.tags import Tags, split_tags, within_limits
from stream_hawkes.formats.times import COMPACT_DATE, seconds_of, seconds_of_date
from stream_hawkes.settings.field import duration
from stream_hawkes.settings.input import InputSettings

OTHER_TYPE = "other"
_TYPES = {
    **dict.fromkeys(("forward", "repost", "retweet", "reblog", "boost", "share"), "forward"),
    **{name: name for name in ("post", "volume", "delete")},
}
_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "\\n", "-"}
# Data frames write NaN for an empty cell. In a time or a count it may be a fault, and is refused.
_OPTIONAL = {"posted_at", "event_id", "followers", "stimulus", "bin_s", "tags"}
# What a spreadsheet leaves of a long number.
ROUNDED = r"^\d(?:[.,]\d{1,14})?E\+\d\d$"
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:[%s '’\u00a0\u202f]\d{2,3})*[%s '’\u00a0\u202f]\d{3}"
_NUMBER = {
    mark: re.compile(
        rf"(?:{_GROUPED % (group, group)}|[-+]?\d+|(?=[.,]\d))(?:[{point}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_NARROW = str.maketrans("０１２３４５６７８９．，−", "0123456789.,-")
_TO_PYTHON = {
    "point": str.maketrans("", "", ", '’\u00a0\u202f"),
    "comma": str.maketrans(",", ".", ". '’\u00a0\u202f"),
}


def loose_name(name: str) -> str:
    """Equal for `post_id`, `Post ID` and `postId`."""
    return re.sub(r"[\s_.*:'\"\ufeff-]", "", name.lower())


class Values:
    """Reads a field's value, or raises Refusal. An absent number is NaN, anything else None.

    `usual_point` says that 1.234 needs no second thought, as in JSON and comma-separated files.
    """

    def __init__(self, settings: InputSettings, usual_point: bool = True) -> None:
        self._settings = settings
        self.point_is_decimal = settings.decimal == "point" or (
            usual_point and not settings.decimal
        )
        self._readers: dict[str, Callable[[Any], Any]] = {
            "type": _type,
            **dict.fromkeys(("post_id", "event_id"), identifier),
            "series_id": lambda value: series_name(identifier(value)),
            **dict.fromkeys(("time", "posted_at"), self._time),
            **dict.fromkeys(("count", "stimulus"), self._number),
            "followers": self._followers,
            "bin_s": self._width,
            "tags": _tags,
            **dict.fromkeys(("author", "text", "url"), _description),
        }

    def read(self, name: str, value: Any) -> Any:
        if name in _OPTIONAL and _is_nan(value):
            value = None
        try:
            return self._readers[name](value)
        except Refusal as refusal:
            raise Refusal(refusal.reason, f"{name}: {refusal.detail}") from None

    def _time(self, value: Any) -> float:
        """An epoch number keeps its unit here."""
        zone, order = self._settings.timezone, self._settings.date_order
        if isinstance(value, datetime):
            return seconds_of(value, zone)
        if isinstance(value, date):
            value = value.isoformat()
        if isinstance(value, str):
            value = value.strip()
            if ":" in value:
                return seconds_of_date(value, zone, order)
            if re.match(ROUNDED, value) and Decimal(value.replace(",", ".")) % 1000 == 0:
                raise Refusal(refusals.BAD_TIME, f"{value} was rounded by a spreadsheet")
        if order == "ymd" and re.match(COMPACT_DATE, str(value)):
            return seconds_of_date(str(value), zone, order)
        try:
            return self._number(value)
        except Refusal as refusal:
            if refusal.reason == refusals.AMBIGUOUS:
                raise
            if not isinstance(value, str):
                raise Refusal(refusals.BAD_TIME, f"{shown(value)} is not a time") from None
        return seconds_of_date(value, zone, order)

    def _number(self, value: Any, whole: bool = False) -> float:
        if value is None or (isinstance(value, str) and value.strip().lower() in _NO_VALUE):
            return math.nan
        number = math.nan
        if isinstance(value, str):
            number = self._written_number(value.strip().translate(_NARROW), whole)
        elif type(value) in (int, float, Decimal) and abs(value) < 1e300:
            number = float(value)
        if not math.isfinite(number):
            raise Refusal(refusals.BAD_NUMBER, f"{shown(value)} is not a finite number")
        return number

    def _written_number(self, text: str, whole: bool) -> float:
        if len(text) > 64:
            return math.nan
        marks = [self._settings.decimal] if self._settings.decimal else list(_NUMBER)
        readings = [
            float(text.translate(_TO_PYTHON[mark]))
            for mark in marks
            if _NUMBER[mark].fullmatch(text)
        ]
        if len(set(readings)) < 2 or (self.point_is_decimal and "," not in text):
            return readings[0] if readings else math.nan
        if whole:
            return max(readings, key=abs)
        raise Refusal(
            refusals.AMBIGUOUS,
            f"{text!r} is {readings[0]:g} with --decimal point and {readings[1]:g} with "
            "--decimal comma. Say which",
        )

    def _followers(self, value: Any) -> float:
        """Never refused, as the forward counts without them. The row's checks note a negative."""
        try:
            return self._number(value, whole=True)
        except Refusal:
            return -1.0

    def _width(self, value: Any) -> float:
        try:
            return duration(str(value))
        except ValueError:
            return self._number(value, whole=True)


def _is_nan(value: Any) -> bool:
    return value != value or value in ("NaN", "nan", "NaT")


def identifier(value: Any) -> str | None:
    if value is None:
        return None
    if type(value) in (float, Decimal) and abs(value) < 2**53 and value == int(value):
        value = int(value)
    if type(value) is Decimal and value.as_tuple().exponent == 0:
        value = str(value)
    if type(value) not in (str, int):
        raise Refusal(refusals.BAD_ID, f"{shown(value)} is neither text nor an exact whole number")
    text = str(value)
    if len(text) > MAX_ID_CHARS:
        raise Refusal(refusals.OVER_LIMIT, f"more than {MAX_ID_CHARS} characters")
    return text or None


def series_name(name: Any) -> Any:
    """People type these, and systems differ in how they store an accent."""
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name


def _type(value: Any) -> str | None:
    name = "" if value is None else str(value).strip().lower()
    return None if name in _NO_VALUE else _TYPES.get(name, OTHER_TYPE)


def _tags(value: Any) -> Tags | None:
    if value is None:
        return None
    if isinstance(value, str):
        return within_limits([tag for tag in split_tags(value) if tag.strip()])
    items = value if isinstance(value, list) else [value]
    if any(item is not None and type(item) not in (str, int) for item in items):
        raise Refusal(refusals.WRONG_SHAPE, f"{shown(value)} is not a list of texts")
    return within_limits([str(item) for item in items if item is not None])


def _description(value: Any) -> str | None:
    return (str(value)[:KEPT_CHARS] or None) if type(value) in (str, int, float) else None
