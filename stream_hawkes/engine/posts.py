"""The post path: rows update live posts, and due posts go to the forecaster."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from stream_hawkes.engine import arena as blocks
from stream_hawkes.engine import clock as event_time
from stream_hawkes.engine import ingest, post_views, timers
from stream_hawkes.engine.blobs import grown
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import PostForecaster, StartingModel
from stream_hawkes.engine.post_rows import ALIVE, AS_STORED, UNDESCRIBED
from stream_hawkes.engine.post_table import PostTable
from stream_hawkes.engine.post_views import PROBE, Views
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.seen_ids import SeenIds
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags import TagCounter
from stream_hawkes.events import DELETE, Events, is_present
from stream_hawkes.messages.base import reject
from stream_hawkes.models import history
from stream_hawkes.packed import Packed
from stream_hawkes.settings import Settings

_NO_EVENTS = Events.of(0)
_NO_ROWS = np.zeros(0, ingest.ROW)

PAST_LIFETIME = "forward of a post older than 48 h"
_NOTED = {
    ingest.CONFLICTING: "conflicting posted_at (the forward counts)",
    ingest.OLD_POST: PAST_LIFETIME,
    ingest.REPEATED: "repeated event_id",
}
_REJECTED = {
    ingest.TOO_LATE: ("too late", "the stream's clock is already past the 48 h of post {!r}"),
    ingest.BEFORE_POST: (
        "forward before its post",
        "it is earlier than the posted_at of post {!r}",
    ),
}


class PostEngine:
    def __init__(
        self,
        settings: Settings,
        state: State,
        starting_model: StartingModel,
        rules: Rules,
        tags: TagCounter,
    ) -> None:
        self._table = table = PostTable(state)
        self.forecaster = PostForecaster(settings, state, table.ids, starting_model, rules)
        # Rows with a time that were no repeats, in this process. If none come, the input is idle.
        self.new_rows = 0
        self._tags = tags
        self._tracked = state.tracked
        self._grace_s = float(settings.grace)
        self._min_forwards = settings.min_forwards
        refit_ages_min = [round(age_s / 60) for age_s in settings.checkpoints_s]
        self._ages_min = np.array(sorted({*refit_ages_min, *ingest.REVIEW_AGES_MIN}))
        self._refits_at_min = np.bincount(refit_ages_min, minlength=ingest.LIFETIME_MIN) > 0
        self._views, self._cascades = post_views.new_buffers()
        self._seen_ids = SeenIds(settings.remember_ids, state, "seen_ids")
        # A delete may overtake its post, or come after the post has left.
        self._deleted_ids = SeenIds(settings.remember_ids, state, "deleted_ids")
        slots = np.flatnonzero(table.posts["flags"] & ALIVE)
        posts = table.posts.take(slots)
        due = posts["posted_at"] + 60.0 * posts["next_age_min"] + self._grace_s
        self._heap = timers.heap_of(due, posts["key_hash"], slots)
        self._stored_clock = state.table("clock", tuple[float, ...])
        started = self._stored_clock.rows.get("", event_time.UNSTARTED)
        self._clock = np.array([started], event_time.CLOCK)

    @property
    def live(self) -> int:
        return len(self._table.ids)

    @property
    def clock(self) -> float:
        """The event time that messages have agreed on; -inf before they have."""
        return float(self._clock["now"][0])

    @property
    def last_event_at(self) -> float:
        return max(self.clock, float(self._clock["last_message_at"][0]))

    @property
    def complete_since(self) -> float:
        return float(self._clock["complete_since"][0])

    def process(self, events: Events, out: Outputs) -> None:
        """Apply forwards, posts and deletes in their order."""
        table, events = self._table, events.packed()
        slots, key_hashes = table.slots_for(events.key)
        clocks = event_time.readings(self._clock, events.time, events.received_at)
        # Until two messages agree there is no clock, and a row's own time stands in.
        arrived_at = np.where(clocks > -math.inf, clocks, np.nan_to_num(events.time))
        repeated = self._seen_ids.repeats(events.event_id, key_hashes, arrived_at)
        self.new_rows += int(np.count_nonzero(~repeated & ~np.isnan(events.time)))
        tagged, detailed = is_present(events.tags), is_present(events.details)

        rows = np.empty(len(events), ingest.ROW)
        rows["time"], rows["posted_at"], rows["kind"] = events.time, events.posted_at, events.kind
        rows["clock"], rows["slot"], rows["tags_from"] = clocks, slots, UNDESCRIBED
        rows["followers"] = events.followers
        rows["describes"] = tagged | detailed
        rows["deleted"] = self._deleted_ids.recall(key_hashes, arrived_at, events.kind == DELETE)
        rows["author"] = _author_hashes(events.details, detailed)
        rows["outcome"] = repeated * ingest.REPEATED
        self._run(rows, events, -math.inf, out)

        self._count_tags(rows, events, tagged, arrived_at, out)
        self._report_outcomes(rows["outcome"], events, out)
        table.keep_descriptions(slots, events)
        self._end_step()

    def advance(self, time: float, out: Outputs) -> None:
        """Fire the timers due before `time`, though no event has got there."""
        self._run(_NO_ROWS, _NO_EVENTS, time, out)
        self._clock["fired_until"] = max(self._clock["fired_until"][0], time)
        self._end_step()

    def finish(self, end: float, out: Outputs) -> None:
        """The input is whole and ends at `end`, so nothing waits for late forwards."""
        self.advance(math.nextafter(end + self._grace_s, math.inf), out)
        self._clock["last_message_at"] = end

    def distrust_history(self, before: float) -> None:
        """Input was lost: posts made before this time have a partial history."""
        self._clock["complete_since"] = max(before, self.complete_since)
        self._end_step()

    def views(self) -> Iterator[Views]:
        """Every live post as of the latest event."""
        as_of, table, taken = self.last_event_at, self._table, 0
        for slot in np.flatnonzero(table.posts["flags"] & ALIVE).tolist():
            if not post_views.has_room(self._views, taken, self._cascades):
                yield self._taken_views(taken, _NO_EVENTS)
                taken = 0
            ingest.mark_if_partial(table.posts, slot, self._clock, as_of)
            ticks = max(round((as_of - table.posts["posted_at"][slot]) * history.TICKS_PER_S), 0)
            post_views.take(
                self._views, taken, self._cascades, table.posts, slot, table.arena, ticks, PROBE
            )
            taken += 1
        yield self._taken_views(taken, _NO_EVENTS)

    def _run(self, rows: np.ndarray, events: Events, until: float, out: Outputs) -> None:
        table, done, row = self._table, False, 0
        while not done:
            if not blocks.has_room(table.arena):
                table.arena = grown(table.arena, len(table.arena) * 3 // 2)
            if not timers.has_room(self._heap):
                self._heap = grown(self._heap, len(self._heap) * 3 // 2)
            done, row, taken = ingest.run(
                rows,
                row,
                until,
                table.posts,
                table.changed,
                table.arena,
                self._heap,
                self._clock,
                self._ages_min,
                self._refits_at_min,
                self._grace_s,
                self._min_forwards,
                self._views,
                self._cascades,
            )
            if taken:
                self.forecaster.process(self._taken_views(taken, events), out)

    def _taken_views(self, taken: int, events: Events) -> Views:
        rows, table = self._views[:taken], self._table
        post_ids = table.ids.at(rows["slot"]).tolist()
        return Views(rows, self._cascades, post_ids, partial(table.description, events))

    def _count_tags(
        self, rows: np.ndarray, events: Events, tagged: np.ndarray, clocks: np.ndarray, out: Outputs
    ) -> None:
        heard = (rows["outcome"] <= ingest.OLD_POST) & (events.kind != DELETE)
        self._tags.hear(events.time[heard], clocks[heard])
        tags_from = np.where(tagged, np.arange(len(rows)), rows["tags_from"])
        counted = np.flatnonzero(heard & (tags_from != UNDESCRIBED))
        tags, inherited = events.tags[tags_from[counted]], tags_from[counted] == AS_STORED
        tags[inherited] = self._table.inherited_tags[rows["slot"][counted[inherited]]]
        has_tags = is_present(tags)
        counted, tags = counted[has_tags], tags[has_tags]
        self._tags.add(events.time[counted], clocks[counted], events.key[counted], tags, out)

    def _report_outcomes(self, outcomes: np.ndarray, events: Events, out: Outputs) -> None:
        totals = np.bincount(outcomes, minlength=ingest.BEFORE_POST + 1).tolist()
        out.skipped.update({note: totals[code] for code, note in _NOTED.items() if totals[code]})
        for row in np.flatnonzero(outcomes >= ingest.TOO_LATE):
            reason, detail = _REJECTED[outcomes[row]]
            detail = f"time {events.time[row]:.0f}: {detail.format(events.key[row].decode())}"
            out.rejected.append(reject(reason, detail, events.source[row], events.position[row]))

    def _end_step(self) -> None:
        self._stored_clock.put("", tuple(self._clock.item(0)))
        if not self._tracked:
            self._table.drop_changes()


def _author_hashes(details: np.ndarray, detailed: np.ndarray) -> np.ndarray:
    """0 where a row names no author."""
    hashes = np.zeros(len(details), np.uint64)
    if authors := [each.author or "" for each in details[detailed].tolist()]:
        names = Packed.of_texts(authors)
        hashes[detailed] = names.hashes() * (names.sizes() > 0)
    return hashes
