"""How a setting is declared. Its flag, variable, file key and documentation all follow."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, field
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, get_args

_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def setting(
    default: str | None, parse: Callable[[str], Any], help: str, *, many: bool = False
) -> Any:
    """`default` is written as a user would. `parse` raises ValueError saying what it expects.

    With `many` the value is a tuple, given by repeating the flag or with commas.
    """
    metadata = {"default": default, "parse": parse, "help": help, "many": many}
    unset = () if many else None
    return field(
        default=unset if default is None else parse_as(metadata, default), metadata=metadata
    )


def parse_as(metadata: Any, given: Any) -> Any:
    if not metadata["many"]:
        return metadata["parse"](str(given))
    texts = given if isinstance(given, list | tuple) else [given]
    items = (item.strip() for text in texts for item in str(text).split(","))
    return tuple(metadata["parse"](item) for item in items if item)


def as_written(declared: Field[Any], value: Any) -> Any:
    """A value from Python as it would be typed, or a list of such texts."""
    if not declared.metadata["many"] or isinstance(value, str) or not isinstance(value, Iterable):
        return _text(declared, value)
    items = value.items() if isinstance(value, Mapping) else value
    return [_text(declared, item) for item in items]


def _text(declared: Field[Any], value: Any) -> str:
    if type(value).__name__ == "timedelta64":
        value = value.astype("m8[us]").item()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    # Each setting that holds a float is a duration.
    if isinstance(value, Real) and float in (declared.type, *get_args(declared.type)):
        return f"{Decimal(str(value)):f}s"
    return "=".join(part or "" for part in value) if isinstance(value, tuple) else str(value)


def duration(text: str) -> float:
    """Seconds in a text such as 90s, 15m, 6h or 30d."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|w)", text.strip().lower())
    if not match:
        raise ValueError(f"expected a duration such as 90s, 15m, 6h or 30d, not {text!r}")
    return float(match[1]) * _UNIT_SECONDS[match[2]]


def positive_int(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}, not {text!r}")
        return text

    return parse


class Secret(str):
    """Text that never shows in a repr, so never in a logged Settings."""

    def __repr__(self) -> str:
        return "'***'"
