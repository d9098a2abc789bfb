"""Sina Weibo's statuses, from its API, its subscription stream or its web pages."""

import re
from datetime import timedelta, timezone
from functools import lru_cache
from math import nan
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.events import DELETE, FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    Digits,
    Faults,
    FoundTags,
    Name,
    Number,
    Shape,
    events_of,
    fill_gaps,
    normal_tags,
    plain_text,
    shortened,
)
from stream_hawkes.formats.platforms.stamps import seconds_of_created_ats
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.times import seconds_of_date, seconds_of_twitter_date

_ID_EPOCH_S = 515483463
_BEIJING = timezone(timedelta(hours=8))
_TOPIC = re.compile(r"#([^#\n]{1,100})#")
_ABBREVIATED = re.compile(r"(\d+(?:\.\d+)?)([万亿]?)\+?")
_TIMES = {"": 1, "万": 10**4, "亿": 10**8}


class _Author(Shape):
    screen_name: Name | None = None


class _User(_Author):
    followers_count: float | Name | None = nan


class _Push(Shape):
    """The subscription stream sends this as the `text` of its messages."""

    event: str = ""
    status: "_Status | None" = None
    type: str = ""


class _Original(Shape):
    created_at: Name | None = None
    id: Number | Digits | None = None
    idstr: Digits | None = None
    mid: Number | Digits | None = None
    text: str | None = None
    user: _Author | None = None
    text_raw: str | None = None
    deleted: str | int | bool | None = None


class _Status(_Original):
    """A status, a page of them, or a push."""

    text: str | _Push | None = None  # type: ignore[assignment]
    user: _User | None = None
    retweeted_status: _Original | None = None
    statuses: "tuple[_Status, ...] | None" = None
    reposts: "tuple[_Status, ...] | None" = None
    error_code: int | None = None


_decode = msgspec.json.Decoder(_Status).decode


def parse(value: bytes) -> _Status | list[_Status] | str:
    status = _decode(value)
    if status.idstr and (post := status.retweeted_status) and post.idstr and not post.deleted:
        return status
    if status.idstr or status.mid:
        return _settled(status)
    if isinstance(push := status.text, _Push):
        is_new_status = push.type == "status" and push.event == "add"
        return _settled(push.status) if is_new_status and push.status else OTHER_MESSAGE
    if status.statuses is None and status.reposts is None and status.error_code is None:
        raise Refusal(refusals.WRONG_SHAPE, "not a Weibo status: no idstr and no mid")
    return [_settled(one) for one in status.statuses or status.reposts or ()] or OTHER_MESSAGE


def _settled(status: _Status) -> _Status:
    """With its ids in `idstr`, and `deleted` only for a delete."""
    post = status.retweeted_status or status
    if post.deleted and post.deleted != "0":
        # Its text is now the platform's notice.
        return _Status(idstr=_id(post), deleted=True)
    if type(post.text) is _Push:
        raise Refusal(refusals.WRONG_SHAPE, "a status's text is an object")
    post.idstr, status.idstr, status.deleted = _id(post), _id(status), None
    return status


def _id(status: _Original) -> str:
    if not (found := status.idstr or status.id or status.mid):
        raise Refusal(refusals.MISSING, "a status needs idstr, id or mid")
    return str(found)


def as_events(statuses: list[Any], faults: Faults) -> Events:
    """A repost, with a comment or without, names the first post of its chain."""
    posts = [one.retweeted_status or one for one in statuses]
    followers = [one.user.followers_count if one.user else nan for one in statuses]
    if str in set(map(type, followers)):
        followers = [_spelled_out(count) if type(count) is str else count for count in followers]
    texts = [
        _without_links(text) if "<" in (text := post.text_raw or post.text or "") else text
        for post in posts
    ]
    events = events_of(
        [FORWARD if one.retweeted_status else DELETE if one.deleted else POST for one in statuses],
        [post.idstr for post in posts],
        [one.idstr if one.retweeted_status else None for one in statuses],
        followers,
        [
            (_recent_topics if len(text) <= KEPT_CHARS else _topics)(text) if "#" in text else None
            for text in texts
        ],
        [
            Details(
                (post.user and post.user.screen_name) or None,
                text or None,
                f"https://m.weibo.cn/detail/{post.idstr}",
            )
            for post, text in zip(posts, shortened(texts), strict=True)
        ],
        faults,
    )
    events.time, events.posted_at = _times(statuses, faults), _times(posts, faults)
    events.time[events.kind == DELETE] = events.posted_at[events.kind == DELETE] = nan
    return events


def _spelled_out(count: str) -> float:
    number = _ABBREVIATED.fullmatch(count.replace(",", ""))
    return round(float(number[1]) * _TIMES[number[2]], 0) if number else nan


def _without_links(text: str) -> str:
    return plain_text(text) if "</a>" in text or "</span>" in text or "<br" in text else text


def _topics(text: str) -> FoundTags:
    return normal_tags(_TOPIC.findall(text))


_recent_topics = lru_cache(maxsize=4096)(_topics)


def _times(statuses: list[Any], faults: Faults) -> np.ndarray:
    seconds = seconds_of_created_ats([one.created_at or "" for one in statuses])
    fill_gaps(seconds, lambda at: _time(statuses[at].created_at or "", statuses[at].idstr), faults)
    return seconds


def _time(created_at: str, status_id: str) -> float:
    """Web pages round created_at, or say "just now". An id of 16 digits holds the second."""
    if seconds := seconds_of_twitter_date(created_at):
        return seconds
    if len(status_id) == 16 and status_id.isdecimal():
        return (int(status_id) >> 22) + _ID_EPOCH_S
    return seconds_of_date(created_at, _BEIJING, None) if created_at else nan
