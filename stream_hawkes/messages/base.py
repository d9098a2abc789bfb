"""What every output shares."""

from itertools import repeat
from typing import Any

import msgspec
import xxhash

VERSION = 1

_encode = msgspec.json.Encoder().encode


class Output(msgspec.Struct, tag_field="type", kw_only=True, gc=False):
    id: str
    version: int = VERSION


def output_id(*parts: object) -> str:
    """Name an output by what it is about, so that one sent twice has the same id."""
    return xxhash.xxh3_128_hexdigest(_encode(parts))


def output_ids(kind: str, *columns: list[Any]) -> list[str]:
    """`output_id(kind, ...)` for each row of the columns."""
    return list(map(xxhash.xxh3_128_hexdigest, map(_encode, zip(repeat(kind), *columns))))


class Rejected(Output, tag="rejected", kw_only=True):
    """A message that could not be used."""

    reason: str  # one of a few fixed phrases, so that it can be counted
    detail: str
    source: str
    position: int
    message: str | None = None


def reject(
    reason: str, detail: str, source: str, position: int, message: str | None = None
) -> Rejected:
    position = int(position)
    return Rejected(
        id=output_id("rejected", source, position),
        reason=reason,
        detail=detail,
        source=source,
        position=position,
        message=message,
    )
