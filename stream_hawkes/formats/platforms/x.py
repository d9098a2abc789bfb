"""X, formerly Twitter: API v2 under both its sets of names, and v1.1."""

from functools import lru_cache
from html import unescape
from math import nan
from typing import Any

import msgspec

from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import Message, Parsed
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    CACHED,
    Digits,
    Name,
    Shape,
    hashtags_in,
    seconds_of_created_at,
    seconds_of_rfc3339,
)
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.tags import within_limits

_ID_EPOCH_MS = 1288834974657
# Ids from before November 2010 are counters, all below this, and hold no time.
_FIRST_TIMED_ID = 30_000_000_000
_NOTICES = {
    *("limit", "warning", "disconnect", "scrub_geo", "status_withheld", "user_withheld"),
    *("friends", "statuses", "data", "errors", "meta", "title"),
}


class _Hashtag(Shape):
    tag: str = ""  # v2
    text: str = ""  # v1.1


class _Entities(Shape):
    hashtags: tuple[_Hashtag, ...] = ()


class _LongText(Shape):
    text: str = ""
    full_text: str = ""
    entities: _Entities | None = None


class _Reference(Shape):
    type: str
    id: Digits


class _Deletion(Shape):
    tweet: "_Post | None" = None
    post: "_Post | None" = None


class _Post(Shape):
    id: Digits = ""
    author_id: Digits | None = None
    created_at: Name = ""
    text: str = ""
    referenced_tweets: tuple[_Reference, ...] = ()
    referenced_posts: tuple[_Reference, ...] = ()
    entities: _Entities | None = None
    note_tweet: _LongText | None = None
    note_post: _LongText | None = None
    delete: _Deletion | None = None


class _Metrics(Shape):
    followers_count: float = nan


class _User(Shape):
    id: Digits
    username: Name | None = None
    public_metrics: _Metrics | None = None


class _Includes(Shape):
    users: tuple[_User, ...] = ()
    tweets: tuple[_Post, ...] = ()
    posts: tuple[_Post, ...] = ()


class _UserV1(Shape):
    screen_name: Name | None = None
    followers_count: float | None = nan


class _DeletionV1(Shape):
    status: "_Envelope"


class _Envelope(Shape):
    """A v1.1 status, notice or page, or a v2 response."""

    created_at: Name = ""
    # The numeric id is never read: JavaScript on the way rounds it.
    id_str: Digits = ""
    text: str = ""
    user: _UserV1 | None = None
    entities: _Entities | None = None
    retweeted_status: "_Envelope | None" = None
    quoted_status: "_Envelope | None" = None
    full_text: str = ""
    extended_tweet: _LongText | None = None
    delete: _DeletionV1 | None = None
    statuses: "tuple[_Envelope, ...]" = ()

    data: _Post | tuple[_Post, ...] | None = None
    includes: _Includes | None = None


_decode = msgspec.json.Decoder(_Envelope).decode
_NOTHING_INCLUDED = _Includes()


def parse(value: bytes) -> Parsed:
    envelope = _decode(value)
    if envelope.id_str:
        return _from_v1(envelope)
    if isinstance(data := envelope.data, _Post):
        return _from_v2(data, envelope.includes or _NOTHING_INCLUDED)
    if data:
        return _page([_from_v2(post, envelope.includes or _NOTHING_INCLUDED) for post in data])
    if envelope.statuses:
        return _page([_from_v1(status) for status in envelope.statuses])
    if envelope.delete:
        return Message(envelope.delete.status.id_str or _no_id(), "delete")
    if _NOTICES & msgspec.json.decode(value, type=dict[str, msgspec.Raw]).keys():
        return OTHER_MESSAGE
    raise Refusal(refusals.WRONG_SHAPE, "not an X message: no data and no id_str")


def _page(results: list[Parsed]) -> Parsed:
    groups = (one if isinstance(one, list) else [one] for one in results)
    return [one for group in groups for one in group if isinstance(one, Message)] or OTHER_MESSAGE


