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
from stream_hawkes.formats.platforms.common import (
    Digits,
    Faults,
    FoundTags,
    Name,
    Shape,
    events_of,
    fill_gaps,
    hashtags_in,
    normal_tags,
    seconds_of_dates,
    shortened,
)
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.times import seconds_of_twitter_date

_NOTICES = {
    *("limit", "warning", "disconnect", "scrub_geo", "status_withheld", "user_withheld"),
    *("friends", "statuses", "data", "errors", "meta", "title"),
}
_ONLY_IN_V2_POSTS = {"author_id", "edit_history_tweet_ids", "referenced_tweets", "referenced_posts"}


class _Hashtag(Shape):
    tag: str = ""  # v2
    text: str = ""  # v1.1


class _Entities(Shape):
    hashtags: Sequence[_Hashtag] = ()


class _Body(Shape):
    """A post's text, or the longer one that it holds."""

    text: str = ""
    full_text: str = ""
    entities: _Entities | None = None


class _Reference(Shape):
    type: str
    id: Digits


class _Deletion(Shape):
    tweet: "_Post | None" = None
    post: "_Post | None" = None


class _Post(_Body):
    id: Digits = ""
    author_id: Digits | None = None
    created_at: Name = ""
    referenced_tweets: Sequence[_Reference] = ()
    referenced_posts: Sequence[_Reference] = ()
    note_tweet: _Body | None = None
    note_post: _Body | None = None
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


class _OriginalV1(_Body):
    created_at: Name = ""
    # The numeric id is never read: JavaScript on the way rounds it.
    id_str: Digits = ""
    user: _AuthorV1 | None = None
    extended_tweet: _Body | None = None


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


class _Act(Shape):
    """An item of v2. Those of v1.1 are statuses, whose `retweeted_status` makes them forwards."""

    kind: int
    post: _Post
    by: _Post
    followers: float = nan
    author: str | None = None
    is_described: bool = True


_Item = _Envelope | _Act

_decode = msgspec.json.Decoder(_Envelope).decode
_NOTHING_INCLUDED = _Includes()


def parse(value: bytes) -> _Item | list[_Item] | str:
    envelope = _decode(value)
    if envelope.id_str:
        original = envelope.retweeted_status
        return envelope if original and original.id_str else _from_v1(envelope)
    if isinstance(data := envelope.data, _Post):
        return _from_v2(data, envelope.includes or _NOTHING_INCLUDED)
    if data:
        return _page([_from_v2(post, envelope.includes or _NOTHING_INCLUDED) for post in data])
    if envelope.statuses:
        return _page([_from_v1(status) for status in envelope.statuses])
    if envelope.delete:
        return _deletion(_id_v1(envelope.delete.status))
    names = msgspec.json.decode(value, type=dict[str, msgspec.Raw]).keys()
    if _ONLY_IN_V2_POSTS & names:
        return _from_v2(msgspec.json.decode(value, type=_Post), _NOTHING_INCLUDED)
    if _NOTICES & names:
        return OTHER_MESSAGE
    raise Refusal(refusals.WRONG_SHAPE, "not an X message: no data and no id_str")


def _page(results: list[Any]) -> list[_Item] | str:
    groups = (one if isinstance(one, list) else [one] for one in results)
    return [one for group in groups for one in group if not isinstance(one, str)] or OTHER_MESSAGE


def _deletion(post_id: str) -> _Act:
    return _Act(DELETE, post := _Post(id=post_id), post)


def _from_v1(status: _Envelope) -> _Item | list[_Item]:
    _id_v1(status)
    if original := status.retweeted_status or status.quoted_status:
        _id_v1(original)
    if status.retweeted_status or not original:
        return status
    return [status, msgspec.structs.replace(status, retweeted_status=original)]


def _id_v1(status: _OriginalV1) -> str:
    if not status.id_str:
        raise Refusal(refusals.MISSING, "a status needs id_str")
    return status.id_str


def _from_v2(post: _Post, includes: _Includes) -> _Item | list[_Item] | str:
    if not post.id:
        deleted = post.delete and (post.delete.tweet or post.delete.post)
        return _deletion(deleted.id) if deleted and deleted.id else OTHER_MESSAGE
    followers = nan
    for user in includes.users:
        if user.id == post.author_id and user.public_metrics:
            followers = user.public_metrics.followers_count
            break
    forward = None
    for reference in post.referenced_tweets or post.referenced_posts:
        if reference.type == "retweeted" or reference.type == "quoted":
            for original in includes.tweets or includes.posts:
                if original.id == reference.id:
                    forward = _Act(FORWARD, original, post, followers, _author(original, includes))
                    break
            else:
                forward = _unexpanded(reference.id, post, followers)
            if reference.type == "retweeted":
                return forward
    own = _Act(POST, post, post, followers, _author(post, includes))
    return [own, forward] if forward else own


