"""Sina Weibo's statuses, from its API or saved from its web pages."""

import re
from datetime import timedelta, timezone
from math import nan

import msgspec

from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import Message, Parsed
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    Digits,
    Name,
    Number,
    Shape,
    plain_text,
    seconds_of_created_at,
)
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.tags import within_limits
from stream_hawkes.formats.times import seconds_of_date

_ID_EPOCH_S = 515483463
_BEIJING = timezone(timedelta(hours=8))
_TOPIC = re.compile(r"#([^#\n]{1,100})#")
_ABBREVIATED = re.compile(r"(\d+(?:\.\d+)?)([万亿]?)\+?")
_TIMES = {"": 1, "万": 10**4, "亿": 10**8}


class _User(Shape):
    screen_name: Name | None = None
    followers_count: float | Name | None = nan


class _Status(Shape):
    """A status, or a page of them."""

    created_at: Name | None = None
    id: Number | Digits | None = None
    idstr: Digits | None = None
    mid: Number | Digits | None = None
    text: str | None = None
    text_raw: str | None = None
    user: _User | None = None
    retweeted_status: "_Status | None" = None
    deleted: str | int | bool | None = None
    statuses: "tuple[_Status, ...] | None" = None
    reposts: "tuple[_Status, ...] | None" = None
    error_code: int | None = None


_decode = msgspec.json.Decoder(_Status).decode
_NOBODY = _User()


def parse(value: bytes) -> Parsed:
    status = _decode(value)
    if status.idstr or status.mid:
        return _from_status(status)
    if status.statuses is None and status.reposts is None and status.error_code is None:
        raise Refusal(refusals.WRONG_SHAPE, "not a Weibo status: no idstr and no mid")
    return [_from_status(one) for one in status.statuses or status.reposts or ()] or OTHER_MESSAGE


def _from_status(status: _Status) -> Message:
    """A repost, with a comment or without, names the first post of its chain."""
    post = status.retweeted_status or status
    post_id = post.idstr or _id(post)
    if post.deleted and post.deleted != "0":
        # Its text is now the platform's notice.
        return Message(post_id, "delete")
    followers = (status.user or _NOBODY).followers_count
    if isinstance(followers, str):
        number = _ABBREVIATED.fullmatch(followers.replace(",", ""))
        followers = round(float(number[1]) * _TIMES[number[2]], 0) if number else nan

    text = post.text_raw or post.text or ""
    if "<" in text and ("</a>" in text or "</span>" in text or "<br" in text):
        text = plain_text(text)
    return Message(
        post_id,
        "post" if post is status else "forward",
        seconds_of_created_at(status.created_at or "") or _time_on_web(status),
        seconds_of_created_at(post.created_at or "") or _time_on_web(post),
        None if post is status else status.idstr or _id(status),
        followers,
        within_limits(_TOPIC.findall(text)) if "#" in text else None,
        (post.user or _NOBODY).screen_name or None,
        text[:KEPT_CHARS] or None,
        f"https://m.weibo.cn/detail/{post_id}",
    )


def _id(status: _Status) -> str:
    if not (found := status.idstr or status.id or status.mid):
        raise Refusal(refusals.MISSING, "a status needs idstr, id or mid")
    return str(found)


def _time_on_web(status: _Status) -> float:
    """Web pages round created_at, or say "just now". An id of 16 digits holds the second."""
    if len(status_id := _id(status)) == 16 and status_id.isdecimal():
        return (int(status_id) >> 22) + _ID_EPOCH_S
    return seconds_of_date(status.created_at, _BEIJING, None) if status.created_at else nan
