"""The post path: rows update live posts, and due posts go to the forecaster."""

import math
from collections.abc import Iterator

import numpy as np

from stream_hawkes.engine import arena as blocks
from stream_hawkes.engine import clock as event_time
from stream_hawkes.engine import ingest, timers
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import PostForecaster
from stream_hawkes.engine.post_rows import (
    AGE_GUESSED,
    ALIVE,
    AS_STORED,
    PARTIAL,
    UNDESCRIBED,
    fields_of,
)
from stream_hawkes.engine.post_table import PostTable, grown
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.engine.seen_ids import SeenIds
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags import TagCounter
from stream_hawkes.events import DELETE, Details, Events
from stream_hawkes.messages.base import reject
from stream_hawkes.models import history
from stream_hawkes.settings import Settings

_TICKS_PER_MIN = 60 * history.TICKS_PER_S
_REVIEW_AGES_MIN = frozenset({12 * 60, 24 * 60, ingest.LIFETIME_MIN})
_NO_EVENTS = Events.of(0)
_NO_ROWS = np.zeros(0, ingest.ROW)

_viewed_fields = fields_of(
    "posted_at",
    "forwards",
    "flags",
    "block_at",
    "described_by",
    "log_followers_sum",
    "log_followers_count",
)
_forwards = fields_of("forwards")

