"""Mastodon's statuses, bare or inside the streaming API's events.

A post's id is its URI, which every server agrees on. A delete names only the local id, so this
module remembers the URIs of the posts that it saw last.
"""

from collections import OrderedDict
from collections.abc import Sequence
from math import nan

import msgspec
import numpy as np

from stream_hawkes.events import DELETE, FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import TextId
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import Name, Shape, normal_tags, plain_text
from stream_hawkes.formats.platforms.rows import Faults, Row, Rows, fill_gaps
from stream_hawkes.formats.platforms.stamps import seconds_of_rfc3339s
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.times import seconds_of_date

REMEMBERED_POSTS = 250_000

_NOT_PUBLIC = ("private", "direct")
_HIDDEN = -1.0


class _Author(Shape):
    acct: Name | None = None


class _Account(_Author):
    followers_count: float | None = nan


class _Tag(Shape):
    name: str


class _Original(Shape):
    id: Name | int | None = None
    uri: TextId | None = None
    created_at: Name = ""
    visibility: str | None = None
    content: str | None = None
    tags: Sequence[_Tag] | None = None
    account: _Author | None = None
    url: str | None = None
    spoiler_text: str | None = None


class _Quote(Shape):
    quoted_status: _Original | None = None


class _Status(_Original):
    """A status, or an event whose payload may be one."""

    account: _Account | None = None
    reblog: _Original | None = None
    quote: _Quote | None = None
    event: str | None = None
    payload: "str | int | _Status | None" = None


_decode = msgspec.json.Decoder(_Status).decode
# Local id -> URI. One for the process, because a delete may come on another partition.
_uris: OrderedDict[str, str] = OrderedDict()


def parse(value: bytes) -> Rows:
    status = _decode(value)
    if event := status.event:
        payload = status.payload
        if event == "delete":
            uri = _uris.get(str(payload))
            return Row(DELETE, uri) if uri else "a delete of no known post"
        if event != "update":
            return OTHER_MESSAGE
        status = payload if type(payload) is _Status else _decode(str(payload))
    if not status.uri or not status.created_at:
        raise Refusal(refusals.WRONG_SHAPE, "not a Mastodon status: no uri or no created_at")

    original = status.reblog or status
    if original.visibility in _NOT_PUBLIC:
        return "a post that is not public"
    row = _about(original, status)
    quoted = status.quote and status.quote.quoted_status
    if quoted and original is status and quoted.visibility not in _NOT_PUBLIC:
        return [row, _about(quoted, status)]
    return row


def _about(post: _Original, status: _Status) -> Row:
    """The post itself, or its forward by `status`."""
    if not (uri := post.uri):
        raise Refusal(refusals.MISSING, "the original needs a uri")
    if _uris.get(local_id := str(post.id)) != uri:
        _uris[local_id] = uri
        if len(_uris) > REMEMBERED_POSTS:
            _uris.popitem(last=False)
    # A content warning stands in for the text that it hides.
    text = post.spoiler_text or plain_text(post.content or "")
    followers = status.account.followers_count if status.account else nan
    return Row(
        POST if post is status else FORWARD,
        uri,
        status.created_at,
        post.created_at,
        None if post is status else status.uri,
        nan if followers == _HIDDEN else followers,
        normal_tags([tag.name for tag in post.tags]) if post.tags else None,
        Details(
            (post.account and post.account.acct) or None,
            text[:KEPT_CHARS] or None,
            (post.url or uri)[:KEPT_CHARS],
        ),
    )


def set_times(events: Events, rows: list[Row], faults: Faults) -> None:
    events.time = _seconds([row.time for row in rows], faults)
    events.posted_at = _seconds([row.posted_at for row in rows], faults)


def _seconds(texts: list[str], faults: Faults) -> np.ndarray:
    def in_another_form(index: int) -> float:
        return seconds_of_date(texts[index], None, None) if texts[index] else nan

    fill_gaps(seconds := seconds_of_rfc3339s(texts), in_another_form, faults)
    return seconds
