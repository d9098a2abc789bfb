"""What to alert on and where to send it. `Rules()` is the defaults."""

from collections.abc import Iterable
from typing import Annotated, Literal
from unicodedata import normalize

import msgspec
from msgspec import Meta

from stream_hawkes.messages.alerts import SEVERITIES, Alert, Kind, Severity, Status
from stream_hawkes.messages.base import output_id


class _Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Watchlist(_Section):
    """Narrows alerts to what is listed. Case and a leading # or @ do not matter."""

    tags: frozenset[str] = frozenset()
    authors: frozenset[str] = frozenset()
    series: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.tags = frozenset(map(_plain, self.tags))
        self.authors = frozenset(map(_plain, self.authors))

    def lists_tag(self, tag: str) -> bool:
        return _plain(tag) in self.tags

    def covers_post(self, author: str | None, tags: Iterable[str]) -> bool:
        if not self.tags and not self.authors:
            return True
        return _plain(author or "") in self.authors or any(map(self.lists_tag, tags))

    def covers_series(self, series_id: str) -> bool:
        if series_id.startswith("#"):
            return not self.tags or self.lists_tag(series_id)
        return not self.series or series_id in self.series

    def covers(self, alert: Alert) -> bool:
        if alert.series_id is not None:
            return self.covers_series(alert.series_id)
        return self.covers_post(alert.author, alert.tags)


def _plain(name: str) -> str:
    return normalize("NFKC", name).strip().strip("#@").lower()


class SpikeRules(_Section):
    # Multiplies the rise over the expected count that a spike needs.
    threshold: Annotated[float, Meta(ge=0.5, le=1000)] = 1.0
    # The least number of counts above the expected that can be a spike.
    min_excess: Annotated[float, Meta(ge=0, le=1e15)] = 10.0


class BreakoutRules(_Section):
    # With none named, the size is learned from the stream's largest posts.
    sizes: tuple[Annotated[int, Meta(ge=1)], ...] = ()
    chance: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    times_normal: Annotated[float, Meta(gt=1)] = 10.0
    # About how many posts a day a partition's learned bars let through. Named sizes have no cap.
    per_day: Annotated[float, Meta(gt=0)] = 10.0


class Webhook(_Section):
    """A destination. Its `name` stands for it in logs and in the queue."""

    url: str
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{0,64}$")] = ""
    secret: str | None = None
    format: Literal["json", "slack"] = "json"
    kinds: frozenset[Kind] = frozenset({"spike", "breakout"})
    statuses: frozenset[Status] = frozenset({"started", "escalated", "ended"})
    min_severity: Severity = "notice"
    watch: Watchlist = msgspec.field(default_factory=Watchlist)

    def __post_init__(self) -> None:
        self.name = self.name or f"webhook-{output_id(self.url)[:8]}"

    def wants(self, alert: Alert) -> bool:
        return (
            alert.kind in self.kinds
            and alert.status in self.statuses
            and SEVERITIES.index(alert.severity) >= SEVERITIES.index(self.min_severity)
            and self.watch.covers(alert)
        )

    def __repr__(self) -> str:
        return f"Webhook({self.name!r})"  # A Slack URL is itself a secret.


class Rules(_Section):
    watch: Watchlist = msgspec.field(default_factory=Watchlist)
    spike: SpikeRules = msgspec.field(default_factory=SpikeRules)
    breakout: BreakoutRules = msgspec.field(default_factory=BreakoutRules)
    webhooks: tuple[Webhook, ...] = ()

    def watches(self, author: str | None, tags: Iterable[str]) -> bool:
        """Whether such a post may raise alerts. With no watchlist, every post may."""
        return self.watch.covers_post(author, tags)
