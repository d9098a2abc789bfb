"""A post as the models may see it at one moment: nothing from after that age."""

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
    details: Details | None = None
    tags: tuple[str, ...] = ()
