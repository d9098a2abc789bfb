"""What every reader returns."""

from collections import Counter
from dataclasses import dataclass, field

from stream_hawkes.events import Events
from stream_hawkes.formats.refusals import Refusal
from stream_hawkes.messages.base import Rejected, reject

_QUOTED_BYTES = 4096


@dataclass(slots=True)
class Decoded:
    events: Events = field(default_factory=lambda: Events.of(0))
    rejected: list[Rejected] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def rejection(refusal: Refusal, source: str, position: int, message: bytes | None) -> Rejected:
    quoted = None if message is None else message[:_QUOTED_BYTES].decode(errors="replace")
    return reject(refusal.reason, refusal.detail, source, position, quoted)
