"""Posts as the models may see them at one moment each: nothing from after that age."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np

from stream_hawkes.engine import post_rows
from stream_hawkes.engine.post_rows import AGE_GUESSED, PARTIAL, REFITTED, Description
from stream_hawkes.jit import int64, kernel
from stream_hawkes.models import history, sehp_search
from stream_hawkes.models.history import CAPACITY, TICKS_PER_H, Cascade

AUDIENCE_TICKS = TICKS_PER_H // 4  # followers count up to this age

# Why a post is looked at: to publish a forecast, to score its forecasts, or in between.
REFIT, REVIEW, PROBE = range(3)

FIT_FIELDS = [(name, "<f8") for name in ("v", "alpha", "beta", "intensity")]
VIEW = np.dtype(
    [
        ("posted_at", "f8"),
        ("age_h", "f8"),
        ("observed", "i8"),
        # The mean of log(1 + followers) over its first 15 minutes, once they are over.
        ("audience", "f8"),
        ("author", "u8"),
        *FIT_FIELDS,  # NaN until `fit`
        ("step_h", "f8"),
        ("on_step", "f8"),
        ("start", "i8"),  # its Cascade is in these columns of `Views.cascades`
        ("end", "i8"),
        ("slot", "i8"),
        ("described_by", "i4"),
        ("purpose", "u1"),
        # Forwards may be missing: its start was not seen, or the input went silent in its life.
        ("partial", "?"),
        ("refitted", "?"),
    ],
    align=True,
)
AGES, COUNTS, WIDTHS = range(3)
_FIELDS = VIEW.names or ()


class PostView(msgspec.Struct, gc=False):
    post_id: str
    posted_at: float
    age_h: float
    observed: int
    cascade: Cascade
    partial: bool
    said: Description


@dataclass(slots=True)
class Views:
    """In the order of their moments. The arrays are lent, and are soon written over."""

    rows: np.ndarray
    cascades: np.ndarray
    post_ids: list[str]
    description: Callable[[int, int], Description]  # of a slot and its `described_by`

    def __getitem__(self, index: int) -> PostView:
        row = dict(zip(_FIELDS, self.rows.item(index), strict=True))
        ages_h, counts, widths_h = self.cascades[:, row["start"] : row["end"]].copy()
        return PostView(
            self.post_ids[index],
            row["posted_at"],
            row["age_h"],
            row["observed"],
            Cascade(ages_h, counts, widths_h, row["step_h"], row["on_step"]),
            row["partial"],
            self.description(row["slot"], row["described_by"]),
        )


def new_buffers() -> tuple[np.ndarray, np.ndarray]:
    """Room for the rows and the cascades of `Views`."""
    return np.empty(2048, VIEW), np.empty((3, 8 * CAPACITY))


@kernel(uses=[history], lean=True)
def has_room(views: np.ndarray, taken: int, cascades: np.ndarray) -> bool:
    """For three more: one timer may take a review, a refit and its look at later forwards."""
    used = views[taken - 1].end if taken else 0
    return taken + 3 <= len(views) and used + 3 * CAPACITY <= cascades.shape[1]


@kernel(uses=[history, post_rows], lean=True)
def take(
    views: np.ndarray,
    taken: int,
    cascades: np.ndarray,
    posts: np.ndarray,
    slot: int,
    arena: np.ndarray,
    age_ticks: int,
    purpose: int,
) -> None:
    """Fill `views[taken]` with the post as it was at that age."""
    view, post = views[taken], posts[slot]
    start = view.start = views[taken - 1].end if taken else 0
    groups, view.observed, view.step_h, view.on_step = history.read_into(
        arena[post.block_at :],
        int64(post.forwards),
        age_ticks,
        cascades[AGES, start:],
        cascades[COUNTS, start:],
        cascades[WIDTHS, start:],
    )
    view.end = start + groups
    view.posted_at, view.age_h = post.posted_at, age_ticks / TICKS_PER_H
    view.slot, view.purpose = slot, purpose
    view.author, view.described_by = post.author, post.described_by
    view.partial = post.flags & (PARTIAL | AGE_GUESSED) > 0
    view.refitted = post.flags & REFITTED > 0
    view.audience = view.v = view.alpha = view.beta = view.intensity = math.nan
    if age_ticks >= AUDIENCE_TICKS:
        view.audience = post.log_followers_sum / post.log_followers_count


@kernel(uses=[sehp_search], lean=True)
def fit(views: np.ndarray, cascades: np.ndarray) -> None:
    """Give each view its SEHP fit, unless it has one."""
    for view in views:
        if math.isnan(view.beta):
            view.v, view.alpha, view.beta, _, view.intensity, _ = sehp_search.maximise_likelihood(
                cascades[AGES, view.start : view.end],
                cascades[COUNTS, view.start : view.end],
                cascades[WIDTHS, view.start : view.end],
                view.step_h,
                view.on_step,
                view.age_h,
            )
