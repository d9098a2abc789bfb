"""Alerts about posts and series."""

from typing import Literal, get_args

import msgspec

from stream_hawkes.messages.base import Output
from stream_hawkes.messages.posts import Forecast

Kind = Literal["spike", "breakout"]
Status = Literal["started", "escalated", "ended"]
Severity = Literal["notice", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Driver(msgspec.Struct, gc=False):
    """A post behind a tag's spike, with what it added to the bin."""

    post_id: str
    count: int


class Alert(Output, tag="alert", kw_only=True):
    """One step of an episode: its start, an escalation or its end."""

    kind: Kind
    episode: str
    status: Status
    severity: Severity
    time: float  # every step of a spike carries the start of the bin that raised it
    step_time: float | None = None  # when this step happened; `time` unless given
    why: str
    observed: float
    expected: float
    series_id: str | None = None
    bin_s: float | None = None
    drivers: list[Driver] = []
    post_id: str | None = None
    author: str | None = None
    text: str | None = None
    url: str | None = None
    tags: list[str] = []
    forecast: Forecast | None = None

    def __post_init__(self) -> None:
        if self.step_time is None:
            self.step_time = self.time
