"""Compile or load every kernel that a stream needs, before anything waits on it."""

from dataclasses import replace

import numpy as np

from stream_hawkes.engine.partition import Partition
from stream_hawkes.engine.post_forecaster import StartingModel
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.formats.decode import Decoder
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime.compile_ahead import compiling_ahead
from stream_hawkes.settings import Settings


def warm_up(settings: Settings, starting_model: StartingModel, rules: Rules) -> None:
    settings, state = replace(settings, min_forwards=10, bin=None), State()
    partition = Partition(0, 1, settings, state, starting_model, rules)
    events = Events.concat(list(firehose(hours=60, posts_per_hour=4, series=1, bin_s=3600)))
    rows = np.arange(len(events))
    decoded = Decoder(Settings()).decode(encode_native(events), "", rows, events.received_at)
    if settings.format != "native":
        Decoder(settings).decode([], "", rows[:0], events.time[:0])
    is_volume = decoded.events.kind == VOLUME
    with compiling_ahead():
        out = partition.process(decoded.events[~is_volume])
        partition.process(decoded.events[is_volume])
    partition.receive_tags([report for _, report in out.tag_reports])
    partitions_of(events.key, 2)
    changes = state.take_changes()
    stored = {
        name: dict(zip(rows.keys, rows.values, strict=True)) for name, rows in changes.items()
    }
    Partition(0, 1, settings, State(stored), starting_model, rules)
