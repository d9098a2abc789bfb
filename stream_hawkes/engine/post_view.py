"""A post as the models may see it at one moment: nothing from after that age."""

import math

import msgspec

from stream_hawkes.events import Details
from stream_hawkes.models.history import Cascade


class PostView(msgspec.Struct, gc=False):
    post_id: str
    posted_at: float
    age_h: float
    observed: int
    cascade: Cascade
    # Forwards may be missing: its start was not seen, or the input went silent in its life.
    partial: bool
    # The mean of log(1 + followers) over its first 15 minutes, once they are over.
    audience: float = math.nan
    details: Details | None = None
    tags: tuple[str, ...] = ()
