"""Alerts about posts and series."""

from typing import Literal

import msgspec

from stream_hawkes.messages.base import Output
from stream_hawkes.messages.posts import Forecast


class Driver(msgspec.Struct, gc=False):
    """A post behind a tag's spike, with what it added to the bin."""

    post_id: str
    count: int


class Alert(Output, tag="alert", kw_only=True):
    """One step of an episode: its start, an escalation or its end."""

    kind: Literal["spike", "breakout"]
    episode: str
    status: Literal["started", "escalated", "ended"]
    severity: Literal["notice", "warning", "critical"]
    time: float
    why: str
    observed: float
    expected: float
    series_id: str | None = None
    drivers: list[Driver] = []
    post_id: str | None = None
    author: str | None = None
    text: str | None = None
    url: str | None = None
    tags: list[str] = []
    forecast: Forecast | None = None
