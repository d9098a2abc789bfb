import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from stream_hawkes.settings.field import duration, one_of, setting

PLATFORMS = ("bluesky", "x", "weibo", "mastodon")
FIELDS = (
    "type",
    "post_id",
    "series_id",
    "time",
    "posted_at",
    "event_id",
    "followers",
    "tags",
    "author",
    "text",
    "url",
    "count",
    "stimulus",
    "bin_s",
)


def field_and_path(text: str) -> tuple[str, str]:
    name, equals, path = (part.strip() for part in text.partition("="))
    if not equals or name not in FIELDS:
        raise ValueError(f"expected NAME=PATH with NAME one of {', '.join(FIELDS)}, not {text!r}")
    return name, path


def time_zone(text: str) -> tzinfo:
    try:
        if re.fullmatch(r"[+-]\d\d:?\d\d", text):
            return datetime.strptime(text, "%z").tzinfo or UTC
        return UTC if text.upper() == "UTC" else ZoneInfo(text)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"expected UTC, +08:00 or a name like Asia/Tokyo, not {text!r}") from None


def text_encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise ValueError(f"expected an encoding such as utf-16 or gb18030, not {text!r}") from None
    return text


def websocket_url(text: str) -> str:
    if not re.match(r"wss?://[^/]", text):
        raise ValueError("expected an address that starts with wss:// or ws://")
    return text


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    """Input"""

    format: str = setting(
        "native",
        one_of("native", *PLATFORMS),
        f"The shape of messages: native, {', '.join(PLATFORMS)}.",
    )
    field: tuple[tuple[str, str], ...] = setting(
        None,
        field_and_path,
        "Where your JSON or table keeps a field, as in post_id=retweet.id.",
        many=True,
    )
    timezone: tzinfo | None = setting(
        None, time_zone, "Zone of times that state none: UTC, +08:00 or a name like Asia/Tokyo."
    )
    date_order: str | None = setting(
        None, one_of("dmy", "mdy", "ymd"), "How to read a date like 01/02/2026: dmy, mdy or ymd."
    )
    decimal: str | None = setting(
        None, one_of("point", "comma"), "The decimal mark in numbers like 1,234: point or comma."
    )
    encoding: str | None = setting(None, text_encoding, "Encoding of files that are not UTF-8.")
    jetstream_url: str = setting(
        "wss://jetstream2.us-east.bsky.network/subscribe",
        websocket_url,
        "The Jetstream server behind the source `bluesky`.",
    )
    jetstream_rewind: float | None = setting(
        None, duration, "Start the source `bluesky` this long ago, as after a restart."
    )
