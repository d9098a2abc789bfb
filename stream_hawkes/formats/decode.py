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
from stream_hawkes.formats.message import Message, Volume, as_events
from stream_hawkes.formats.native import LooseParser
from stream_hawkes.formats.platforms.common import Faults
from stream_hawkes.formats.refusals import Refusal
from stream_hawkes.formats.screening import screened
from stream_hawkes.messages.base import Rejected
from stream_hawkes.settings.input import InputSettings

__all__ = ["Decoded", "Decoder"]

Parser = Callable[[bytes], Any]

EMPTY = "empty"
_NOT_ONE_ROW = {list, str, Refusal}
_FAILURES = (Refusal, ValueError, RecursionError)
_NOT_FINITE = re.compile(rb":\s*(NaN|-?Infinity)\s*[,}]")
_LONE_SURROGATE = re.compile(rb"(?i)\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]")


class Decoder:
    def __init__(self, settings: InputSettings) -> None:
        self._format = settings.format
        # Each parser takes what the one before it could not. The last one names the cause.
        self._parsers: list[Parser]
        if settings.format != "native":
            if settings.field:
                raise InputError(f"--field maps your own JSON, so drop --format {settings.format}")
            self._platform = import_module(f"{__package__}.platforms.{settings.format}")
            self._parsers = [self._platform.parse]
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
        usable, too_big = screened(values)
        parsed, retried = self._parse(usable)
        for index, refusal in too_big.items():
            parsed[index] = refusal
        positions = offsets = np.asarray(positions, np.int64)
        received_at = np.ascontiguousarray(received_at, np.float64)

        rejected: list[Rejected] = []
        skipped: Counter[str] = Counter()
        # Clean native messages give one row each, so only the others need a look.
        rest_are_rows = len(self._parsers) > 1 or _NOT_ONE_ROW.isdisjoint(map(type, parsed))
        suspects = retried if rest_are_rows else range(len(parsed))
        odd = [index for index in suspects if type(parsed[index]) in _NOT_ONE_ROW]
        origins: Any = range(len(values))
        if odd:
            for index in odd:
                if isinstance(result := parsed[index], Refusal):
                    rejected.append(rejection(result, source, positions[index], values[index]))
                elif isinstance(result, str):
                    skipped[result] += 1
            parsed, origins = _flattened(parsed, odd)
            positions, received_at = positions[origins], received_at[origins]

        if self._format == "native":
            events = as_events(parsed, source, positions, received_at)
        else:
            faults: Faults = {}
            events = self._platform.as_events(parsed, faults)
            events.position, events.received_at = positions, received_at
            events.source.fill(source)
            if faults:
                refused = {origins[row]: faults[row] for row in sorted(faults, reverse=True)}
                rejected += (
                    rejection(why, source, offsets[index], values[index])
                    for index, why in refused.items()
                )
                kept = ~np.isin(origins, list(refused))
                events, origins = events[kept], np.asarray(origins)[kept]
        return checked(Decoded(events, rejected, skipped), lambda row: values[origins[row]])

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

    def _retry(self, value: bytes) -> Any:
        if not (value := value.removeprefix(codecs.BOM_UTF8).strip()):
            return EMPTY
        for parse in self._parsers[1:-1]:
            try:
                return parse(value)
            except _FAILURES:
                pass
        try:
            return self._parsers[-1](value)
        except _FAILURES as error:
            return self._explained(value, error)

    def _explained(self, value: bytes, error: Exception) -> Refusal:
        if isinstance(error, Refusal):
            return error.bare()
        if isinstance(error, RecursionError):
            return refusals.too_deep()
        if isinstance(error, msgspec.ValidationError):
            return Refusal(refusals.WRONG_SHAPE, f"as --format {self._format}: {error}"[:300])
        try:
            value.decode()
        except UnicodeDecodeError as broken:
            return Refusal(refusals.BROKEN_TEXT, f"{broken.reason} at byte {broken.start}")
        if _NOT_FINITE.search(value):
            return Refusal(refusals.BROKEN_JSON, "NaN and Infinity are not JSON. Write null")
        if _LONE_SURROGATE.search(value):
            return Refusal(refusals.BROKEN_TEXT, "a \\u escape is half of a surrogate pair")
        return Refusal(refusals.BROKEN_JSON, str(error))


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
