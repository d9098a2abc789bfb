"""What one step of the engine produced."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec

from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.base import Rejected
from stream_hawkes.messages.batch import Messages
from stream_hawkes.messages.posts import Evaluation, Forecast
from stream_hawkes.messages.volumes import VolumeEvaluation, VolumeForecast

# Each is a field of Outputs, an output topic and a file of `replay`.
ROLES = ("forecasts", "evaluations", "alerts", "rejected")


class Score(msgspec.Struct, array_like=True, gc=False):
    """Sums over the scored hours of the forecasts made at one age."""

    hours: float = 0.0
    finished: int = 0
    published_error: float = 0.0
    published_hits: float = 0.0
    sehp_error: float = 0.0
    sehp_hits: float = 0.0
    no_growth_error: float = 0.0
    no_growth_hits: float = 0.0
    covered: float = 0.0


@dataclass(slots=True)
class Outputs:
    forecasts: Messages[Forecast | VolumeForecast] = field(default_factory=Messages)
    evaluations: Messages[Evaluation | VolumeEvaluation] = field(default_factory=Messages)
    alerts: list[Alert] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    # (the forecasts' age in seconds, sums): the evaluations of posts whose history is whole.
    scores: list[tuple[int, Score]] = field(default_factory=list)
    # (target partition, encoded report): tag counts on their way to the tag's owner.
    tag_reports: list[tuple[int, bytes]] = field(default_factory=list)

    def extend(self, more: "Outputs") -> None:
        self.forecasts.extend(more.forecasts)
        self.evaluations.extend(more.evaluations)
        self.alerts += more.alerts
        self.rejected += more.rejected
        self.skipped.update(more.skipped)
        self.scores += more.scores
        self.tag_reports += more.tag_reports
