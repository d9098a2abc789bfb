"""Events into the input topics, each on the partition that owns it."""

import math
import time
from collections.abc import AsyncIterator, Callable, Sequence

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.state import encode_row
from stream_hawkes.events import VOLUME
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.formats.files import read_files
from stream_hawkes.formats.tally import Tally
from stream_hawkes.runtime.connections import kafka_options
from stream_hawkes.runtime.relay import FileEnd
from stream_hawkes.runtime.sender import Parcel, open_sender
from stream_hawkes.runtime.sources import open_source
from stream_hawkes.runtime.topics import NATIVE_HEADER, prepare_topics
from stream_hawkes.settings import Settings

# Marks a batch from Jetstream with the cursor before it: all that is earlier was acknowledged.
_CURSOR_HEADER = "stream-hawkes-cursor"


async def publish(
    sources: Sequence[str], settings: Settings, tally: Tally, advance: Callable[[int], None]
) -> None:
    partitions = await prepare_topics(settings)
    from_bluesky = list(sources) == ["bluesky"]
    cursor_us = await _last_cursor(settings, partitions) if from_bluesky else None
    is_live = from_bluesky or list(sources) == ["-"]
    batches = open_source(sources[0], settings, cursor_us) if is_live else _files(sources, settings)
    # On a topic of a platform's messages, ours have to stand out.
    is_foreign = from_bluesky or settings.format != "native" or settings.field
    end = -math.inf
    async with open_sender(settings, idempotent=True) as sender:
        async for decoded in batches:
            events, headers = decoded.events, [NATIVE_HEADER] if is_foreign else []
            if from_bluesky and len(events):
                headers.append((_CURSOR_HEADER, b"%d" % events.position[0]))
            if settings.bin:
                events.bin_s[(events.kind == VOLUME) & np.isnan(events.bin_s)] = settings.bin
            await sender.send(parcels_of(decoded, partitions), headers)
            tally.add(decoded)
            advance(len(events))
            end = np.nanmax(events.time[events.kind != VOLUME], initial=end)
        if end > -math.inf:
            envelope = encode_row(FileEnd(min(end, time.time())))
            await sender.send([Parcel("relay", n, [None], [envelope]) for n in range(partitions)])
    tally.require_usable()


def parcels_of(decoded: Decoded, partitions: int) -> list[Parcel]:
    events = decoded.events
    values = np.fromiter(encode_native(events), object, len(events))
    owners, is_volume = partitions_of(events.key, partitions), events.kind == VOLUME
    parcels = [Parcel.of("rejected", 0, decoded.rejected)] if decoded.rejected else []
    for role, in_topic in (("events", ~is_volume), ("volumes", is_volume)):
        for partition in np.unique(owners[in_topic]).tolist():
            rows = in_topic & (owners == partition)
            keys: list[bytes | None] = list(map(str.encode, events.key[rows]))
            parcels.append(Parcel(role, partition, keys, values[rows].tolist()))
    return parcels


async def _files(paths: Sequence[str], settings: Settings) -> AsyncIterator[Decoded]:
    for decoded in read_files(paths, settings, time.time()):
        yield decoded


async def _last_cursor(settings: Settings, partitions: int) -> int | None:
    """Where an earlier `publish bluesky` had got to, from the newest message of each partition."""
    tps = [TopicPartition(settings.topic("events"), number) for number in range(partitions)]
    async with AIOKafkaConsumer(**kafka_options(settings)) as consumer:
        consumer.assign(tps)
        first, end = await consumer.beginning_offsets(tps), await consumer.end_offsets(tps)
        cursors = []
        for tp in (tp for tp in tps if end[tp] > first[tp]):
            consumer.seek(tp, end[tp] - 1)
            for record in (await consumer.getmany(tp, timeout_ms=5000)).get(tp, ()):
                cursors += [int(value) for key, value in record.headers if key == _CURSOR_HEADER]
    return max(cursors, default=None)
