"""Written dates and times as epoch seconds. Nothing ambiguous is guessed."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from dateutil import parser

from stream_hawkes.formats.refusals import AMBIGUOUS, BAD_TIME, NO_ZONE, Refusal, shown

# 20260302 or 202603020800, which as epoch numbers would lie in the 1970s.
COMPACT_DATE = r"^20\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?$"

_LONGEST = 80
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_CHINESE_DATE = re.compile(r"(\d{4})年(\d\d?)月(\d\d?)日")
# dateutil reads GMT+8 as POSIX does, as west of Greenwich. People and JavaScript mean east.
_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \([^()]*\)$")
_MONTHS = {
    name: f"{number:02}"
    for number, name in enumerate(re.findall("...", "JanFebMarAprMayJunJulAugSepOctNovDec"), 1)
}


def seconds_of_date(text: str, zone: tzinfo | None, order: str | None) -> float:
    if len(text) > _LONGEST:
        raise _not_a_time(text)
    if text[:1].isalpha() and (seconds := seconds_of_twitter_date(text)):
        return seconds
    try:
        moment, has_clock = _read(text, order)
        return seconds_of(moment, zone if has_clock else zone or UTC)
    except (ValueError, ArithmeticError):
        raise _not_a_time(text) from None


def seconds_of(moment: datetime, zone: tzinfo | None) -> float:
    if moment.tzinfo:
        return moment.timestamp()
    if zone is None:
        raise Refusal(NO_ZONE, f"{moment} has no time zone. Name it, as in --timezone UTC")
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first != second:
        raise Refusal(NO_ZONE, f"{moment} falls in a clock change of {zone}. Write its offset")
    return first


def seconds_of_twitter_date(text: str) -> float | None:
    """Read `Mon Mar 02 16:00:00 +0800 2026`, in a tenth of strptime's time and in any locale."""
    try:
        _, month, day, clock, offset, year = text.split(" ")
        moment = datetime.fromisoformat(f"{year}-{_MONTHS[month]}-{day}T{clock}{offset}")
    except (KeyError, ValueError):
        return None
    return moment.timestamp() if moment.tzinfo else None


def _read(text: str, order: str | None) -> tuple[datetime, bool]:
    """The moment, and whether it has a time of day."""
    if len(text) > 8 and text.isdecimal():
        text = f"{text[:8]}T{text[8:]}"
    try:
        return datetime.fromisoformat(text.replace(" UTC", "Z")), len(text) > len("2026-03-02")
    except ValueError:
        return _read_loosely(text, order)


@lru_cache(maxsize=4096)
def _read_loosely(text: str, order: str | None) -> tuple[datetime, bool]:
    plain = _BEFORE_OFFSET.sub("", _CHINESE_DATE.sub(r"\1-\2-\3 ", text))
    plain = _YEAR_LAST.sub(lambda date: _year_first(date, order), plain)
    # dateutil fills what is absent from a default, so two defaults show what the text lacks.
    one, other = (
        parser.parse(plain, default=default, tzinfos=_offset_only)
        for default in (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
    )
    if one.date() != other.date():
        raise ValueError("no full date")
    return one, one.hour == other.hour


def _offset_only(name: str | None, offset_s: int | None) -> int | None:
    """Abbreviations such as CST name several zones, so they count as none."""
    return offset_s


def _year_first(date: re.Match[str], order: str | None) -> str:
    first, mark, second, last = date.groups()
    if order is None:
        if len(last) == 4 and (mark == "." or int(first) > 12 or int(first) == int(second)):
            order = "dmy"
        elif len(last) == 4 and int(second) > 12:
            order = "mdy"
        else:
            raise Refusal(
                AMBIGUOUS,
                f"{date[0]!r} can be read in more than one order. "
                "Say which with --date-order dmy, mdy or ymd",
            )
    part = dict(zip(order, (first, second, last), strict=True))
    year = datetime.strptime(part["y"], "%Y" if len(part["y"]) == 4 else "%y").year
    return datetime(year, int(part["m"]), int(part["d"])).date().isoformat()


def _not_a_time(text: str) -> Refusal:
    return Refusal(BAD_TIME, f"{shown(text)} is neither an epoch number nor a full date and time")