_NOTED = {
    ingest.CONFLICTING: "conflicting posted_at (the forward counts)",
    ingest.OLD_POST: "forward of a post older than 48 h",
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
        self, settings: Settings, state: State, forecaster: PostForecaster, tags: TagCounter
    ) -> None:
        self.forecaster = forecaster
        self._tags = tags
        self._tracked = state.tracked
        self._grace_s = float(settings.grace)
        self._min_forwards = settings.min_forwards
        self._refit_ages_min = {round(age_s / 60) for age_s in settings.checkpoints_s}
        self._ages_min = np.array(sorted(self._refit_ages_min | _REVIEW_AGES_MIN))
        self._seen_ids = SeenIds(settings.remember_ids, state)
        self._table = PostTable(state)
        posts = self._table.posts[: self.live]
        due = posts["posted_at"] + 60.0 * posts["next_age_min"] + self._grace_s
        self._heap = timers.heap_of(due, posts["key_hash"])
        self._stored_clock = state.table("clock", tuple[float, ...])
        started = self._stored_clock.rows.get("", event_time.UNSTARTED)
        self._clock = np.array([started], event_time.CLOCK)

    @property
    def live(self) -> int:
        return len(self._table.slot_of)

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
        table = self._table
        slots = table.slots_for(events.key)
        clocks = event_time.readings(self._clock, events.time, events.received_at)
        # Until two messages agree there is no clock, and a row's own time stands in.
        arrived_at = np.where(clocks > -math.inf, clocks, np.nan_to_num(events.time))
        repeated = self._seen_ids.repeats(
            events.event_id, table.posts["key_hash"][slots], arrived_at
        )
        tagged = events.tags.astype(bool)

        rows = np.empty(len(events), ingest.ROW)
        rows["time"], rows["posted_at"], rows["kind"] = events.time, events.posted_at, events.kind
        rows["clock"], rows["slot"], rows["tags_from"] = clocks, slots, UNDESCRIBED
        rows["followers"] = events.followers
        rows["describes"] = tagged | events.details.astype(bool)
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

    def views(self) -> Iterator[PostView]:
        """Every live post as of the latest event."""
        as_of, posts = self.last_event_at, self._table.posts
        for slot in np.flatnonzero(posts["flags"] & ALIVE).tolist():
            ingest.mark_if_partial(posts, slot, self._clock, as_of)
            age_ticks = round((as_of - posts["posted_at"][slot]) * history.TICKS_PER_S)
            yield self._view(slot, max(age_ticks, 0), _NO_EVENTS)

    def _run(self, rows: np.ndarray, events: Events, until: float, out: Outputs) -> None:
        table, row = self._table, 0
        while True:
            pause, row, slot, age_ticks = ingest.run(
                rows,
                row,
                until,
                table.posts,
                table.changed,
                table.arena,
                self._heap,
                self._clock,
                self._ages_min,
                self._grace_s,
                self._min_forwards,
            )
            if pause == ingest.TIMER:
                self._on_timer(slot, age_ticks, events, out)
            elif pause == ingest.PROBE:
                self.forecaster.probe(self._view(slot, age_ticks, events), out)
            elif pause == ingest.DONE:
                return
            elif not blocks.has_room(table.arena):
                table.arena = grown(table.arena, len(table.arena) * 3 // 2)
            else:
                self._heap = grown(self._heap, len(self._heap) * 3 // 2)

    def _on_timer(self, slot: int, age_ticks: int, events: Events, out: Outputs) -> None:
        table, age_min = self._table, age_ticks // _TICKS_PER_MIN
        view = self._view(slot, age_ticks, events)
        if age_min in _REVIEW_AGES_MIN:
            self.forecaster.review(view, out)
        if age_min == ingest.LIFETIME_MIN:
            ingest.close(table.posts, slot, table.arena)
        elif age_min in self._refit_ages_min and view.observed >= self._min_forwards:
            fit = self.forecaster.refit(view, out)
            cascade = view.cascade
            if _forwards(table.posts.item(slot)) > view.observed:
                cascade = self._view(slot, ingest.LIFETIME_MIN * _TICKS_PER_MIN, events).cascade
            ingest.adopt_fit(
                table.posts,
                slot,
                view.age_h,
                fit.alpha,
                fit.beta,
                fit.intensity,
                cascade.ages_h,
                cascade.counts,
            )

    def _view(self, slot: int, age_ticks: int, events: Events) -> PostView:
        table = self._table
        post = table.posts.item(slot)
        posted_at, forwards, flags, start, described_by, followers, stated = _viewed_fields(post)
        block = table.arena[start : start + history.CAPACITY]
        cascade, observed = history.read_and_count(block, forwards, age_ticks)
        age_h, partial = age_ticks / history.TICKS_PER_H, bool(flags & (PARTIAL | AGE_GUESSED))
        view = PostView(table.keys[slot], posted_at, age_h, observed, cascade, partial)
        if stated and age_ticks >= ingest.AUDIENCE_TICKS:
            view.audience = followers / stated
        if said := table.description(slot, described_by, events):
            view.details, view.tags = Details(said.author, said.text, said.url), said.tags
        return view

    def _count_tags(
        self, rows: np.ndarray, events: Events, tagged: np.ndarray, clocks: np.ndarray, out: Outputs
    ) -> None:
        tags, tags_from = events.tags.copy(), rows["tags_from"]
        from_batch = ~tagged & (tags_from >= 0)
        tags[from_batch] = events.tags[tags_from[from_batch]]
        from_store = ~tagged & (tags_from == AS_STORED)
        tags[from_store] = self._table.inherited_tags[rows["slot"][from_store]]
        heard = (rows["outcome"] <= ingest.OLD_POST) & (events.kind != DELETE)
        self._tags.hear(events.time[heard], clocks[heard])
        counted = np.flatnonzero(heard & tags.astype(bool))
        if len(counted):
            self._tags.add(
                events.time[counted], clocks[counted], events.key[counted], tags[counted], out
            )

    def _report_outcomes(self, outcomes: np.ndarray, events: Events, out: Outputs) -> None:
        totals = np.bincount(outcomes, minlength=ingest.BEFORE_POST + 1).tolist()
        out.skipped.update({note: totals[code] for code, note in _NOTED.items() if totals[code]})
        for row in np.flatnonzero(outcomes >= ingest.TOO_LATE):
            reason, detail = _REJECTED[outcomes[row]]
            detail = f"time {events.time[row]:.0f}: {detail.format(events.key[row])}"
            out.rejected.append(reject(reason, detail, events.source[row], events.position[row]))

    def _end_step(self) -> None:
        self._stored_clock.put("", tuple(self._clock.item(0)))
        if not self._tracked:
            self._table.drop_changes()
