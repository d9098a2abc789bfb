"""What is remembered of each followed post: its standing, and the forecasts published for it.

A row of table "forecasts" is a STANDING and then those FORECASTs, the earliest first. In memory
all posts' forecasts share one pool, in which each links to the one before it.
"""

from typing import Any

import numpy as np

from stream_hawkes import packed
from stream_hawkes.engine import post_forecasts, post_views
from stream_hawkes.engine.blobs import grown
from stream_hawkes.engine.ingest import REVIEW_AGES_MIN
from stream_hawkes.engine.post_forecasts import FORECAST
from stream_hawkes.engine.post_ids import PostIds
from stream_hawkes.engine.post_views import REFIT, REVIEW, Views
from stream_hawkes.engine.state import Changes, State, TableChanges
from stream_hawkes.jit import int64, kernel
from stream_hawkes.models.history import LIFETIME_H
from stream_hawkes.packed import Packed
from stream_hawkes.settings.stream import MAIN_REFIT_S

STANDING = np.dtype(
    [
        ("forecasts", "<u2"),
        # Its place in the norms. A post with no size bin has no record.
        ("size_bin", "<u2"),
        ("ratio_bin", "<u2"),
        ("main_scored_until_h", "u1"),
        ("stood_out", "?"),  # it has met a breakout rule, so it may have an episode
    ]
)
# A forecast whose hours after `after_h` are to be scored, as of that row of the views.
REVIEWED = np.dtype([("row", "i8"), ("after_h", "i8")])

_FREE = 0  # this entry of the pool holds no forecast, and links to the first free one
_STANDING_BYTES, _FORECAST_BYTES = STANDING.itemsize, FORECAST.itemsize


def read_forecasts(row: bytes) -> np.ndarray:
    return np.frombuffer(bytearray(row[_STANDING_BYTES:]), FORECAST)


