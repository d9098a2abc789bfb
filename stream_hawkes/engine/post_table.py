"""Live posts in arrays indexed by slot, and their way to and from the store."""

from itertools import pairwise, repeat

import numpy as np

from stream_hawkes.engine import arena as blocks
from stream_hawkes.engine import post_rows
from stream_hawkes.engine.post_rows import (
    ALIVE,
    AS_STORED,
    HEADER,
    HEADER_WORDS,
    INHERITS_TAGS,
    PAGE,
    SLOT,
    UNDESCRIBED,
    Description,
    page_count,
    page_key,
)
from stream_hawkes.engine.seen_ids import hashes_of
from stream_hawkes.engine.state import Changes, State, TableChanges, encode_row, row_decoder
from stream_hawkes.events import Details, Events
from stream_hawkes.jit import kernel
from stream_hawkes.models import history

_NO_DETAILS = Details()
_decode_description = row_decoder(Description)


def grown(array: np.ndarray, size: int) -> np.ndarray:
    larger = np.full(size, None) if array.dtype == object else np.zeros(size, array.dtype)
    larger[: len(array)] = array
    return larger


class PostTable:
    def __init__(self, state: State) -> None:
        self.slot_of: dict[str, int] = {}
        self.posts = np.zeros(0, SLOT)
        self.changed = np.zeros(0, bool)
        self.keys = np.zeros(0, object)
        self.inherited_tags = np.zeros(0, object)
        self._descriptions = np.zeros(0, object)  # encoded, which takes a third of the memory
        self._redescribed: set[int] = set()
        self._free_slots: list[int] = []
        self._slots_used = 0
        self._load(state)
        state.collect_from(self.take_changes)

    def slots_for(self, keys: np.ndarray) -> np.ndarray:
        """Each key's slot. A new key gets one whose post is not yet alive."""
        slots = self._look_up(keys)
        if len(new_rows := np.flatnonzero(slots < 0)):
            new_keys = keys[new_rows]
            self._add(list(dict.fromkeys(new_keys.tolist())))
            slots[new_rows] = self._look_up(new_keys)
        return slots

    def _look_up(self, keys: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.slot_of.get, keys.tolist(), repeat(-1)), np.int32, len(keys))

    def _add(self, keys: list[str]) -> None:
        slots = self._free_slots[-len(keys) :]
        del self._free_slots[-len(keys) :]
        first_new, self._slots_used = self._slots_used, self._slots_used + len(keys) - len(slots)
        slots.extend(range(first_new, self._slots_used))
        if self._slots_used > len(self.posts):
            for name in ("posts", "changed", "keys", "inherited_tags", "_descriptions"):
                setattr(self, name, grown(getattr(self, name), self._slots_used * 3 // 2))
        self.slot_of.update(zip(keys, slots, strict=True))
        at = np.array(slots)
        self.keys[at] = keys
        self.changed[at] = True
        self.posts["key_hash"][at] = hashes_of(keys)
        self.posts["described_by"][at] = AS_STORED
        self.posts["stored_pages"][at] = 0

    def description(self, slot: int, described_by: int, events: Events) -> Description | None:
        if described_by >= 0:
            return _description_in(events.details[described_by], events.tags[described_by])
        stored = self._descriptions[slot]
        return _decode_description(stored) if described_by == AS_STORED and stored else None

    def keep_descriptions(self, slots: np.ndarray, events: Events) -> None:
        """Copy what a finished batch said about its posts."""
        described_by = self.posts["described_by"][slots]
        self.posts["described_by"][slots] = AS_STORED
        self._forget_descriptions(slots[described_by == UNDESCRIBED])

        rows = np.flatnonzero(described_by == np.arange(len(slots)))
        described, tags = slots[rows], events.tags[rows]
        encoded = map(encode_row, map(_description_in, events.details[rows], tags))
        # The encoder's own result keeps a fifth more memory than it needs.
        exact = [bytes(memoryview(row)) for row in encoded]
        self._descriptions[described] = np.fromiter(exact, object, len(rows))
        inherits = self.posts["flags"][described] & INHERITS_TAGS > 0
        self.inherited_tags[described[inherits]] = tags[inherits]
        self._redescribed.update(described.tolist())

    def _forget_descriptions(self, slots: np.ndarray) -> None:
        slots = slots[self._descriptions[slots].astype(bool)]
        self._descriptions[slots] = self.inherited_tags[slots] = None
        self._redescribed.update(slots.tolist())

    def drop_changes(self) -> None:
        """In place of `take_changes`, for a run that stores nothing."""
        _, ended = self._take_changed_slots()
        self._redescribed.clear()
        self._release(ended)

    def take_changes(self) -> Changes:
        alive, ended = self._take_changed_slots()
        if not len(alive) + len(ended):
            return {}
        stored_ended = ended[self.posts["stored_pages"][ended] > 0]
        changes = {
            "pages": self._page_changes(np.concatenate([alive, stored_ended])),
            "posts": TableChanges(
                self._encoded_keys(alive), self._rows(alive), self._encoded_keys(stored_ended)
            ),
            "descriptions": self._description_changes(),
        }
        self._release(ended)
        return changes

    def _take_changed_slots(self) -> tuple[np.ndarray, np.ndarray]:
        slots = np.flatnonzero(self.changed)
        self.changed[slots] = False
        is_alive = self.posts["flags"][slots] & ALIVE > 0
        self._forget_descriptions(slots[~is_alive])
        return slots[is_alive], slots[~is_alive]

    def _release(self, slots: np.ndarray) -> None:
        self._free_slots.extend(map(self.slot_of.pop, self.keys[slots].tolist()))
        self.keys[slots] = None

    def _encoded_keys(self, slots: np.ndarray) -> list[bytes]:
        return list(map(str.encode, self.keys[slots].tolist()))

    def _rows(self, slots: np.ndarray) -> list[bytes]:
        words, ends = _pack(self.posts, self._words(), self.arena, slots)
        packed = words.tobytes()
        return [packed[start:end] for start, end in pairwise((4 * ends).tolist())]

    def _words(self) -> np.ndarray:
        return self.posts.view(np.uint32).reshape(-1, SLOT.itemsize // 4)

    def _page_changes(self, slots: np.ndarray) -> TableChanges:
        changes = TableChanges([], [], [])
        for slot, page, start, end in _changed_pages(self.posts, slots).tolist():
            key = page_key(self.keys[slot], page).encode()
            if end > start:
                changes.keys.append(key)
                changes.values.append(self.arena[start:end].tobytes())
            else:
                changes.deleted.append(key)
        return changes

    def _description_changes(self) -> TableChanges:
        slots = np.fromiter(self._redescribed, np.int64, len(self._redescribed))
        self._redescribed.clear()
        present = self._descriptions[slots].astype(bool)
        return TableChanges(
            self._encoded_keys(slots[present]),
            self._descriptions[slots[present]].tolist(),
            self._encoded_keys(slots[~present]),
        )

    def _load(self, state: State) -> None:
        rows, pages, descriptions = map(state.stored_rows, ("posts", "pages", "descriptions"))
        stored_bytes = sum(map(len, rows.values())) + sum(map(len, pages.values()))
        self.arena = blocks.new_arena(stored_bytes // 2)
        if not rows:
            return
        keys = list(map(bytes.decode, rows))
        self._add(keys)
        self.changed[:] = False
        whole = list(rows.values())
        full_row = HEADER.itemsize + 4 * PAGE
        for slot in np.flatnonzero(np.fromiter(map(len, whole), np.int64) == full_row).tolist():
            later = range(1, page_count(post_rows.read_post(whole[slot]).forwards))
            whole[slot] += b"".join(pages[page_key(keys[slot], page).encode()] for page in later)
        _unpack(self.posts, self._words(), self.arena, np.frombuffer(b"".join(whole), np.uint32))

        self._descriptions[: len(rows)] = np.fromiter(map(descriptions.get, rows), object)
        for slot in np.flatnonzero(self.posts["flags"] & INHERITS_TAGS).tolist():
            self.inherited_tags[slot] = _decode_description(self._descriptions[slot]).tags or None


def _description_in(details: Details | None, tags: tuple[str, ...] | None) -> Description:
    details = details or _NO_DETAILS
    return Description(details.author, details.text, details.url, tags or ())


@kernel(uses=[post_rows])
def _pack(
    posts: np.ndarray, words: np.ndarray, arena: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's header and first page, end to end, and where each ends."""
    ends = np.zeros(len(slots) + 1, np.int64)
    for index, slot in enumerate(slots):
        ends[index + 1] = ends[index] + HEADER_WORDS + min(posts[slot].forwards, PAGE)
    packed = np.empty(ends[-1], np.uint32)
    for index, slot in enumerate(slots):
        for word in range(ends[index + 1] - ends[index]):
            entry = posts[slot].block_at + word - HEADER_WORDS
            packed[ends[index] + word] = words[slot, word] if word < HEADER_WORDS else arena[entry]
    return packed, ends


@kernel(uses=[blocks, post_rows])
def _unpack(posts: np.ndarray, words: np.ndarray, arena: np.ndarray, packed: np.ndarray) -> None:
    """Fill the first slots from headers that are each followed by a whole history."""
    at = slot = 0
    while at < len(packed):
        for word in range(HEADER_WORDS):
            words[slot, word] = packed[at + word]
        post = posts[slot]
        entries = min(post.forwards, history.CAPACITY)
        post.block_at = blocks.allocate(arena, entries)
        post.stored_pages = max(1, -(-entries // PAGE))
        for entry in range(entries):
            arena[post.block_at + entry] = packed[at + HEADER_WORDS + entry]
        at += HEADER_WORDS + entries
        slot += 1


@kernel(uses=[post_rows])
def _changed_pages(posts: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Rows of (slot, page, start, end) in the arena; an empty range is a page that is gone."""
    most = 0
    for slot in slots:
        most += max(min(posts[slot].forwards, history.CAPACITY) // PAGE, posts[slot].stored_pages)
    found = np.empty((most, 4), np.int64)
    count = 0
    for slot in slots:
        post = posts[slot]
        entries = min(post.forwards, history.CAPACITY) if post.flags & ALIVE else 0
        pages = max(1, -(-entries // PAGE))
        for page in range(1, max(pages, post.stored_pages)):
            if page >= pages or post.changed_pages >> np.uint64(page) & np.uint64(1):
                found[count, 0], found[count, 1] = slot, page
                found[count, 2] = post.block_at + page * PAGE
                found[count, 3] = post.block_at + min((page + 1) * PAGE, entries)
                count += 1
        post.stored_pages, post.changed_pages = pages, 0
    return found[:count]
