"""Short ways to read input and to look at the result."""

import json
from collections import Counter

import numpy as np

from stream_hawkes.events import Events
from stream_hawkes.formats.decode import Decoded, Decoder
from stream_hawkes.formats.files import read_files
from stream_hawkes.settings import Settings

T = 1772438400  # 2026-03-02T08:00:00Z
NOW = T + 400 * 86400.0
_CONTENT = (
    *("key", "time", "posted_at", "event_id", "followers", "tags", "details"),
    *("count", "stimulus", "bin_s"),
)


def decode(*messages, **flags):
    values = [m if m is None or isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    decoder = Decoder(Settings.load(**flags))
    return decoder.decode(values, "topic/0", np.arange(len(values)), np.full(len(values), NOW))


def together(chunks):
    chunks = list(chunks)
    return Decoded(
        Events.concat([chunk.events for chunk in chunks]),
        [rejected for chunk in chunks for rejected in chunk.rejected],
        sum((chunk.skipped for chunk in chunks), Counter()),
    )


def read(*paths, **flags):
    return together(read_files(paths, Settings.load(**flags), NOW))


def rows(decoded):
    """Each row as a dict of what it has."""
    events = decoded.events
    return [
        {"kind": ("forward", "post", "volume", "delete")[events.kind[row]]}
        | {
            name: value
            for name in _CONTENT
            if (value := getattr(events, name)[row]) is not None and value == value
        }
        for row in range(len(events))
    ]


def faults(decoded):
    return [(rejected.position, rejected.reason) for rejected in decoded.rejected]
