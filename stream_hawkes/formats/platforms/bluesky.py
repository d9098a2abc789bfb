"""Bluesky's Jetstream, versions 1 and 2.

Times are Jetstream's, since a record's `createdAt` is whatever its client claims. A repost tells
when the original was made only through the TID that ends its URI, so posts use their TID too.
"""

from collections.abc import Sequence
from math import nan
from typing import Annotated, Any

import msgspec
import numpy as np

from stream_hawkes.events import DELETE, FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import TextId, number_column
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    Faults,
    FoundTags,
    Name,
    Number,
    Shape,
    events_of,
    hashtags_in,
    normal_tags,
    seconds_of_dates,
)
from stream_hawkes.formats.platforms.stamps import seconds_in_tids
from stream_hawkes.formats.refusals import KEPT_CHARS, MAX_AHEAD_S, Refusal

POSTS, REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"

_IN_POST_URI = f"/{POSTS}/"
# Two of these and the collection make a URI within the limit on ids.
_UriPart = Annotated[str, msgspec.Meta(max_length=240)]


class _Link(Shape):
    uri: TextId | None = None
    record: "_Link | None" = None  # an embed wraps its link once, or twice with media


class _Feature(Shape):
    tag: str = ""


class _Facet(Shape):
    features: Sequence[_Feature] = ()


class _Record(Shape):
    subject: _Link | str | None = None
    text: str = ""
    embed: _Link | None = None
    facets: Sequence[_Facet] | None = None
    tags: Sequence[str] | None = None


class _Commit(Shape):
    operation: str = ""
    collection: str = ""
    rkey: _UriPart = ""
    record: _Record | None = None
    # Version 1 has these two outside.
    did: _UriPart = ""
    time: Name | None = None


class _Frame(Shape):
    did: _UriPart = ""
    time_us: Number | None = None
    commit: _Commit | None = None
    payload: _Commit | None = None
    frame_type: str = msgspec.field(default="", name="$type")


class _Collection(Shape):
    collection: str = ""


class _AnyFrame(Shape):
    commit: _Collection | None = None
    payload: _Collection | None = None


class _Row(Shape):
    kind: int
    key: str
    time: float | str
    event_id: str | None = None
    tags: FoundTags = None
    details: Details | None = None


_decode = msgspec.json.Decoder(_Frame).decode
_decode_any = msgspec.json.Decoder(_AnyFrame).decode


def parse(value: bytes) -> _Row | list[_Row] | str:
    try:
        frame = _decode(value)
    except msgspec.ValidationError:
        # Other applications' records have any shape.
        outline = _decode_any(value)
        if (other := outline.commit or outline.payload) and other.collection not in (
            POSTS,
            REPOSTS,
        ):
            return OTHER_MESSAGE
        raise
    time: float | str
    if frame.time_us is not None:
        commit, did, time = frame.commit, frame.did, frame.time_us / 1e6
    elif frame.frame_type:
        commit = frame.payload
        did, time = (commit.did, commit.time) if commit and commit.time else ("", nan)
    else:
        raise Refusal(refusals.WRONG_SHAPE, "not a Jetstream message: no time_us and no $type")
    if commit is None:
        return OTHER_MESSAGE

    collection, record = commit.collection, commit.record
    if commit.operation == "create" and record is not None:
        if collection == REPOSTS:
            if not isinstance(subject := record.subject, _Link) or not subject.uri:
                raise Refusal(refusals.MISSING, "a repost needs record.subject.uri")
            if _IN_POST_URI in (uri := subject.uri):
                return _Row(FORWARD, uri, time, f"{did}/{commit.rkey}")
        elif collection == POSTS:
            return _post(did, commit.rkey, record, time)
    elif commit.operation == "delete":
        if collection == POSTS:
            return _Row(DELETE, f"at://{did}/{POSTS}/{commit.rkey}", time)
        if collection == REPOSTS:
            return "a forward taken back"
    return OTHER_MESSAGE


def _post(did: str, rkey: str, record: _Record, time: float | str) -> _Row | list[_Row] | str:
    uri, link = f"at://{did}/{POSTS}/{rkey}", f"https://bsky.app/profile/{did}/post/{rkey}"
    if record.facets or record.tags:
        inline = [one.tag for facet in record.facets or () for one in facet.features if one.tag]
        tags = normal_tags([*inline, *(record.tags or ())])
    else:
        tags = hashtags_in(record.text)
    details = Details(did or None, record.text[:KEPT_CHARS] or None, link)
    post = _Row(POST, uri, time, None, tags, details)

    quoted = record.embed
    while quoted and quoted.record:
        quoted = quoted.record
    if quoted and quoted.uri and _IN_POST_URI in quoted.uri:
        return [post, _Row(FORWARD, quoted.uri, time, uri)]
    return post


def as_events(rows: list[_Row], faults: Faults) -> Events:
    events = events_of(
        [row.kind for row in rows],
        uris := [row.key for row in rows],
        [row.event_id for row in rows],
        [nan] * len(rows),
        [row.tags for row in rows],
        [row.details for row in rows],
        faults,
    )
    events.time = _seconds([row.time for row in rows], faults)
    events.posted_at = np.where(events.kind == DELETE, nan, seconds_in_tids(uris))
    forged = (events.kind == POST) & (events.posted_at > events.time + MAX_AHEAD_S)
    for index in np.flatnonzero(forged).tolist():
        tid = rows[index].key.rpartition("/")[2]
        faults[index] = Refusal(
            refusals.FUTURE, f"the TID {tid} is later than Jetstream saw the post"
        )
    return events


def _seconds(times: list[Any], faults: Faults) -> np.ndarray:
    """Version 1 gives numbers, and version 2 dates."""
    if len(forms := set(map(type, times))) <= 1:
        return seconds_of_dates(times, faults) if str in forms else number_column(times)
    dates = seconds_of_dates([time if type(time) is str else "" for time in times], faults)
    return np.fmax(dates, number_column([nan if type(time) is str else time for time in times]))
