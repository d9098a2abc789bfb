"""What every output shares."""

import msgspec
import xxhash

VERSION = 1


class Output(msgspec.Struct, tag_field="type", kw_only=True, gc=False):
    id: str
    version: int = VERSION


def output_id(*parts: object) -> str:
    """Name an output by what it is about, so that one sent twice has the same id."""
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(parts))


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
