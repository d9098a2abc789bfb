"""The cascade lines of DeepHawkes and CasFlow: a post and all its forwards on each line.

    id <tab> author <tab> posted_at <tab> size <tab> author:0 author/b:95 author/b/c:210

A path ends with the user who forwarded, and the number after it is the age in seconds.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from stream_hawkes.events import FORWARD, POST, Details, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.checks import checked
from stream_hawkes.formats.decoded import Decoded, rejection
from stream_hawkes.formats.refusals import KEPT_CHARS, Refusal, shown
from stream_hawkes.formats.values import identifier
from stream_hawkes.messages.base import Rejected

_LINE = re.compile(rb"([^\t]+)\t([^\t]+)\t(\d{1,10}(?:\.\d+)?)\t\d+\t([^\s:]+:\d[^\t]*)\s*")


def is_cascade(line: bytes) -> bool:
    parts = _LINE.fullmatch(line)
    return parts is not None and parts[4].startswith(parts[2])


def read_cascades(
    blocks: Iterator[bytes], source: str, now: Callable[[], float]
) -> Iterator[Decoded]:
    first_line = 1
    for block in blocks:
        lines = dict(enumerate(block.splitlines(), first_line))
        first_line += len(lines)
        yield _decode(lines, source, now())


def _decode(lines: dict[int, bytes], source: str, received_at: float) -> Decoded:
    rejected: list[Rejected] = []
    cascades = []
    for position, line in lines.items():
        try:
            if line.strip():
                cascades.append((position, *_cascade(line)))
        except Refusal as refusal:
            rejected.append(rejection(refusal, source, position, line))
    if not cascades:
        return Decoded(rejected=rejected)

    positions, ids, authors, posted_ats, ages = zip(*cascades, strict=True)
    sizes = np.array([len(one) for one in ages])
    posted_at = np.repeat(posted_ats, sizes)
    events = Events.of(
        int(sizes.sum()),
        kind=FORWARD,
        key=np.repeat(np.array(ids, object), sizes),
        time=posted_at + np.concatenate(ages),
        posted_at=posted_at,
        received_at=received_at,
        source=source,
        position=np.repeat(positions, sizes),
    )
    posts = np.cumsum(sizes) - sizes
    events.kind[posts] = POST
    events.details[posts] = np.fromiter(map(Details, authors), object)
    return checked(Decoded(events, rejected), lambda row: lines[events.position[row]])


def _cascade(line: bytes) -> tuple[str | None, str, float, list[float]]:
    """The id, the author, posted_at, and the ages of the post itself and of its forwards."""
    if len(line) >= refusals.MAX_LINE_BYTES:
        raise Refusal(refusals.OVER_LIMIT, f"more than {refusals.MAX_LINE_BYTES:,} bytes")
    if not (parts := _LINE.fullmatch(line)):
        raise Refusal(refusals.BROKEN_ROW, "expected id, author, epoch seconds, size and paths")
    try:
        post_id, author, posted_at, paths = (part.decode() for part in parts.groups())
    except UnicodeDecodeError as error:
        raise Refusal(refusals.BROKEN_TEXT, error.reason) from None
    ages = [0.0]
    for path in paths.split():
        users, _, age = path.rpartition(":")
        if not users or len(age) > 20 or not age.removeprefix("-").replace(".", "", 1).isdecimal():
            raise Refusal(refusals.BROKEN_ROW, f"{shown(path)} is not users:seconds")
        if "/" in users or float(age):
            ages.append(float(age))
    return identifier(post_id), author[:KEPT_CHARS], float(posted_at), ages
