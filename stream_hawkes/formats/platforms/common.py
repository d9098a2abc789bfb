"""What the platforms' messages share."""

import html
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import nan
from typing import Annotated

import msgspec
import numpy as np

from stream_hawkes.events import DELETE, Details, Events
from stream_hawkes.formats.message import number_column
from stream_hawkes.formats.platforms.stamps import seconds_of_rfc3339s
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal
from stream_hawkes.formats.tags import NORMAL_TAGS, Tags, within_limits
from stream_hawkes.formats.times import seconds_of_date

Name = Annotated[str, msgspec.Meta(max_length=200)]
Digits = Annotated[str, msgspec.Meta(min_length=1, max_length=32)]
Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
# Why items are refused, by their index.
Faults = dict[int, Refusal]
FoundTags = Tags | Refusal | None

# Not all digits. The ranges hold the vowel signs of South Asian scripts, which \w lacks.
_HASHTAG = re.compile(r"(?<![\w&/])[#＃](\d*+[\w\u0900-\u0963\u0966-\u0eff]+)")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>")


class Shape(msgspec.Struct, gc=False):
    """The part of a platform's object that we read."""


def events_of(
    kinds: list[int],
    keys: list[str],
    event_ids: list[str | None],
    followers: list[float | None],
    tags: list[FoundTags],
    details: Sequence[Details | None],
    faults: Faults,
) -> Events:
    """All but the times and the origin."""
    if Refusal in set(map(type, tags)):
        faults.update((at, one) for at, one in enumerate(tags) if isinstance(one, Refusal))
    events = Events.of(
        len(kinds),
        kind=np.frombuffer(bytearray(kinds), np.uint8),
        key=keys,
        event_id=event_ids,
        followers=number_column(followers),
        tags=tags,
        details=details,
    )
    events.details[events.kind == DELETE] = None
    return events


def shortened(texts: list[str]) -> list[str]:
    if max(map(len, texts), default=0) <= KEPT_CHARS:
        return texts
    return [text[:KEPT_CHARS] for text in texts]


def fill_gaps(seconds: np.ndarray, seconds_at: Callable[[int], float], faults: Faults) -> None:
    """Read one by one the times that are still NaN."""
    for index in np.flatnonzero(np.isnan(seconds)).tolist():
        try:
            seconds[index] = seconds_at(index)
        except Refusal as refusal:
            faults.setdefault(index, refusal.bare())


def seconds_of_dates(texts: list[str], faults: Faults) -> np.ndarray:
    """For platforms that write RFC 3339."""

    def in_another_form(index: int) -> float:
        return seconds_of_date(texts[index], None, None) if texts[index] else nan

    fill_gaps(seconds := seconds_of_rfc3339s(texts), in_another_form, faults)
    return seconds


def normal_tags(written: list[str]) -> FoundTags:
    try:
        # Tags that are cached have passed the limits before.
        return NORMAL_TAGS.get(tuple(written)) or NORMAL_TAGS[within_limits(written)]
    except Refusal as refusal:
        return refusal.bare()


def hashtags_in(text: str) -> FoundTags:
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
