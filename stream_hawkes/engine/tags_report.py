"""What a partition tells the owners of its tags."""

import math
from operator import itemgetter

import msgspec

MAX_DRIVERS = 5
# Reconnecting sources replay up to an hour.
_CORRECTABLE_S = 3600
_CORRECTABLE_BINS = 24


def recent_bins(bin_s: float) -> int:
    """How many closed bins a late row can still correct."""
    return max(_CORRECTABLE_BINS, 2 * math.ceil(_CORRECTABLE_S / bin_s))


class Tally(msgspec.Struct, array_like=True, gc=False):
    """Mentions in one bin: by tag, and for a tag's leading posts by post."""

    counts: dict[str, int] = {}
    drivers: dict[str, dict[str, int]] = {}


class Counted(msgspec.Struct, array_like=True, gc=False):
    """A partition's whole count so far, never a difference, so a repeat changes nothing."""

    due: int
    bin: int
    tally: Tally


class Report(msgspec.Struct, array_like=True, gc=False):
    source: int
    counted: list[Counted] = []
    heard: list[int] = []  # bins in which the source had events, tagged or not
    closed: float = -math.inf  # everything due before this bin has now been reported


def largest(counts: dict[str, int], limit: int) -> dict[str, int]:
    """Largest first. Of equal counts, the one entered first."""
    return dict(sorted(counts.items(), key=itemgetter(1), reverse=True)[:limit])


encode_report = msgspec.msgpack.Encoder().encode
decode_report = msgspec.msgpack.Decoder(Report).decode
