"""Sina Weibo's statuses, from its API, its subscription stream or its web pages."""

import re
from datetime import timedelta, timezone
from math import nan

import msgspec

from stream_hawkes.events import DELETE, FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.native import OTHER_MESSAGE
from stream_hawkes.formats.platforms.common import (
    Digits,
    Name,
    Number,
    Shape,
    normal_tags,
    plain_text,
)
from stream_hawkes.formats.platforms.rows import Faults, Row, Rows, fill_gaps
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


def parse(value: bytes) -> Rows:
    status = _decode(value)
    if status.idstr or status.mid:
        return _from_status(status)
    if isinstance(push := status.text, _Push):
        is_new_status = push.type == "status" and push.event == "add"
        return _from_status(push.status) if is_new_status and push.status else OTHER_MESSAGE
    if status.statuses is None and status.reposts is None and status.error_code is None:
        raise Refusal(refusals.WRONG_SHAPE, "not a Weibo status: no idstr and no mid")
    return [_from_status(one) for one in status.statuses or status.reposts or ()] or OTHER_MESSAGE


def _from_status(status: _Status) -> Row:
    """A repost, with a comment or without, names the first post of its chain."""
    post = status.retweeted_status or status
    post_id = post.idstr or _id(post)
    if post.deleted and post.deleted != "0":
        # Its text is now the platform's notice.
        return Row(DELETE, post_id)
    followers = status.user.followers_count if status.user else nan
    if isinstance(followers, str):
        number = _ABBREVIATED.fullmatch(followers.replace(",", ""))
        followers = round(float(number[1]) * _TIMES[number[2]], 0) if number else nan

    if not isinstance(text := post.text_raw or post.text or "", str):
        raise Refusal(refusals.WRONG_SHAPE, "a status's text is an object")
    if "<" in text and ("</a>" in text or "</span>" in text or "<br" in text):
        text = plain_text(text)
    return Row(
        POST if post is status else FORWARD,
        post_id,
        status.created_at or "",
        post.created_at or "",
        None if post is status else status.idstr or _id(status),
        followers,
        normal_tags(_TOPIC.findall(text)) if "#" in text else None,
        Details(
            (post.user and post.user.screen_name) or None,
            text[:KEPT_CHARS] or None,
            f"https://m.weibo.cn/detail/{post_id}",
        ),
    )


def _id(status: _Original) -> str:
    if not (found := status.idstr or status.id or status.mid):
        raise Refusal(refusals.MISSING, "a status needs idstr, id or mid")
    return str(found)


def set_times(events: Events, rows: list[Row], faults: Faults) -> None:
    events.time = seconds_of_created_ats([row.time for row in rows])
    events.posted_at = seconds_of_created_ats([row.posted_at for row in rows])

    def time(index: int) -> float:
        row = rows[index]
        return nan if row.kind == DELETE else _seconds(row.time, row.event_id or row.key)

    def posted_at(index: int) -> float:
        row = rows[index]
        return nan if row.kind == DELETE else _seconds(row.posted_at, row.key)

    fill_gaps(events.time, time, faults)
    fill_gaps(events.posted_at, posted_at, faults)


def _seconds(created_at: str, status_id: str) -> float:
    """Web pages round created_at, or say "just now". An id of 16 digits holds the second."""
    if seconds := seconds_of_twitter_date(created_at):
        return seconds
    if len(status_id) == 16 and status_id.isdecimal():
        return (int(status_id) >> 22) + _ID_EPOCH_S
    return seconds_of_date(created_at, _BEIJING, None) if created_at else nan
