"""One input message in the native shape, and a batch of them as columns."""

import struct
from datetime import datetime
from math import nan
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from stream_hawkes.events import DELETE, FORWARD, POST, VOLUME, Details, Events
from stream_hawkes.formats.refusals import KEPT_CHARS, MAX_ID_CHARS, MAX_TAG_CHARS, MAX_TAGS
from stream_hawkes.formats.tags import NORMAL_TAGS
from stream_hawkes.formats.values import series_name

KINDS = {"forward": FORWARD, "post": POST, "volume": VOLUME, "delete": DELETE}

TextId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS)]
Id = TextId | Annotated[int, Meta(ge=0, le=2**63 - 1)]
Moment = Annotated[datetime, Meta(tz=True)]
Tag = Annotated[str, Meta(max_length=MAX_TAG_CHARS)]
_Description = Annotated[str, Meta(min_length=1, max_length=KEPT_CHARS)]


class Message(msgspec.Struct, gc=False):
    """A forward, a post or a delete. Clean native JSON decodes straight into it."""

    key: Id = msgspec.field(name="post_id")
    type: Literal["forward", "post", "delete"] = "forward"
    time: float | Moment | None = nan
    posted_at: float | Moment | None = nan
    event_id: Id | None = None
    followers: float | None = nan
    tags: Annotated[tuple[Tag, ...], Meta(max_length=MAX_TAGS)] | None = None
    author: _Description | None = None
    text: _Description | None = None
    url: _Description | None = None
    # Declared so that a message with both ids does not pass for a clean forward.
    series_id: None = None


class Volume(msgspec.Struct, gc=False):
    key: Id = msgspec.field(name="series_id")
    time: float | Moment
    type: Literal["volume"] = "volume"
    count: float | None = nan
    stimulus: float | None = nan
    bin_s: float | None = nan
    post_id: None = None

    posted_at = followers = nan
    event_id = tags = author = text = url = None

    def __post_init__(self) -> None:
        self.key = series_name(self.key)


# What a parser makes of one input: messages, or the reason for which it is skipped.
Parsed = Message | Volume | list[Message] | str


def as_events(
    messages: list[Any], source: str, positions: np.ndarray, received_at: np.ndarray
) -> Events:
    """Transpose. The rows are unchecked, and epoch numbers still have the unit they came in."""
    size = len(messages)
    kinds = bytearray([KINDS[message.type] for message in messages])
    amounts = np.full((3, size), nan)
    if VOLUME in kinds:
        for amount, name in zip(amounts, ("count", "stimulus", "bin_s"), strict=True):
            amount[:] = number_column([getattr(message, name, nan) for message in messages])
    sources = np.empty(size, object)
    sources.fill(source)
    details = [
        Details(m.author, m.text, m.url) if m.text or m.author or m.url else None for m in messages
    ]
    tags = [NORMAL_TAGS[message.tags] if message.tags else None for message in messages]
    return Events(
        kind=np.frombuffer(kinds, np.uint8),
        key=_identifiers([message.key for message in messages]),
        time=number_column([message.time for message in messages]),
        posted_at=number_column([message.posted_at for message in messages]),
        event_id=_identifiers([message.event_id for message in messages]),
        followers=number_column([message.followers for message in messages]),
        tags=np.fromiter(tags, object, size),
        details=np.fromiter(details, object, size),
        count=amounts[0],
        stimulus=amounts[1],
        bin_s=amounts[2],
        received_at=received_at,
        source=sources,
        position=positions,
    )


def _identifiers(ids: list[Any]) -> np.ndarray:
    if int in set(map(type, ids)):
        ids = [None if id_ is None else str(id_) for id_ in ids]
    return np.fromiter(ids, object, len(ids))


def number_column(values: list[Any]) -> np.ndarray:
    column = np.empty(len(values))
    try:
        # Twice as fast as NumPy's own conversion of a list.
        struct.Struct(f"{len(values)}d").pack_into(column.data, 0, *values)
    except struct.error:
        column[:] = [value.timestamp() if type(value) is datetime else value for value in values]
    return column