def _author(post: _Post, includes: _Includes) -> str | None:
    for user in includes.users:
        if user.id == post.author_id:
            return user.username or user.id
    return post.author_id


def _unexpanded(original_id: str, forward: _Post, followers: float) -> _Act:
    """With the original not included, a retweet's own text still describes it."""
    if not forward.text.startswith("RT @"):
        return _Act(FORWARD, _Post(id=original_id), forward, followers, is_described=False)
    author, _, text = forward.text[4:].partition(": ")
    original = _Post(id=original_id, text=text, entities=forward.entities)
    return _Act(FORWARD, original, forward, followers, author[:KEPT_CHARS])


def as_events(items: list[Any], faults: Faults) -> Events:
    if len(shapes := set(map(type, items))) <= 1:
        return (_events_v2 if _Act in shapes else _events_v1)(items, faults)
    parts, order = [], []
    for shape in (_Envelope, _Act):
        indices = [index for index, item in enumerate(items) if type(item) is shape]
        found: Faults = {}
        parts.append(as_events([items[index] for index in indices], found))
        faults.update((indices[at], refusal) for at, refusal in found.items())
        order += indices
    return Events.concat(parts)[np.argsort(order)]


def _events_v1(statuses: list[_Envelope], faults: Faults) -> Events:
    posts = [one.retweeted_status or one for one in statuses]
    events = _events(
        [FORWARD if one.retweeted_status else POST for one in statuses],
        [post.id_str for post in posts],
        [one.id_str if one.retweeted_status else None for one in statuses],
        [one.user.followers_count if one.user else nan for one in statuses],
        [post.user.screen_name if post.user else None for post in posts],
        [post.extended_tweet or post for post in posts],
        faults,
    )
    events.time, events.posted_at = _times_v1(statuses, faults), _times_v1(posts, faults)
    return events


def _times_v1(statuses: Sequence[_OriginalV1], faults: Faults) -> np.ndarray:
    texts = [one.created_at for one in statuses]
    seconds = stamps.seconds_of_created_ats(texts)
    fill_gaps(seconds, lambda index: seconds_of_twitter_date(texts[index]) or nan, faults)
    if undated := np.flatnonzero(np.isnan(seconds)).tolist():
        seconds[undated] = stamps.seconds_in_x_ids([statuses[index].id_str for index in undated])
    return seconds


def _events_v2(acts: list[_Act], faults: Faults) -> Events:
    posts = [act.post for act in acts]
    events = _events(
        [act.kind for act in acts],
        keys := [post.id for post in posts],
        [act.by.id if act.kind == FORWARD else None for act in acts],
        [act.followers for act in acts],
        [act.author for act in acts],
        [post.note_tweet or post.note_post or post for post in posts],
        faults,
    )
    events.details[[index for index, act in enumerate(acts) if not act.is_described]] = None

    events.time = seconds_of_dates([act.by.created_at for act in acts], faults)
    if (undated := (events.kind == FORWARD) & np.isnan(events.time)).any():
        events.time[undated] = stamps.seconds_in_x_ids(events.event_id[undated].tolist())
    # The id has the milliseconds that created_at drops, and is all that many retweets give.
    in_id = np.where(events.kind == DELETE, nan, stamps.seconds_in_x_ids(keys))
    stated = seconds_of_dates([post.created_at for post in posts], faults)
    agrees = np.isnan(stated) | ((in_id >= stated) & (in_id < stated + 1))
    events.posted_at = np.where(agrees, in_id, stated)
    return events


def _events(
    kinds: list[int],
    keys: list[str],
    event_ids: list[str | None],
    followers: list[float | None],
    authors: list[str | None],
    bodies: list[_Body],
    faults: Faults,
) -> Events:
    texts = [body.full_text or body.text for body in bodies]
    tags = [
        (_listed(listed.hashtags) if listed.hashtags else None)
        if (listed := body.entities)
        else hashtags_in(text)
        for body, text in zip(bodies, texts, strict=True)
    ]
    details = [
        Details(
            author or None,
            (unescape(text) if "&" in text else text) or None,
            f"https://x.com/i/status/{key}",
        )
        for key, author, text in zip(keys, authors, shortened(texts), strict=True)
    ]
    return events_of(kinds, keys, event_ids, followers, tags, details, faults)


def _listed(hashtags: Sequence[_Hashtag]) -> FoundTags:
    return normal_tags([one.tag or one.text for one in hashtags])
