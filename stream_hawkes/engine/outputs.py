"""What one step of the engine produced."""

from collections import Counter
from dataclasses import dataclass, field

from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.base import Rejected
from stream_hawkes.messages.posts import Evaluation, Forecast
from stream_hawkes.messages.volumes import VolumeEvaluation, VolumeForecast

# Each is a field of Outputs, an output topic and a file of `replay`.
ROLES = ("forecasts", "evaluations", "alerts", "rejected")


@dataclass(slots=True)
class Outputs:
    forecasts: list[Forecast | VolumeForecast] = field(default_factory=list)
    evaluations: list[Evaluation | VolumeEvaluation] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    # (target partition, encoded report): tag counts on their way to the tag's owner.
    tag_reports: list[tuple[int, bytes]] = field(default_factory=list)

    def extend(self, more: "Outputs") -> None:
        self.forecasts += more.forecasts
        self.evaluations += more.evaluations
        self.alerts += more.alerts
        self.rejected += more.rejected
        self.skipped.update(more.skipped)
        self.tag_reports += more.tag_reports
