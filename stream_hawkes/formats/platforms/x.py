"""X, formerly Twitter: API v2 under both its sets of names, and v1.1."""

from collections.abc import Sequence
from html import unescape
from math import nan
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.events import DELETE, FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms import stamps
from stream_hawkes.formats.platforms.common import Digits, Name, Shape, hashtags_in, normal_tags
from stream_hawkes.formats.platforms.rows import Faults, Row, Rows, fill_gaps
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.times import seconds_of_date, seconds_of_twitter_date

_NOTICES = {
    *("limit", "warning", "disconnect", "scrub_geo", "status_withheld", "user_withheld"),
    *("friends", "statuses", "data", "errors", "meta", "title"),
}


class _Hashtag(Shape):
    tag: str = ""  # v2
    text: str = ""  # v1.1


class _Entities(Shape):
    hashtags: Sequence[_Hashtag] = ()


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
    referenced_tweets: Sequence[_Reference] = ()
    referenced_posts: Sequence[_Reference] = ()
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
    users: Sequence[_User] = ()
    tweets: Sequence[_Post] = ()
    posts: Sequence[_Post] = ()


class _AuthorV1(Shape):
    screen_name: Name | None = None


class _UserV1(_AuthorV1):
    followers_count: float | None = nan


class _OriginalV1(Shape):
    created_at: Name = ""
    # The numeric id is never read: JavaScript on the way rounds it.
    id_str: Digits = ""
    text: str = ""
    user: _AuthorV1 | None = None
    entities: _Entities | None = None
    full_text: str = ""
    extended_tweet: _LongText | None = None


class _DeletionV1(Shape):
    status: _OriginalV1


class _Envelope(_OriginalV1):
    """A v1.1 status, notice or page, or a v2 response."""

    user: _UserV1 | None = None
    retweeted_status: _OriginalV1 | None = None
    quoted_status: _OriginalV1 | None = None
    delete: _DeletionV1 | None = None
    statuses: "Sequence[_Envelope]" = ()

    data: _Post | Sequence[_Post] | None = None
    includes: _Includes | None = None


_decode = msgspec.json.Decoder(_Envelope).decode
_NOTHING_INCLUDED = _Includes()


def parse(value: bytes) -> Rows:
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
        return Row(DELETE, envelope.delete.status.id_str or _no_id())
    if _NOTICES & msgspec.json.decode(value, type=dict[str, msgspec.Raw]).keys():
        return OTHER_MESSAGE
    raise Refusal(refusals.WRONG_SHAPE, "not an X message: no data and no id_str")


def _page(results: list[Rows]) -> Rows:
    groups = (one if isinstance(one, list) else [one] for one in results)
    return [one for group in groups for one in group if isinstance(one, Row)] or OTHER_MESSAGE


def _from_v2(post: _Post, includes: _Includes) -> Rows:
    if not post.id:
        deleted = post.delete and (post.delete.tweet or post.delete.post)
        return Row(DELETE, deleted.id) if deleted and deleted.id else OTHER_MESSAGE
    followers = nan
    for user in includes.users:
        if user.id == post.author_id and user.public_metrics:
            followers = user.public_metrics.followers_count
            break
    quoted = None
    for reference in post.referenced_tweets or post.referenced_posts:
        if reference.type == "retweeted":
            return _forward_v2(reference.id, post, followers, includes)
        if reference.type == "quoted":
            quoted = _forward_v2(reference.id, post, followers, includes)
    own = Row(POST, post.id, post.created_at, post.created_at, None, followers, None, None, 2)
    _describe(
        own, _author_v2(post, includes), post.text, post.entities, post.note_tweet or post.note_post
    )
    return [own, quoted] if quoted else own


def _forward_v2(original_id: str, post: _Post, followers: float, includes: _Includes) -> Row:
    row = Row(FORWARD, original_id, post.created_at, "", post.id, followers, None, None, 2)
    for original in includes.tweets or includes.posts:
        if original.id == original_id:
            row.posted_at, long = original.created_at, original.note_tweet or original.note_post
            author = _author_v2(original, includes)
            return _describe(row, author, original.text, original.entities, long)
    if not post.text.startswith("RT @"):
        return row
    author, _, text = post.text[4:].partition(": ")
    return _describe(row, author[:KEPT_CHARS], text, post.entities, None)


def _author_v2(post: _Post, includes: _Includes) -> str | None:
    for user in includes.users:
        if user.id == post.author_id:
            return user.username or user.id
    return post.author_id


def _from_v1(status: _Envelope) -> Rows:
    if status.retweeted_status:
        return _about_v1(status.retweeted_status, status)
    own = _about_v1(status, status)
    return [own, _about_v1(status.quoted_status, status)] if status.quoted_status else own


def _about_v1(post: _OriginalV1, status: _Envelope) -> Row:
    """The post itself, or its forward by `status`."""
    row = Row(
        POST if post is status else FORWARD,
        post.id_str or _no_id(),
        status.created_at,
        post.created_at,
        None if post is status else status.id_str or _no_id(),
        status.user.followers_count if status.user else nan,
    )
    author = post.user.screen_name if post.user else None
    return _describe(row, author, post.full_text or post.text, post.entities, post.extended_tweet)


def _no_id() -> Any:
    raise Refusal(refusals.MISSING, "a status needs id_str")


def _describe(
    row: Row, author: str | None, text: str, entities: _Entities | None, long: _LongText | None
) -> Row:
    if long:
        text, entities = long.text or long.full_text, long.entities
    if entities is None:
        row.tags = hashtags_in(text)
    elif entities.hashtags:
        row.tags = normal_tags([one.tag or one.text for one in entities.hashtags])
    text = text[:KEPT_CHARS]
    if "&" in text:
        text = unescape(text)
    row.details = Details(author or None, text or None, f"https://x.com/i/status/{row.key}")
    return row


def set_times(events: Events, rows: list[Row], faults: Faults) -> None:
    is_v2 = np.frombuffer(bytes([row.version for row in rows]), np.uint8) == 2
    events.time = _stated([row.time for row in rows], is_v2, faults)
    events.posted_at = stated = _stated([row.posted_at for row in rows], is_v2, faults)

    if (undated := (events.kind == FORWARD) & np.isnan(events.time)).any():
        events.time[undated] = stamps.seconds_in_x_ids(events.event_id[undated].tolist())
    # The id has the milliseconds that created_at drops, and is all that many retweets give.
    if (wanted := (events.kind != DELETE) & (is_v2 | np.isnan(stated))).any():
        in_id = stamps.seconds_in_x_ids(events.key.tolist())
        agrees = np.isnan(stated) | ((in_id >= stated) & (in_id < stated + 1))
        events.posted_at = np.where(wanted & agrees, in_id, stated)


def _stated(texts: list[str], is_v2: np.ndarray, faults: Faults) -> np.ndarray:
    def in_another_form(index: int) -> float:
        if is_v2[index] and texts[index]:
            return seconds_of_date(texts[index], None, None)
        return seconds_of_twitter_date(texts[index]) or nan

    seconds = np.full(len(texts), nan)
    if is_v2.any():
        seconds = np.where(is_v2, stamps.seconds_of_rfc3339s(texts), seconds)
    if not is_v2.all():
        seconds = np.where(is_v2, seconds, stamps.seconds_of_created_ats(texts))
    fill_gaps(seconds, in_another_form, faults)
    return seconds
