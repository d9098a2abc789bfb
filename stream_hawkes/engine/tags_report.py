"""What a partition tells the owners of its tags."""

import math
from operator import itemgetter
from typing import TypeVar

import msgspec

Key = TypeVar("Key")

MAX_DRIVERS = 5
# Reconnecting sources replay up to an hour.
_CORRECTABLE_S = 3600
_CORRECTABLE_BINS = 24


def recent_bins(bin_s: float) -> int:
    """How many closed bins a late row can still correct."""
    return max(_CORRECTABLE_BINS, 2 * math.ceil(_CORRECTABLE_S / bin_s))


# By tag, the mentions of its leading posts by post id.
Drivers = dict[str, dict[bytes, int]]


class Tally(msgspec.Struct, array_like=True, gc=False):
    """Mentions in one bin, by tag."""

    counts: dict[str, int] = {}
    # Encoded Drivers, as only an alert reads them. For a tag, the last that names it holds.
    drivers: list[bytes] = []

    def read_drivers(self) -> Drivers:
        return {tag: posts for part in self.drivers for tag, posts in _decode_drivers(part).items()}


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


def largest(counts: dict[Key, int], limit: int) -> dict[Key, int]:
    """Largest first. Of equal counts, the one entered first."""
    return dict(sorted(counts.items(), key=itemgetter(1), reverse=True)[:limit])


encode_report = encode_drivers = msgspec.msgpack.Encoder().encode
_decode_drivers = msgspec.msgpack.Decoder(Drivers).decode
decode_report = msgspec.msgpack.Decoder(Report).decode
