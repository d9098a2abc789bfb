"""What the platforms' messages share."""

import html
import re
from functools import lru_cache
from typing import Annotated

import msgspec

from stream_hawkes.formats.refusals import KEPT_CHARS
from stream_hawkes.formats.tags import NORMAL_TAGS, Tags, within_limits

Name = Annotated[str, msgspec.Meta(max_length=200)]
Digits = Annotated[str, msgspec.Meta(min_length=1, max_length=32)]
Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

# Not all digits. The ranges hold the vowel signs of South Asian scripts, which \w lacks.
_HASHTAG = re.compile(r"(?<![\w&/])[#＃](\d*+[\w\u0900-\u0963\u0966-\u0eff]+)")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>")


class Shape(msgspec.Struct, gc=False):
    """The part of a platform's object that we read."""


def normal_tags(written: list[str]) -> Tags | None:
    # Tags that are cached have passed the limits before.
    return NORMAL_TAGS.get(tuple(written)) or NORMAL_TAGS[within_limits(written)]


def hashtags_in(text: str) -> Tags | None:
    """For messages that do not list their hashtags."""
    return normal_tags(_HASHTAG.findall(text)) if "#" in text or "＃" in text else None


def plain_text(markup: str) -> str:
    text = markup[: 2 * KEPT_CHARS].removeprefix("<p>").removesuffix("</p>")
    return _without_markup(text) if "<" in text or "&" in text else text


# A post's text comes again with each forward.
@lru_cache(maxsize=4096)
def _without_markup(text: str) -> str:
    lines = text.replace("</p><p>", "\n").replace("<br", "\n<br")
    return html.unescape(_MARKUP.sub("", lines))
