"""One partition: the unit of state, learning and scale."""

import math

from stream_hawkes.engine.board import Board
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import StartingModel
from stream_hawkes.engine.posts import PostEngine
from stream_hawkes.engine.progress import Progress
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import SeriesEngine
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags import TagCounter, TagSums
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.settings import Settings


class Partition:
    """Each method is one step: it changes `state` and returns what is to be published."""

    def __init__(
        self,
        number: int,
        partitions: int,
        settings: Settings,
        state: State,
        starting_model: StartingModel,
        rules: Rules,
    ) -> None:
        self._grace_s = settings.grace
        self._tag_counter = TagCounter(number, partitions, settings, state)
        self.tag_sums = TagSums(number, partitions, settings, state, rules)
        self.posts = PostEngine(settings, state, starting_model, rules, self._tag_counter)
        self.volumes = SeriesEngine(settings, state, "volumes", rules)
        self._board = Board(state) if state.tracked else None
        self._progress = state.table("progress", Progress)
        self.progress = self._progress.rows.get("") or Progress()

    @property
    def clock(self) -> float:
        return self.progress.clock

    def process(self, events: Events) -> Outputs:
        """Apply events that belong to this partition."""
        out = Outputs()
        is_volume = events.kind == VOLUME
        self.progress.events += len(events)
        if is_volume.any():
            self.volumes.process(events[is_volume], out)
            events = events[~is_volume]
        if len(events):
            self.posts.process(events, out)
        return self._close_step(out, self.posts.clock, self.posts.clock)

    def receive_tags(self, reports: list[bytes]) -> Outputs:
        out = Outputs()
        for report in reports:
            self.tag_sums.receive(report, out)
        return self._close_step(out, -math.inf, -math.inf)

    def idle(
        self, seconds: float, now: float, stream_clock: float, file_end: float = -math.inf
    ) -> Outputs:
        """No event has come for `seconds`: move on at wall speed, though not past `now`.

        Nothing waits for events from before `file_end`, the end of a file that was sent whole.
        Tag bins also close up to `stream_clock`, as their sums wait for every partition.
        """
        out = Outputs()
        clock = min(max(self.posts.last_event_at + seconds, file_end + self._grace_s), now)
        self.posts.advance(clock, out)
        return self._close_step(out, clock, max(clock, stream_clock))

    def close_tags(self, stream_clock: float) -> Outputs:
        """The whole stream has reached this time, even if no event of this partition has."""
        return self._close_step(Outputs(), -math.inf, stream_clock)

    def finish(self, end: float) -> Outputs:
        """A whole file has been read, and its latest event came at `end`."""
        out = Outputs()
        self.volumes.note_unforecast(out)
        if end > -math.inf:
            self.posts.finish(end, out)
        return self._close_step(out, end, end + self._grace_s)

    def _close_step(self, out: Outputs, clock: float, tag_clock: float) -> Outputs:
        if tag_clock > -math.inf:
            self._tag_counter.advance(tag_clock, out)
        progress = self.progress
        if self.posts.last_event_at > -math.inf:
            progress.last_event_at = self.posts.last_event_at
            progress.clock = max(clock, progress.clock)
            progress.complete_since = self.posts.complete_since
        progress.live_posts = self.posts.live
        self._progress.put("", progress)
        if self._board:
            self._board.observe(out, progress.clock)
        return out
