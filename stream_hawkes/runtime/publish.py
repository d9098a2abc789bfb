"""Events into the input topics, each on the partition that owns it."""

import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.series_grid import as_text
from stream_hawkes.engine.state import encode_row
from stream_hawkes.events import VOLUME
from stream_hawkes.formats.decode import Decoder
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

log = logging.getLogger(__name__)

# Marks a batch from Jetstream with the cursor before it: all that is earlier was acknowledged.
_CURSOR_HEADER = "stream-hawkes-cursor"
_PATIENCE_MS = 5000
_LATE_S = 2 * 3600
_TOO_LATE = (
    "The topic already has events from %s, and some of these are hours older. Workers will have "
    "moved past their refits and tags. For history, start a deployment with another --name."
)


async def publish(
    sources: Sequence[str], settings: Settings, tally: Tally, advance: Callable[[int], None]
) -> None:
    partitions = await prepare_topics(settings)
    from_bluesky = list(sources) == ["bluesky"]
    newest = await _newest_records(settings, partitions)
    cursor_us, reached = _last_cursor(newest) if from_bluesky else None, _latest_time(newest)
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
            times = events.time[events.kind != VOLUME]
            end = np.nanmax(times, initial=end)
            if (times < reached - _LATE_S).any():
                log.warning(_TOO_LATE, as_text(reached))
                reached = -math.inf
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


async def _newest_records(settings: Settings, partitions: int) -> list[Any]:
    """Of each partition of the events topic."""
    tps = [TopicPartition(settings.topic("events"), number) for number in range(partitions)]
    async with AIOKafkaConsumer(**kafka_options(settings)) as consumer:
        consumer.assign(tps)
        first, end = await consumer.beginning_offsets(tps), await consumer.end_offsets(tps)
        for tp in tps:
            consumer.seek(tp, max(first[tp], end[tp] - 1))
        newest, unread = [], {tp for tp in tps if end[tp] > first[tp]}
        # A partition that ends in a transaction's marker gives no record.
        while unread and (fetched := await consumer.getmany(*unread, timeout_ms=_PATIENCE_MS)):
            newest += [records[-1] for records in fetched.values()]
            unread -= fetched.keys()
    return newest


def _last_cursor(newest: list[Any]) -> int | None:
    """Where an earlier `publish bluesky` had got to."""
    headers = (header for record in newest for header in record.headers)
    return max((int(value) for key, value in headers if key == _CURSOR_HEADER), default=None)


def _latest_time(newest: list[Any]) -> float:
    values, count = [record.value for record in newest], len(newest)
    decoded = Decoder(Settings()).decode(values, "", np.arange(count), np.full(count, time.time()))
    return np.nanmax(decoded.events.time, initial=-math.inf)
