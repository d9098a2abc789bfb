"""Whole columns of dates and of ids as epoch seconds, with NaN for text of any other form.

One at a time, a message's two dates cost as much as its JSON.
"""

import numpy as np

from stream_hawkes.jit import kernel


def _ascii(text: str) -> np.ndarray:
    """One byte for each character."""
    return np.frombuffer(text.encode("ascii", "replace"), np.uint8)


# A form is the lowest and the highest character that each place may hold.
_RFC_3339 = np.array([_ascii("1000-00-00T00:00:00"), _ascii("2999-19-39T29:59:59")])
_CREATED_AT = np.array(
    [_ascii("Aaa Aaa 00 00:00:00 +0000 1000"), _ascii("Zzz Zzz 39 29:59:59 +1959 2999")]
)
_MONTHS = np.array(
    [int.from_bytes(name) for name in b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()]
)
_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_ZERO, _NINE, _POINT, _SLASH, _UTC = b"09./Z"

_TID_CHARS = 13
_TID_DIGITS = np.full(128, -1)
_TID_DIGITS[_ascii("234567abcdefghijklmnopqrstuvwxyz")] = range(32)

_X_EPOCH_MS = 1288834974657
# Ids from before November 2010 are counters, all below this, and hold no time.
_FIRST_TIMED_X_ID = 30_000_000_000


def seconds_of_rfc3339s(texts: list[str]) -> np.ndarray:
    """`2026-03-02T08:00:00.000Z`, with any fraction of a second or none."""
    return _read_rfc3339s(*_joined(texts))


def seconds_of_created_ats(texts: list[str]) -> np.ndarray:
    """`Mon Mar 02 16:00:00 +0800 2026`."""
    return _read_created_ats(*_joined(texts))


def seconds_in_tids(uris: list[str]) -> np.ndarray:
    """The TID that ends an at:// URI is microseconds and then 10 more bits, in base 32."""
    return _read_tids(*_joined(uris))


def seconds_in_x_ids(ids: list[str]) -> np.ndarray:
    """An id is milliseconds and then 22 more bits."""
    return _read_x_ids(*_joined(ids))


def _joined(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    return _ascii("".join(texts)), np.fromiter(map(len, texts), np.int64, len(texts))


@kernel
def _read_rfc3339s(text: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    seconds, end = np.empty(len(sizes)), 0
    for row in range(len(sizes)):
        at, end = end, end + sizes[row]
        seconds[row], point, zone = np.nan, at + _RFC_3339.shape[1], end - 1
        if zone < point or text[zone] != _UTC or not _fits(text, at, _RFC_3339):
            continue
        micros, places = 0, zone - point - 1
        if zone > point:
            if text[point] != _POINT or not 1 <= places <= 6:
                continue
            micros = _number(text, point + 1, zone) * 10 ** (6 - places)
        year, month = _number(text, at, at + 4), _number(text, at + 5, at + 7)
        whole = _epoch_s(year, month, _number(text, at + 8, at + 10), text, at + 11)
        if micros >= 0:
            seconds[row] = (whole * 1e6 + micros) / 1e6
    return seconds


@kernel
def _read_created_ats(text: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    seconds, end = np.empty(len(sizes)), 0
    for row in range(len(sizes)):
        at, end = end, end + sizes[row]
        seconds[row] = np.nan
        if sizes[row] != _CREATED_AT.shape[1] or not _fits(text, at, _CREATED_AT):
            continue
        name, month = text[at + 4] << 16 | text[at + 5] << 8 | text[at + 6], 0
        for index in range(12):
            month += (index + 1) * (_MONTHS[index] == name)
        year, day = _number(text, at + 26, end), _number(text, at + 8, at + 10)
        east_h, east_min = _number(text, at + 21, at + 23), _number(text, at + 23, at + 25)
        seconds[row] = _epoch_s(year, month, day, text, at + 11) - 3600 * east_h - 60 * east_min
    return seconds


@kernel
def _read_tids(text: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    seconds, end = np.empty(len(sizes)), 0
    for row in range(len(sizes)):
        end += sizes[row]
        seconds[row], at = np.nan, end - _TID_CHARS
        if sizes[row] <= _TID_CHARS or text[at - 1] != _SLASH:
            continue
        micros, lowest = 0, 0
        for place in range(at, end):
            digit = _TID_DIGITS[text[place]]
            lowest = min(lowest, digit)
            if place < end - 2:
                micros = 32 * micros + digit
        if lowest == 0 and _TID_DIGITS[text[at]] < 16:
            seconds[row] = micros / 1e6
    return seconds


@kernel
def _read_x_ids(text: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    seconds, end = np.empty(len(sizes)), 0
    for row in range(len(sizes)):
        at, end = end, end + sizes[row]
        # Past 2^63 the number wraps to below zero.
        number = _number(text, at, end) if sizes[row] <= 19 else 0
        timed = number >= _FIRST_TIMED_X_ID
        seconds[row] = ((number >> 22) + _X_EPOCH_MS) / 1000 if timed else np.nan
    return seconds


@kernel
def _epoch_s(year: int, month: int, day: int, text: np.ndarray, clock_at: int) -> float:
    """From 1970 to 2099, when every fourth year is a leap year. The clock is `00:00:00`."""
    if not (1970 <= year < 2100 and 1 <= month <= 12):
        return np.nan
    is_leap = year % 4 == 0
    days = _DAYS_BEFORE_MONTH[month - 1] + (is_leap and month > 2) + day - 1
    if day < 1 or days >= _DAYS_BEFORE_MONTH[month] + (is_leap and month >= 2):
        return np.nan
    days += 365 * (year - 1970) + (year - 1969) // 4
    hour, minute = _number(text, clock_at, clock_at + 2), _number(text, clock_at + 3, clock_at + 5)
    second = _number(text, clock_at + 6, clock_at + 8)
    if hour > 23:
        return np.nan
    return 86400.0 * days + 3600 * hour + 60 * minute + second


@kernel
def _fits(text: np.ndarray, at: int, form: np.ndarray) -> bool:
    fits = True
    for place in range(form.shape[1]):
        fits &= (form[0, place] <= text[at + place]) & (text[at + place] <= form[1, place])
    return fits


@kernel
def _number(text: np.ndarray, start: int, end: int) -> int:
    """-1 unless all are digits."""
    number = 0
    for place in range(start, end):
        if not _ZERO <= text[place] <= _NINE:
            return -1
        number = 10 * number + (text[place] - _ZERO)
    return number
