"""Samples of stored state, one for each format version. Every later release must open them.

`python -m tests.stored_states.sample` writes the sample of a new version. Old ones never change.
"""

import asyncio
import zlib
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import FORMAT_VERSION
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.runtime.owned import OwnedPartition
from stream_hawkes.runtime.sender import Parcel
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.protocol import Fence
from tests.streams import HOUR, T0, forwards, in_time_order, simulated

FOLDER = Path(__file__).parent
NOW = 2e9


class Sample(msgspec.Struct):
    tables: dict[str, dict[bytes, bytes]]
    later_messages: list[bytes]  # they begin with repeats of earlier ones
    later_outputs: list[bytes]  # with those that were still in the outbox


def read(path):
    return msgspec.msgpack.decode(zlib.decompress(path.read_bytes()), type=Sample)


def own(tables):
    settings = Settings()
    fence = Fence(0, "token", 9)
    return OwnedPartition(fence, tables, 1, settings, load_starting_model(settings), Rules())


def feed(owned, messages):
    """Take a worker's steps for these messages, and for the tag reports that they lead to."""
    changes, sent = [], []
    for role in ("events", "relay"):
        start = owned.intake.cursors[role].offset
        records = [
            SimpleNamespace(offset=start + index, timestamp=0, value=value)
            for index, value in enumerate(messages)
        ]
        owned.intake.read(role, records, NOW)
        owned.intake.hear({0: owned.intake.marks()}, NOW)
        sent += owned.unsent()
        owned.note_sent()
        changes.append(owned.step(*owned.intake.release(), NOW, lambda *_: None))
        messages = values_of(owned.unsent(), "relay")
    return changes, values_of(sent + owned.unsent(), "forecasts", "evaluations", "alerts")


def values_of(parcels: list[Parcel], *roles):
    return [value for parcel in parcels if parcel.role in roles for value in parcel.values]


async def _write():
    large = forwards("large", np.linspace(0, 20 * HOUR, 8400).round(), T0 + 40 * HOUR + 60)
    events = in_time_order(
        simulated(start=T0, hours=66, posts_per_hour=5, series=1, bin_s=HOUR), large
    )
    cut = int(np.searchsorted(events.time, T0 + 61 * HOUR))
    messages, store, owned = encode_native(events), MemoryStore(), own({})
    fence, _ = await store.claim(0)
    for part in np.array_split(np.arange(cut), 12):
        for changes in feed(owned, [messages[row] for row in part])[0]:
            fence = await store.commit(fence, changes)
    _, tables = await store.claim(0)
    later = [*[each for each in messages[:cut] if b"event_id" in each][-3:], *messages[cut:]]
    sample = Sample(tables, later, feed(owned, later)[1])
    with (FOLDER / f"format-{FORMAT_VERSION}.msgpack.zz").open("xb") as file:
        file.write(zlib.compress(msgspec.msgpack.encode(sample), 9))


if __name__ == "__main__":
    asyncio.run(_write())
