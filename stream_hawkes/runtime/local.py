"""Every partition in this process: the engine behind files and the embedded mode."""

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.partition import Partition
from stream_hawkes.engine.post_forecaster import StartingModel
from stream_hawkes.engine.routing import partition_of, partitions_of
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.events import Events
from stream_hawkes.runtime.rules import load_rules
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.settings import Settings


class LocalEngine:
    def __init__(
        self,
        settings: Settings,
        tracked: bool = False,
        *,
        starting_model: StartingModel | None = None,
        rules: Rules | None = None,
    ) -> None:
        starting_model = starting_model or load_starting_model(settings)
        rules = rules or load_rules(settings)
        count = settings.partitions or 1
        self.states = [State(tracked=tracked) for _ in range(count)]
        self.partitions = [
            Partition(number, count, settings, state, starting_model, rules)
            for number, state in enumerate(self.states)
        ]

    @property
    def new_rows(self) -> int:
        return sum(part.posts.new_rows for part in self.partitions)

    def owner_of(self, key: str) -> Partition:
        return self.partitions[partition_of(key, len(self.partitions))]

    def process(self, events: Events) -> Outputs:
        events = events.packed()
        if len(self.partitions) == 1:
            return self._gather([self.partitions[0].process(events)])
        owners = partitions_of(events.key, len(self.partitions))
        steps = [
            part.process(events[owners == number]) for number, part in enumerate(self.partitions)
        ]
        stream_clock = max(part.posts.clock for part in self.partitions)
        return self._gather(steps + [part.close_tags(stream_clock) for part in self.partitions])

    def idle(self, seconds: float, now: float) -> Outputs:
        """No event has come for `seconds`."""
        stream_clock = min(self._last_event_at() + seconds, now)
        return self._gather([part.idle(seconds, now, stream_clock) for part in self.partitions])

    def finish(self) -> Outputs:
        """The input has ended. Only what is due by its last event is published."""
        end = self._last_event_at()
        return self._gather([part.finish(end) for part in self.partitions])

    def _last_event_at(self) -> float:
        return max(part.posts.last_event_at for part in self.partitions)

    def _gather(self, steps: list[Outputs]) -> Outputs:
        out = Outputs()
        for step in steps:
            out.extend(step)
        reports, out.tag_reports = out.tag_reports, []
        for number in sorted({target for target, _ in reports}):
            addressed = [report for target, report in reports if target == number]
            out.extend(self.partitions[number].receive_tags(addressed))
        return out
