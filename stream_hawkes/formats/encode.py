"""Events as native JSON."""

import msgspec
import numpy as np

from stream_hawkes.events import POST, VOLUME, Details, Events

# A forward needs no type.
_TYPES = np.array([None, "post", "volume", "delete"], object)


class _Native(msgspec.Struct, omit_defaults=True, gc=False):
    type: str | None = None
    post_id: str | None = None
    series_id: str | None = None
    time: float | None = None
    posted_at: float | None = None
    event_id: str | None = None
    followers: float | None = None
    tags: tuple[str, ...] | None = None
    count: float | None = None
    stimulus: float | None = None
    bin_s: float | None = None
    author: str | None = None
    text: str | None = None
    url: str | None = None


def encode_native(events: Events) -> list[bytes]:
    """One message for each row, which decodes to the same row."""
    is_volume = events.kind == VOLUME
    columns = (
        _TYPES[events.kind],
        np.where(is_volume, np.array(None), events.key),
        np.where(is_volume, events.key, np.array(None)),
        _numbers(np.where(events.kind == POST, np.nan, events.time)),
        _numbers(np.where(events.kind == POST, events.time, events.posted_at)),
        events.event_id,
        _numbers(events.followers),
        events.tags,
        _numbers(events.count),
        _numbers(events.stimulus),
        _numbers(events.bin_s),
    )
    messages = list(map(_Native, *(column.tolist() for column in columns)))
    details: Details | None
    for message, details in zip(messages, events.details.tolist(), strict=True):
        if details is not None:
            message.author, message.text, message.url = details.author, details.text, details.url
    return list(map(msgspec.json.Encoder().encode, messages))


def _numbers(column: np.ndarray) -> np.ndarray:
    """Python numbers, whole where they can be, and None for NaN."""
    numbers = np.empty(len(column), object)
    whole = (column == np.rint(column)) & (np.abs(column) < 2**53)
    fractional = ~whole & ~np.isnan(column)
    numbers[whole] = column[whole].astype(np.int64)
    numbers[fractional] = column[fractional]
    return numbers
