"""Mastodon's statuses, bare or inside the streaming API's events.

A post's id is its URI, which every server agrees on. A delete names only the local id, so this
module remembers the URIs of the posts that it saw last.
"""

from collections import OrderedDict
from functools import lru_cache
from math import nan

import msgspec

from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import Message, Parsed, TextId
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import Name, Shape, plain_text, seconds_of_rfc3339
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.tags import within_limits

REMEMBERED_POSTS = 250_000

_NOT_PUBLIC = ("private", "direct")


class _Account(Shape):
    acct: Name | None = None
    followers_count: float | None = nan


class _Tag(Shape):
    name: str


class _Quote(Shape):
    quoted_status: "_Status | None" = None


class _Status(Shape):
    """A status, or an event whose payload may be one."""

    id: Name | int | None = None
    uri: TextId | None = None
    created_at: Name = ""
    visibility: str | None = None
    content: str | None = None
    reblog: "_Status | None" = None
    account: _Account | None = None
    url: str | None = None
    spoiler_text: str | None = None
    tags: tuple[_Tag, ...] | None = None
    quote: _Quote | None = None
    event: str | None = None
    payload: "str | int | _Status | None" = None


_decode = msgspec.json.Decoder(_Status).decode
_NOBODY = _Account()
_plain_text = lru_cache(maxsize=4096)(plain_text)
# Local id -> URI. One for the process, because a delete may come on another partition.
_uris: OrderedDict[str, str] = OrderedDict()


def parse(value: bytes) -> Parsed:
    status = _decode(value)
    if event := status.event:
        payload = status.payload
        if event == "delete":
            uri = _uris.get(str(payload))
            return Message(uri, "delete") if uri else "a delete of no known post"
        if event != "update":
            return OTHER_MESSAGE
        status = payload if isinstance(payload, _Status) else _decode(str(payload))
    if not status.uri or not status.created_at:
        raise Refusal(refusals.WRONG_SHAPE, "not a Mastodon status: no uri or no created_at")

    original = status.reblog or status
    if original.visibility in _NOT_PUBLIC:
        return "a post that is not public"
    message = _about(original, status)
    quoted = status.quote and status.quote.quoted_status
    if quoted and original is status and quoted.visibility not in _NOT_PUBLIC:
        return [message, _about(quoted, status)]
    return message


def _about(post: _Status, status: _Status) -> Message:
    """The post itself, or its forward by `status`."""
    if not post.uri:
        raise Refusal(refusals.MISSING, "the original needs a uri")
    _uris[str(post.id)] = post.uri
    if len(_uris) > REMEMBERED_POSTS:
        _uris.popitem(last=False)
    # A content warning stands in for the text that it hides.
    text = post.spoiler_text or _plain_text((post.content or "")[: 2 * KEPT_CHARS])
    return Message(
        post.uri,
        "post" if post is status else "forward",
        seconds_of_rfc3339(status.created_at),
        seconds_of_rfc3339(post.created_at) if post.created_at else nan,
        None if post is status else status.uri,
        followers if (followers := (status.account or _NOBODY).followers_count) != -1 else nan,
        within_limits([tag.name for tag in post.tags]) if post.tags else None,
        (post.account or _NOBODY).acct or None,
        text[:KEPT_CHARS] or None,
        (post.url or post.uri)[:KEPT_CHARS],
    )
