"""Mastodon's statuses, bare or inside the streaming API's events.

A post's id is its URI, which every server agrees on. A delete names only the local id, so this
module remembers the URIs of the posts that it saw last.
"""

from collections import OrderedDict
from collections.abc import Sequence
from math import nan

import msgspec

from stream_hawkes.events import DELETE, FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import TextId
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    Faults,
    Name,
    Shape,
    events_of,
    normal_tags,
    plain_text,
    seconds_of_dates,
    shortened,
)
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal

REMEMBERED_POSTS = 250_000

_NOT_PUBLIC = ("private", "direct")
_HIDDEN = -1


class _Author(Shape):
    acct: Name | None = None


class _Account(_Author):
    followers_count: float | None = nan


class _Tag(Shape):
    name: str


class _Original(Shape):
    id: Name | int | None = None
    uri: TextId = ""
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
    """A status, or an event whose payload may be one. As an item, one with no date is a delete."""

    account: _Account | None = None
    reblog: _Original | None = None
    quote: _Quote | None = None
    event: str | None = None
    payload: "str | int | _Status | None" = None


_decode = msgspec.json.Decoder(_Status).decode
# Local id -> URI. One for the process, because a delete may come on another partition.
_uris: OrderedDict[str, str] = OrderedDict()


def parse(value: bytes) -> _Status | list[_Status] | str:
    status = _decode(value)
    if event := status.event:
        payload = status.payload
        if event == "delete":
            uri = _uris.get(str(payload))
            return _Status(uri=uri) if uri else "a delete of no known post"
        if event != "update":
            return OTHER_MESSAGE
        status = payload if type(payload) is _Status else _decode(str(payload))
    if not status.uri or not status.created_at:
        raise Refusal(refusals.WRONG_SHAPE, "not a Mastodon status: no uri or no created_at")

    original = status.reblog or status
    if original.visibility in _NOT_PUBLIC:
        return "a post that is not public"
    if _uris.get(original.id) != original.uri:  # type: ignore[arg-type]
        _remember(original)
    quoted = status.quote and status.quote.quoted_status
    if quoted and original is status and quoted.visibility not in _NOT_PUBLIC:
        _remember(quoted)
        return [status, msgspec.structs.replace(status, reblog=quoted)]
    return status


def _remember(post: _Original) -> None:
    if not post.uri:
        raise Refusal(refusals.MISSING, "the original needs a uri")
    _uris[str(post.id)] = post.uri
    if len(_uris) > REMEMBERED_POSTS:
        _uris.popitem(last=False)


def as_events(statuses: list[_Status], faults: Faults) -> Events:
    posts = [one.reblog or one for one in statuses]
    # A content warning stands in for the text that it hides.
    texts = [post.spoiler_text or plain_text(post.content or "") for post in posts]
    events = events_of(
        [FORWARD if one.reblog else POST if one.created_at else DELETE for one in statuses],
        [post.uri for post in posts],
        [one.uri if one.reblog else None for one in statuses],
        [one.account.followers_count if one.account else nan for one in statuses],
        [normal_tags([tag.name for tag in post.tags]) if post.tags else None for post in posts],
        [
            Details(
                (post.account and post.account.acct) or None,
                text or None,
                post.url[:KEPT_CHARS] if post.url else post.uri,
            )
            for post, text in zip(posts, shortened(texts), strict=True)
        ],
        faults,
    )
    events.followers[events.followers == _HIDDEN] = nan
    events.time = seconds_of_dates([one.created_at for one in statuses], faults)
    events.posted_at = seconds_of_dates([post.created_at for post in posts], faults)
    return events
