"""JSON messages to events, in any `--format`. A bad message costs only itself."""

import codecs
import re
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.errors import InputError
from stream_hawkes.formats import refusals
from stream_hawkes.formats.checks import checked
from stream_hawkes.formats.decoded import Decoded, rejection
from stream_hawkes.formats.message import Message, Parsed, Volume, as_events
from stream_hawkes.formats.native import LooseParser
from stream_hawkes.formats.refusals import MAX_MESSAGE_BYTES, MAX_NESTING, Refusal
from stream_hawkes.messages.base import Rejected
from stream_hawkes.settings.input import InputSettings

__all__ = ["Decoded", "Decoder"]

Parser = Callable[[bytes], Parsed]

EMPTY = "empty"
_FAILURES = (Refusal, msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class Decoder:
    def __init__(self, settings: InputSettings) -> None:
        self._format = settings.format
        # Each parser takes what the one before it could not. The last one names the cause.
        self._parsers: list[Parser]
        if settings.format != "native":
            if settings.field:
                raise InputError(f"--field maps your own JSON, so drop --format {settings.format}")
            self._parsers = [import_module(f"{__package__}.platforms.{settings.format}").parser()]
        elif settings.field:
            self._parsers = [LooseParser(settings)]
        else:
            clean = msgspec.json.Decoder(Message).decode, msgspec.json.Decoder(Volume).decode
            self._parsers = [*clean, LooseParser(settings)]

    def decode(
        self, values: list[Any], source: str, positions: np.ndarray, received_at: np.ndarray
    ) -> Decoded:
        """Decode `values`, which are bytes or None. Never raises for what they hold.

        Rows keep the order of their messages, and those of one message share its position.
        """
        usable, too_big = _screened(values)
        parsed, retried = self._parse(usable)
        for index, refusal in too_big.items():
            parsed[index] = refusal
        positions = np.asarray(positions, np.int64)
        received_at = np.ascontiguousarray(received_at, np.float64)

        rejected: list[Rejected] = []
        skipped: Counter[str] = Counter()
        suspects = retried if len(self._parsers) > 1 else range(len(parsed))
        odd = [index for index in suspects if type(parsed[index]) not in (Message, Volume)]
        origins: Any = range(len(values))
        if odd:
            for index in odd:
                if isinstance(result := parsed[index], Refusal):
                    rejected.append(rejection(result, source, positions[index], values[index]))
                elif isinstance(result, str):
                    skipped[result] += 1
            parsed, origins = _flattened(parsed, odd)
            positions, received_at = positions[origins], received_at[origins]

        events = as_events(parsed, source, positions, received_at)
        events = checked(events, rejected, lambda row: values[origins[row]])
        rejected.sort(key=lambda one: one.position)
        return Decoded(events, rejected, skipped)

    def _parse(self, values: list[bytes]) -> tuple[list[Any], list[int]]:
        """One result for each value, and which values the first parser could not take."""
        parsed: list[Any] = []
        retried = []
        remaining = map(self._parsers[0], values)
        while True:
            try:
                # The loop runs in C. After a failure, both the list and the map carry on.
                parsed.extend(remaining)
            except _FAILURES:
                retried.append(len(parsed))
                parsed.append(self._retry(values[len(parsed)]))
            else:
                return parsed, retried

    def _retry(self, value: bytes) -> Parsed | Refusal:
        if not (value := value.removeprefix(codecs.BOM_UTF8).strip()):
            return EMPTY
        for parse in self._parsers[1:] or self._parsers:
            try:
                return parse(value)
            except Refusal as refusal:
                failure = refusal.with_traceback(None)
            except RecursionError:
                failure = _too_deep()
            except UnicodeDecodeError as error:
                failure = Refusal(refusals.BROKEN_TEXT, error.reason)
            except msgspec.ValidationError as error:
                failure = Refusal(
                    refusals.WRONG_SHAPE, f"as --format {self._format}: {error}"[:300]
                )
            except msgspec.DecodeError as error:
                failure = Refusal(refusals.BROKEN_JSON, _cause(value, error))
        return failure


def _cause(value: bytes, error: msgspec.DecodeError) -> str:
    if re.search(rb":\s*(NaN|-?Infinity)\s*[,}]", value):
        return "NaN and Infinity are not JSON. Write null or leave the field out"
    return str(error)


def _screened(values: list[Any]) -> tuple[list[bytes], dict[int, Refusal]]:
    """The values with None and those past a limit emptied, and the refusals of the latter."""
    try:
        longest = max(map(len, values), default=0)
    except TypeError:
        return _screened([value or b"" for value in values])
    if longest <= 2 * MAX_NESTING:
        return values, {}
    refused = {
        index: refusal
        for index, value in enumerate(values)
        if len(value) > 2 * MAX_NESTING and (refusal := _past_limit(value))
    }
    if refused:
        values = [b"" if index in refused else value for index, value in enumerate(values)]
    return values, refused


def _past_limit(value: bytes) -> Refusal | None:
    if len(value) > MAX_MESSAGE_BYTES:
        return refusals.too_long()
    if value.count(b"{") + value.count(b"[") > MAX_NESTING:
        # Setting bit 5 makes braces of square brackets.
        marks = np.frombuffer(_STRINGS.sub(b"", value), np.uint8) | 32
        depths = np.cumsum((marks == ord("{")).astype(np.int8) - (marks == ord("}")))
        if depths.max(initial=0) > MAX_NESTING:
            return _too_deep()
    return None


def _too_deep() -> Refusal:
    return Refusal(refusals.OVER_LIMIT, f"nested more than {MAX_NESTING} deep")


def _flattened(parsed: list[Any], odd: list[int]) -> tuple[list[Any], np.ndarray]:
    """Only the messages, and the index that each came from. `odd` results are not one message."""
    messages: list[Any] = []
    repeats = np.ones(len(parsed), np.intp)
    start = 0
    for index in odd:
        several = parsed[index] if isinstance(parsed[index], list) else []
        messages += parsed[start:index]
        messages += several
        repeats[index], start = len(several), index + 1
    return messages + parsed[start:], np.repeat(np.arange(len(parsed)), repeats)
