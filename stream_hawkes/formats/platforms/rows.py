"""What a platform's parser returns, and a batch of that as columns."""

from collections.abc import Callable
from math import nan
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.events import Details, Events
from stream_hawkes.formats.message import number_column
from stream_hawkes.formats.refusals import Refusal
from stream_hawkes.formats.tags import Tags


class Row(msgspec.Struct, gc=False):
    """A row of Events, but for its times, which stand as the platform wrote them."""

    kind: int
    key: str
    time: Any = ""
    posted_at: str = ""
    event_id: str | None = None
    followers: float | None = nan
    tags: Tags | None = None
    details: Details | None = None
    # Where the versions of a platform differ in how they tell time.
    version: int = 1


# Rows, or the reason for which the message is skipped.
Rows = Row | list[Row] | str
# By the index of the row.
Faults = dict[int, Refusal]


def untimed_events(
    rows: list[Row], source: str, positions: np.ndarray, received_at: np.ndarray
) -> Events:
    return Events.of(
        len(rows),
        kind=np.frombuffer(bytearray([row.kind for row in rows]), np.uint8),
        key=[row.key for row in rows],
        event_id=[row.event_id for row in rows],
        followers=number_column([row.followers for row in rows]),
        tags=[row.tags for row in rows],
        details=[row.details for row in rows],
        received_at=received_at,
        source=source,
        position=positions,
    )


def fill_gaps(seconds: np.ndarray, seconds_at: Callable[[int], float], faults: Faults) -> None:
    """Read one by one the times that are still NaN."""
    for index in np.flatnonzero(np.isnan(seconds)).tolist():
        try:
            seconds[index] = seconds_at(index)
        except Refusal as refusal:
            faults.setdefault(index, refusal.bare())