def _from_v2(post: _Post, includes: _Includes) -> Parsed:
    if not post.id:
        deleted = post.delete and (post.delete.tweet or post.delete.post)
        return Message(deleted.id, "delete") if deleted and deleted.id else OTHER_MESSAGE
    followers = nan
    for user in includes.users:
        if user.id == post.author_id and user.public_metrics:
            followers = user.public_metrics.followers_count
            break
    quoted = None
    for reference in post.referenced_tweets or post.referenced_posts:
        if reference.type == "retweeted":
            return _forward_v2(post, reference.id, followers, includes)
        if reference.type == "quoted":
            quoted = _forward_v2(post, reference.id, followers, includes)
    own = _describe_v2(Message(post.id, "post", nan, nan, None, followers), post, includes)
    return [own, quoted] if quoted else own


def _forward_v2(post: _Post, original_id: str, followers: float, includes: _Includes) -> Message:
    time = seconds_of_rfc3339(post.created_at) if post.created_at else _time_in_id(post.id)
    forward = Message(original_id, "forward", time, nan, post.id, followers)
    for original in includes.tweets or includes.posts:
        if original.id == original_id:
            return _describe_v2(forward, original, includes)
    forward.posted_at = _posted_at_v2(original_id, "")
    if not post.text.startswith("RT @"):
        return forward
    author, _, text = post.text[4:].partition(": ")
    return _describe(forward, author[:KEPT_CHARS], text, post.entities, None)


def _describe_v2(message: Message, post: _Post, includes: _Includes) -> Message:
    message.posted_at = _posted_at_v2(post.id, post.created_at)
    author = post.author_id
    for user in includes.users:
        if user.id == author:
            author = user.username or author
            break
    return _describe(message, author, post.text, post.entities, post.note_tweet or post.note_post)


@lru_cache(maxsize=CACHED)
def _posted_at_v2(post_id: str, created_at: str) -> float:
    """The id has the milliseconds that created_at drops, and is all that many retweets give."""
    in_id = _time_in_id(post_id)
    stated = seconds_of_rfc3339(created_at) if created_at else in_id
    return in_id if 0 <= in_id - stated < 1 else stated


def _time_in_id(post_id: str) -> float:
    number = int(post_id) if post_id.isdecimal() else 0
    return ((number >> 22) + _ID_EPOCH_MS) / 1000 if number >= _FIRST_TIMED_ID else nan


def _from_v1(status: _Envelope) -> Parsed:
    if status.retweeted_status:
        return _about_v1(status.retweeted_status, status)
    own = _about_v1(status, status)
    return [own, _about_v1(status.quoted_status, status)] if status.quoted_status else own


def _about_v1(post: _Envelope, status: _Envelope) -> Message:
    """The post itself, or its forward by `status`."""
    message = Message(
        post.id_str or _no_id(),
        "post" if post is status else "forward",
        seconds_of_created_at(status.created_at) or _time_in_id(status.id_str),
        seconds_of_created_at(post.created_at) or _time_in_id(post.id_str),
        None if post is status else status.id_str or _no_id(),
        status.user.followers_count if status.user else nan,
    )
    author = post.user.screen_name if post.user else None
    return _describe(
        message, author, post.full_text or post.text, post.entities, post.extended_tweet
    )


def _no_id() -> Any:
    raise Refusal(refusals.MISSING, "a status needs id_str")


def _describe(
    message: Message,
    author: str | None,
    text: str,
    entities: _Entities | None,
    long: _LongText | None,
) -> Message:
    if long:
        text, entities = long.text or long.full_text, long.entities
    if entities is None:
        message.tags = hashtags_in(text)
    elif entities.hashtags:
        message.tags = within_limits([one.tag or one.text for one in entities.hashtags])
    text = text[:KEPT_CHARS]
    message.text = (unescape(text) if "&" in text else text) or None
    message.author = author or None
    message.url = f"https://x.com/i/status/{message.key}"
    return message