class PostRecords:
    def __init__(self, state: State, ids: PostIds) -> None:
        self._ids, self._tracked = ids, state.tracked
        self.standings = np.zeros(0, STANDING)
        self._latest = np.zeros(0, np.int32)  # by slot, an entry of the pool
        self._changed = np.zeros(0, bool)
        self._pool, self._links = np.zeros(1, FORECAST), np.zeros(1, np.int32)
        self._free = 0
        self._ended: list[bytes] = []
        if rows := state.stored_rows("forecasts"):
            keys, values = Packed.of(list(rows)), Packed.of(list(rows.values()))
            slots = ids.slots_for(keys, keys.hashes())
            forecasts = (len(values.data) - len(slots) * _STANDING_BYTES) // _FORECAST_BYTES
            self._reserve(forecasts)
            _unpack(values.data, slots, *self._arrays(), *self._bytes())
            self._free -= forecasts
        state.collect_from(self._take_changes)

    def update(self, views: Views, forecasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Keep the `forecasts` of refits, and return what reviews are to score, with REVIEWED.

        A post that ends gives up its forecasts, and leaves the latest in its row of `forecasts`.
        """
        rows, slots = views.rows, views.rows["slot"]
        refits = int((rows["purpose"] == REFIT).sum())
        self._reserve(refits)
        most = int(self.standings["forecasts"][slots].sum()) + len(REVIEW_AGES_MIN) * refits
        scored, reviewed = np.empty(most, FORECAST), np.empty(most, REVIEWED)
        count, freed = _update(rows, forecasts, *self._arrays(), self._pool, scored, reviewed)
        self._free += freed - refits
        if self._tracked:
            self._changed[slots] = True
            ended = np.flatnonzero((rows["purpose"] == REVIEW) & (rows["age_h"] == LIFETIME_H))
            self._ended += [views.post_ids[row].encode() for row in ended.tolist()]
        return scored.take(np.arange(count)), reviewed[:count]

    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.standings, self._latest, self._links

    def _bytes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.standings.view(np.uint8), self._pool.view(np.uint8)

    def _reserve(self, forecasts: int) -> None:
        if self._ids.slots > len(self.standings):
            for name in ("standings", "_latest", "_changed"):
                setattr(self, name, grown(getattr(self, name), self._ids.slots))
        if forecasts > self._free:
            first = len(self._pool)
            size = max(first + forecasts, first * 9 // 8)
            # In place, which moves no bytes of a large array. No view of it outlives a call.
            self._pool.resize(size, refcheck=False)
            self._links = grown(self._links, size)
            self._links[first:-1] = np.arange(first + 1, size)
            self._links[-1], self._links[_FREE] = self._links[_FREE], first
            self._free += size - first

    def _take_changes(self) -> Changes:
        slots = np.flatnonzero(self._changed)
        if not len(slots):
            return {}
        self._changed[slots] = False
        slots = slots[self.standings["size_bin"][slots] > 0]
        counts = self.standings["forecasts"][slots].astype(np.int64)
        ends = packed.ends_of(_STANDING_BYTES + _FORECAST_BYTES * counts)
        rows = Packed(np.empty(ends[-1], np.uint8), ends)
        _pack(slots, *self._arrays(), *self._bytes(), rows.data, ends)
        ended, self._ended = self._ended, []
        return {"forecasts": TableChanges(self._ids.at(slots), rows, ended)}


_uses = kernel(uses=[packed, post_forecasts, post_views], lean=True)


@_uses
def _update(
    views: np.ndarray,
    forecasts: np.ndarray,
    standings: np.ndarray,
    latest: np.ndarray,
    links: np.ndarray,
    pool: np.ndarray,
    scored: np.ndarray,
    reviewed: np.ndarray,
) -> tuple[int, int]:
    """Returns how many forecasts are to be scored, and how many entries became free."""
    count = freed = 0
    for row, view in enumerate(views):
        standing, slot = standings[view.slot], view.slot
        if view.purpose == REFIT:
            pool[_push(latest, links, slot)] = forecasts[row]
            standing.forecasts += 1
        elif view.purpose == REVIEW and view.age_h < LIFETIME_H:
            entry = latest[slot]
            while entry and not _is_main(pool[entry]):
                entry = links[entry]
            if entry and standing.main_scored_until_h < view.age_h:
                scored[count] = pool[entry]
                reviewed[count].row, reviewed[count].after_h = row, standing.main_scored_until_h
                standing.main_scored_until_h = view.age_h
                count += 1
        elif view.purpose == REVIEW and standing.forecasts:
            forecasts[row] = pool[latest[slot]]
            count, freed = count + standing.forecasts, freed + standing.forecasts
            for at in range(count - 1, count - 1 - standing.forecasts, -1):
                scored[at] = pool[_pop(latest, links, slot)]
                reviewed[at].row = row
                reviewed[at].after_h = standing.main_scored_until_h * _is_main(scored[at])
            standing.forecasts = standing.main_scored_until_h = 0
    return count, freed


@kernel(inner=True)
def _is_main(forecast: Any) -> bool:
    return forecast.age_h * 3600 == MAIN_REFIT_S


@kernel(inner=True)
def _push(latest: np.ndarray, links: np.ndarray, slot: int) -> int:
    entry = links[_FREE]
    links[_FREE], links[entry], latest[slot] = links[entry], latest[slot], entry
    return int64(entry)


@kernel(inner=True)
def _pop(latest: np.ndarray, links: np.ndarray, slot: int) -> int:
    entry = latest[slot]
    latest[slot], links[entry], links[_FREE] = links[entry], links[_FREE], entry
    return int64(entry)


@_uses
def _pack(
    slots: np.ndarray,
    standings: np.ndarray,
    latest: np.ndarray,
    links: np.ndarray,
    standing_bytes: np.ndarray,
    pool_bytes: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
) -> None:
    for index, slot in enumerate(slots):
        packed.copy(standing_bytes, slot * _STANDING_BYTES, _STANDING_BYTES, rows, ends[index])
        entry, at = latest[slot], ends[index + 1]
        for _ in range(standings[slot].forecasts):
            at -= _FORECAST_BYTES
            packed.copy(pool_bytes, entry * _FORECAST_BYTES, _FORECAST_BYTES, rows, at)
            entry = links[entry]


@_uses
def _unpack(
    rows: np.ndarray,
    slots: np.ndarray,
    standings: np.ndarray,
    latest: np.ndarray,
    links: np.ndarray,
    standing_bytes: np.ndarray,
    pool_bytes: np.ndarray,
) -> None:
    at = 0
    for slot in slots:
        packed.copy(rows, at, _STANDING_BYTES, standing_bytes, slot * _STANDING_BYTES)
        at += _STANDING_BYTES
        for _ in range(standings[slot].forecasts):
            entry = _push(latest, links, slot)
            packed.copy(rows, at, _FORECAST_BYTES, pool_bytes, entry * _FORECAST_BYTES)
            at += _FORECAST_BYTES
