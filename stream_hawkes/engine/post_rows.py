"""The layout of a live post, in memory and in the store.

Table "posts" maps a post's id to its header and the first page of its history. Later pages are
rows of "pages", so that a forward rewrites one page however large its post is.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from stream_hawkes.models import history

PAGE = history.CAPACITY // 64  # entries, so that one uint64 marks a post's changed pages

# Flags
ALIVE = 1
AGE_GUESSED = 2  # no posted_at yet: ages count from the earliest forward seen
PARTIAL = 4
FOLLOWED = 8  # the forecaster has seen it, and must be told when it ends
DESCRIBED = 16
INHERITS_TAGS = 32  # described by a post message, whose tags count for its forwards
DELETED = 64
REFITTED = 128

_HEADER_FIELDS = [
    ("posted_at", "<f8"),
    ("rate_per_h", "<f8"),  # the SEHP intensity just after `rate_at`
    ("rate_at", "<f8"),
    ("alpha_per_h", "<f4"),
    ("beta_per_h", "<f4"),  # up to here, users read it: see docs/guarantees.md
    ("author", "<u8"),  # a hash, or 0
    ("log_followers_sum", "<f8"),  # over the early forwards that state their followers
    ("log_followers_count", "<f4"),
    ("forwards", "<u4"),
    ("next_age_min", "<u2"),  # when its timer is due
    ("flags", "<u2"),
]
HEADER = np.dtype(_HEADER_FIELDS)
HEADER_WORDS = HEADER.itemsize // 4

# `described_by` is a row of the current batch, or one of these.
AS_STORED, UNDESCRIBED = -1, -2

SLOT = np.dtype(
    [
        *_HEADER_FIELDS,
        ("changed_pages", "u8"),
        ("key_hash", "u4"),
        ("block_at", "u4"),
        ("described_by", "i4"),
        ("stored_pages", "i4"),
    ]
)


class Description(msgspec.Struct, array_like=True, gc=False):
    """A row of table "descriptions", in JSON."""

    author: str | None = None
    text: str | None = None
    url: str | None = None
    tags: tuple[str, ...] = ()


read_description = msgspec.json.Decoder(Description).decode


class StoredPost(msgspec.Struct):
    posted_at: float
    rate_per_h: float
    rate_at: float
    alpha_per_h: float
    beta_per_h: float
    author: int
    log_followers_sum: float
    log_followers_count: float
    forwards: int
    next_age_min: int
    flags: int
    first_page: bytes

    @property
    def partial(self) -> bool:
        return bool(self.flags & (AGE_GUESSED | PARTIAL))

    @property
    def pages(self) -> int:
        return page_count(self.forwards)

    def intensity(self, at_time: float) -> float:
        """Forwards per hour at an epoch time, or just after the latest update if that is later."""
        return self.rate_per_h * math.exp(-self.beta_per_h * max(at_time - self.rate_at, 0) / 3600)

    def cascade(self, later_pages: Sequence[bytes]) -> history.Cascade:
        block = np.frombuffer(b"".join([self.first_page, *later_pages]), "<u4").copy()
        lifetime_ticks = history.LIFETIME_H * history.TICKS_PER_H
        return history.read(block, self.forwards, lifetime_ticks)


def read_post(row: bytes) -> StoredPost:
    header = np.frombuffer(row, HEADER, 1).item()
    return StoredPost(*header, first_page=row[HEADER.itemsize :])  # type: ignore[misc]


def page_count(forwards: int) -> int:
    return max(1, -(-min(forwards, history.CAPACITY) // PAGE))


def page_key(post_id: str, page: int) -> str:
    return f"{page}:{post_id}"
