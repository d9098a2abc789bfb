"""What one step of the engine produced."""

from collections import Counter
from dataclasses import dataclass, field

from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.base import Rejected
from stream_hawkes.messages.posts import Evaluation, Forecast
from stream_hawkes.messages.volumes import VolumeEvaluation, VolumeForecast


@dataclass(slots=True)
class Outputs:
    forecasts: list[Forecast | VolumeForecast] = field(default_factory=list)
    evaluations: list[Evaluation | VolumeEvaluation] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    # (target partition, encoded report): tag counts on their way to the tag's owner.
    tag_reports: list[tuple[int, bytes]] = field(default_factory=list)
