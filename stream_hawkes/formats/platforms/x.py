"""X, formerly Twitter: API v2 under both its sets of names, and v1.1."""

from collections.abc import Callable
from html import unescape
from math import nan

import msgspec

from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import Message, Moment, Parsed
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    Digits,
    Name,
    Shape,
    hashtags_in,
    seconds_of_created_at,
)
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.tags import Tags, within_limits

_ID_EPOCH_MS = 1288834974657
# Ids from before November 2010 are counters, all below this, and hold no time.
_FIRST_TIMED_ID = 30_000_000_000
_NOTICES = frozenset(
    ("limit", "warning", "disconnect", "scrub_geo", "status_withheld", "user_withheld", "friends")
) | {"errors", "meta", "title", "data", "statuses"}


class _Hashtag(Shape):
    tag: str = ""  # v2
    text: str = ""  # v1.1


class _Entities(Shape):
    hashtags: tuple[_Hashtag, ...] = ()


class _LongText(Shape):
    text: str = ""  # v2
    full_text: str = ""  # v1.1
    entities: _Entities | None = None


class _Reference(Shape):
    type: str
    id: Digits


class _Id(Shape):
    id: Digits


class _Deletion(Shape):
    tweet: _Id | None = None
    post: _Id | None = None


class _Post(Shape):
    id: Digits | None = None
    author_id: Digits | None = None
    created_at: Moment | None = None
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
    """A v2 response, a v1.1 status, or a v1.1 notice or page."""

    data: _Post | tuple[_Post, ...] | None = None
    includes: _Includes | None = None

    created_at: Name = ""
    id_str: Digits | None = None
    text: str = ""
    full_text: str = ""
    user: _UserV1 | None = None
    retweeted_status: "_Envelope | None" = None
    quoted_status: "_Envelope | None" = None
    extended_tweet: _LongText | None = None
    entities: _Entities | None = None
    delete: _DeletionV1 | None = None
    statuses: "tuple[_Envelope, ...]" = ()


_decode = msgspec.json.Decoder(_Envelope).decode
_NOTHING_INCLUDED, _NOBODY, _NOBODY_V1 = _Includes(), _User("0"), _UserV1()


def parser() -> Callable[[bytes], Parsed]:
    return _parse


def _parse(value: bytes) -> Parsed:
    envelope = _decode(value)
    if isinstance(data := envelope.data, _Post):
        return _from_v2(data, envelope.includes or _NOTHING_INCLUDED)
    if envelope.id_str:
        return _from_v1(envelope)
    if data:
        return _page([_from_v2(post, envelope.includes or _NOTHING_INCLUDED) for post in data])
    if envelope.statuses:
        return _page([_from_v1(status) for status in envelope.statuses])
    if envelope.delete:
        return Message(_id_v1(envelope.delete.status), "delete")
    if _NOTICES & msgspec.json.decode(value, type=dict[str, msgspec.Raw]).keys():
        return OTHER_MESSAGE
    raise Refusal(refusals.WRONG_SHAPE, "not an X message: no data and no id_str")


def _page(results: list[Parsed]) -> Parsed:
    groups = (one if isinstance(one, list) else [one] for one in results)
    return [one for group in groups for one in group if isinstance(one, Message)] or OTHER_MESSAGE


def _from_v2(post: _Post, includes: _Includes) -> Parsed:
    if not (post_id := post.id):
        deleted = post.delete and (post.delete.tweet or post.delete.post)
        return Message(deleted.id, "delete") if deleted else OTHER_MESSAGE
    quoted = None
    for reference in post.referenced_tweets or post.referenced_posts:
        if reference.type in ("retweeted", "reposted"):
            return _forward_v2(post, reference.id, includes)
        if reference.type == "quoted":
            quoted = reference.id
    user = _user(post.author_id, includes)
    followers = user.public_metrics.followers_count if user.public_metrics else nan
    own = Message(post_id, "post", nan, _time_v2(post_id, post.created_at), None, followers)
    _describe(own, user.username or post.author_id, post, post.note_tweet or post.note_post)
    return [own, _forward_v2(post, quoted, includes)] if quoted else own


def _forward_v2(post: _Post, original_id: str, includes: _Includes) -> Message:
    metrics = _user(post.author_id, includes).public_metrics
    time = _time_v2(post.id or "", post.created_at)
    forward = Message(
        original_id, "forward", time, nan, post.id, metrics.followers_count if metrics else nan
    )
    for original in includes.tweets or includes.posts:
        if original.id == original_id:
            forward.posted_at = _time_v2(original_id, original.created_at)
            author = _user(original.author_id, includes).username or original.author_id
            _describe(forward, author, original, original.note_tweet or original.note_post)
            return forward
    forward.posted_at = _time_in_id(original_id)
    if post.text.startswith("RT @"):
        author, _, post.text = post.text[4:].partition(": ")
        _describe(forward, author[:KEPT_CHARS], post, None)
    return forward


def _user(user_id: str | None, includes: _Includes) -> _User:
    for user in includes.users:
        if user.id == user_id:
            return user
    return _NOBODY


def _time_v2(post_id: str, created_at: Moment | None) -> float:
    """The id has the milliseconds that created_at drops, and is all that many retweets give."""
    in_id = _time_in_id(post_id)
    if created_at is None:
        return in_id
    stated = created_at.timestamp()
    return in_id if 0 <= in_id - stated < 1 else stated


def _time_in_id(post_id: str) -> float:
    number = int(post_id) if post_id.isdecimal() else 0
    return ((number >> 22) + _ID_EPOCH_MS) / 1000 if number >= _FIRST_TIMED_ID else nan


def _from_v1(status: _Envelope) -> Parsed:
    status_id = _id_v1(status)
    time = seconds_of_created_at(status.created_at) or _time_in_id(status_id)
    followers = (status.user or _NOBODY_V1).followers_count
    if original := status.retweeted_status:
        return _about_v1(original, "forward", time, status_id, followers)
    own = _about_v1(status, "post", time, None, followers)
    if quoted := status.quoted_status:
        return [own, _about_v1(quoted, "forward", time, status_id, followers)]
    return own


def _about_v1(
    post: _Envelope, kind: str, time: float, event_id: str | None, followers: float | None
) -> Message:
    post_id = post.id_str or _id_v1(post)
    posted_at = seconds_of_created_at(post.created_at) or _time_in_id(post_id)
    message = Message(post_id, kind, time, posted_at, event_id, followers)  # type: ignore[arg-type]
    post.text = post.full_text or post.text
    _describe(message, (post.user or _NOBODY_V1).screen_name, post, post.extended_tweet)
    return message


def _id_v1(status: _Envelope) -> str:
    """The numeric `id` is never used: JavaScript on the way rounds it."""
    if not status.id_str:
        raise Refusal(refusals.MISSING, "a status needs id_str")
    return status.id_str


def _describe(
    message: Message, author: str | None, post: _Post | _Envelope, long: _LongText | None
) -> None:
    text, entities = (
        (long.text or long.full_text, long.entities) if long else (post.text, post.entities)
    )
    tags: Tags | None = None
    if entities is None:
        tags = hashtags_in(text)
    elif entities.hashtags:
        tags = within_limits([hashtag.tag or hashtag.text for hashtag in entities.hashtags])
    message.tags, message.author = tags, author or None
    message.text = (unescape(text[:KEPT_CHARS]) if "&" in text else text[:KEPT_CHARS]) or None
    message.url = f"https://x.com/i/status/{message.key}"
