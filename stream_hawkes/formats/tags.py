"""The one spelling of a tag: lower case, with no #."""

import re
from unicodedata import normalize

from stream_hawkes.formats.refusals import MAX_TAG_CHARS, MAX_TAGS, OVER_LIMIT, Refusal

Tags = tuple[str, ...]

_SEPARATORS = re.compile(r"[,;|#＃，；]")
_CACHED = 50_000


def normal_tag(tag: str) -> str:
    return normalize("NFKC", normalize("NFKC", tag).lower()).strip("# \t\r\n\0")[:MAX_TAG_CHARS]


def split_tags(text: str) -> list[str]:
    """Tags in one cell: `a b`, `a;b`, `#a #b` or a printed list. Spaces split as a last resort."""
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        return [tag.strip(" '\"") for tag in text[1:-1].split(",")]
    return _SEPARATORS.split(text) if _SEPARATORS.search(text) else text.split()


def within_limits(tags: list[str]) -> Tags:
    if len(tags) > MAX_TAGS:
        raise Refusal(OVER_LIMIT, f"{len(tags):,} tags, and the limit is {MAX_TAGS}")
    for tag in tags:
        if len(tag) > MAX_TAG_CHARS:
            raise Refusal(OVER_LIMIT, f"a tag has more than {MAX_TAG_CHARS} characters")
    return tuple(tags)


class _NormalTags(dict[Tags | None, Tags | None]):
    """Tags as written -> as in Events. A dict, because a lookup costs less than a call."""

    def __missing__(self, written: Tags | None) -> Tags | None:
        normal = tuple(dict.fromkeys(filter(None, map(normal_tag, written or ())))) or None
        if len(self) >= _CACHED:
            self.clear()
        if sum(map(len, written or ())) <= 100:
            self[written] = normal
        return normal


NORMAL_TAGS = _NormalTags()
