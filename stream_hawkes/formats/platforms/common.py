"""What the platforms' messages share."""

import html
import re
from functools import lru_cache
from typing import Annotated

import msgspec

from stream_hawkes.formats.refusals import KEPT_CHARS
from stream_hawkes.formats.tags import Tags, within_limits
from stream_hawkes.formats.times import seconds_of_date, seconds_of_twitter_date

# A post's time and text come again with each forward, so what is made of them is cached.
CACHED = 1 << 15

Name = Annotated[str, msgspec.Meta(max_length=200)]
Digits = Annotated[str, msgspec.Meta(min_length=1, max_length=32)]
Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

# Not all digits. The ranges hold the vowel signs of South Asian scripts, which \w lacks.
_HASHTAG = re.compile(r"(?<![\w&/])[#＃](\d*+[\w\u0900-\u0963\u0966-\u0eff]+)")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>")


class Shape(msgspec.Struct, gc=False):
    """The part of a platform's object that we read."""


def hashtags_in(text: str) -> Tags | None:
    """For messages that do not list their hashtags."""
    return within_limits(_HASHTAG.findall(text)) if "#" in text or "＃" in text else None


def plain_text(markup: str) -> str:
    lines = markup[: 2 * KEPT_CHARS].replace("</p><p>", "\n").replace("<br", "\n<br")
    return html.unescape(_MARKUP.sub("", lines))


@lru_cache(maxsize=CACHED)
def seconds_of_rfc3339(text: str) -> float:
    return seconds_of_date(text, None, None)


seconds_of_created_at = lru_cache(maxsize=CACHED)(seconds_of_twitter_date)
