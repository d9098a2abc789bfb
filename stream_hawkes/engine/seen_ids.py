"""Recent ids, as 64-bit hashes in an open-addressed table.

The store gets a log of them: one row per commit, deleted when all of it has been forgotten.
"""

from collections import deque

import numpy as np

from stream_hawkes.engine.state import Changes, State, TableChanges
from stream_hawkes.jit import int64, kernel, prefetch
from stream_hawkes.packed import Packed

_ENTRY = np.dtype([("hash", "<u8"), ("seen_min", "<i4")])
_EMPTY = 0
_FULLEST = 0.7
_ROWS_AHEAD = 16


class SeenIds:
    def __init__(self, remember_s: float, state: State, name: str) -> None:
        self._name = name
        self._remember_min = int(remember_s // 60) + 1
        self._tracked = state.tracked
        self._unstored: list[np.ndarray] = []
        rows = state.stored_rows(name)
        log = [(key, np.frombuffer(rows[key], _ENTRY)) for key in sorted(rows, key=int)]
        self._log = deque((int(key), int(part["seen_min"][-1])) for key, part in log)
        self._rebuild(np.frombuffer(b"".join(rows[key] for key, _ in log), _ENTRY).copy(), 0)
        state.collect_from(self._take_changes)

    def repeats(self, event_ids: Packed, key_hashes: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        """Mark the rows whose id was seen before for the same post, and remember the others."""
        repeated = np.zeros(len(event_ids), bool)
        if len(rows := np.flatnonzero(event_ids.sizes())):
            hashes = (event_ids.hashes() + key_hashes * np.uint64(3))[rows]
            repeated[rows] = self.recall(hashes, clocks[rows], np.ones(len(rows), bool))
        return repeated

    def recall(self, hashes: np.ndarray, clocks: np.ndarray, to_keep: np.ndarray) -> np.ndarray:
        """In order: say whether each is known, and if not, remember it where `to_keep` is set."""
        room = int(np.count_nonzero(to_keep))
        if not len(hashes) or not (room or self._used):
            return np.zeros(len(hashes), bool)
        entries = np.empty(len(hashes), _ENTRY)
        entries["hash"], entries["seen_min"] = hashes | 1, np.floor(clocks / 60)
        if self._used + room > _FULLEST * len(self._table):
            oldest_min = entries["seen_min"][0] - self._remember_min
            table = self._table
            recent = (table["hash"] != _EMPTY) & (table["seen_min"] >= oldest_min)
            self._rebuild(table.compress(recent), room)
        known, added = _remember(self._table, entries, to_keep, self._remember_min)
        self._used += added
        if self._tracked and (new := to_keep & ~known).any():
            self._unstored.append(entries.compress(new))
        return known

    def _rebuild(self, entries: np.ndarray, room: int) -> None:
        self._table = np.zeros(max(1024, int(2.5 * len(entries)) + 8 * room), _ENTRY)
        to_keep = np.ones(len(entries), bool)
        _, self._used = _remember(self._table, entries, to_keep, self._remember_min)

    def _take_changes(self) -> Changes:
        if not self._unstored:
            return {}
        newest_min = int(self._unstored[-1]["seen_min"][-1])
        number = self._log[-1][0] + 1 if self._log else 0
        self._log.append((number, newest_min))
        forgotten = []
        while newest_min - self._log[0][1] > self._remember_min:
            forgotten.append(b"%d" % self._log.popleft()[0])
        row, self._unstored = b"".join(part.tobytes() for part in self._unstored), []
        return {self._name: TableChanges([b"%d" % number], [row], forgotten)}


@kernel
def _remember(
    table: np.ndarray, entries: np.ndarray, to_keep: np.ndarray, remember_min: int
) -> tuple[np.ndarray, int]:
    known = np.empty(len(entries), np.bool_)
    added = 0
    for row in range(len(entries)):
        prefetch(table, _home(entries[min(row + _ROWS_AHEAD, len(entries) - 1)].hash, len(table)))
        entry = entries[row]
        at = _home(entry.hash, len(table))
        while table[at].hash != _EMPTY and table[at].hash != entry.hash:
            at = at + 1 if at + 1 < len(table) else 0
        empty = table[at].hash == _EMPTY
        added += empty and to_keep[row]
        known[row] = not empty and entry.seen_min - table[at].seen_min <= remember_min
        if to_keep[row] and not known[row]:
            table[at] = entry
    return known, added


@kernel(inner=True)
def _home(digest: np.uint64, size: int) -> int:
    return int64(digest >> np.uint64(33)) * size >> 31
