"""Live posts in arrays indexed by slot, and their way to and from the store."""

import msgspec
import numpy as np

from stream_hawkes import packed
from stream_hawkes.engine import arena as blocks
from stream_hawkes.engine import post_rows
from stream_hawkes.engine.blobs import Blobs, grown
from stream_hawkes.engine.post_ids import PostIds
from stream_hawkes.engine.post_rows import (
    ALIVE,
    AS_STORED,
    HEADER,
    HEADER_WORDS,
    INHERITS_TAGS,
    PAGE,
    SLOT,
    Description,
    page_count,
    page_key,
    read_description,
)
from stream_hawkes.engine.state import Changes, State, TableChanges
from stream_hawkes.events import Details, Events
from stream_hawkes.jit import int64, kernel
from stream_hawkes.models import history
from stream_hawkes.packed import Packed

_SLOT_WORDS = SLOT.itemsize // 4
_encode_lines = msgspec.json.Encoder().encode_lines


class PostTable:
    def __init__(self, state: State) -> None:
        self.ids = PostIds()
        self.posts = np.zeros(0, SLOT)
        self.changed = np.zeros(0, bool)
        self.inherited_tags = np.zeros(0, object)
        self._descriptions = Blobs()
        self._redescribed = np.zeros(0, bool)
        self._load(state)
        state.collect_from(self.take_changes)

    def slots_for(self, ids: Packed) -> tuple[np.ndarray, np.ndarray]:
        """Each id's slot and hash. A new id gets a slot whose post is not yet alive."""
        hashes = ids.hashes()
        slots = self.ids.slots_for(ids, hashes)
        if self.ids.slots > len(self.posts):
            for name in ("posts", "changed", "inherited_tags", "_redescribed"):
                setattr(self, name, grown(getattr(self, name), self.ids.slots))
            self._descriptions.reserve(self.ids.slots, 0)
        _begin_batch(self.posts, slots, hashes)
        return slots, hashes

    def description(self, events: Events, slot: int, described_by: int) -> Description:
        row = self._descriptions.get(slot) if described_by == AS_STORED else None
        if described_by >= 0:
            [row] = _encoded([events.details[described_by]], [events.tags[described_by]])
        return read_description(row) if row else Description()

    def keep_descriptions(self, slots: np.ndarray, events: Events) -> None:
        """Copy what a finished batch said about its posts."""
        described_by = self.posts["described_by"][slots]
        touched = slots[described_by != AS_STORED]
        self.posts["described_by"][touched] = AS_STORED
        self._forget_descriptions(touched)

        rows = np.flatnonzero(described_by == np.arange(len(slots)))
        described, tags = slots[rows], events.tags[rows]
        self._descriptions.put(described, _encoded(events.details[rows].tolist(), tags.tolist()))
        inherits = self.posts["flags"][described] & INHERITS_TAGS > 0
        self.inherited_tags[described[inherits]] = tags[inherits]
        self._redescribed[described] = True

    def _forget_descriptions(self, slots: np.ndarray) -> None:
        slots = slots[self._descriptions.has(slots)]
        self._descriptions.clear(slots)
        self.inherited_tags[slots] = None
        self._redescribed[slots] = True

    def drop_changes(self) -> None:
        """In place of `take_changes`, for a run that stores nothing."""
        _, ended = self._take_changed_slots()
        self.ids.release(ended)

    def take_changes(self) -> Changes:
        alive, ended = self._take_changed_slots()
        if not len(alive) + len(ended):
            return {}
        stored_ended = ended[self.posts["stored_pages"][ended] > 0]
        changes = {
            "pages": self._page_changes(np.concatenate([alive, stored_ended])),
            "posts": TableChanges(self.ids.at(alive), self._rows(alive), self.ids.at(stored_ended)),
            "descriptions": self._description_changes(),
        }
        self.posts["stored_pages"][ended] = 0
        self.ids.release(ended)
        return changes

    def _take_changed_slots(self) -> tuple[np.ndarray, np.ndarray]:
        slots = np.flatnonzero(self.changed)
        self.changed[slots] = False
        is_alive = self.posts["flags"][slots] & ALIVE > 0
        self._forget_descriptions(slots[~is_alive])
        return slots[is_alive], slots[~is_alive]

    def _rows(self, slots: np.ndarray) -> Packed:
        entries = np.minimum(self.posts["forwards"][slots], PAGE).astype(np.int64)
        ends = packed.ends_of(HEADER_WORDS + entries)
        rows = np.empty(ends[-1], np.uint32)
        _pack(self.posts, self.posts.view(np.uint32), self.arena, slots, rows, ends)
        return Packed(rows.view(np.uint8), 4 * ends)

    def _page_changes(self, slots: np.ndarray) -> TableChanges:
        keys, values, deleted = [], [], []
        pages = _changed_pages(self.posts, slots)
        for post_id, (_, page, start, end) in zip(
            self.ids.at(pages[:, 0]).tolist(), pages.tolist(), strict=True
        ):
            key = page_key(post_id, page).encode()
            if end > start:
                keys.append(key)
                values.append(self.arena[start:end].tobytes())
            else:
                deleted.append(key)
        return TableChanges(keys, values, deleted)

    def _description_changes(self) -> TableChanges:
        slots = np.flatnonzero(self._redescribed)
        self._redescribed[slots] = False
        present = self._descriptions.has(slots)
        return TableChanges(
            self.ids.at(slots[present]),
            self._descriptions.take(slots[present]),
            self.ids.at(slots[~present]),
        )

    def _load(self, state: State) -> None:
        rows, pages, descriptions = map(state.stored_rows, ("posts", "pages", "descriptions"))
        stored_bytes = sum(map(len, rows.values())) + sum(map(len, pages.values()))
        self.arena = blocks.new_arena(stored_bytes // 2)
        if not rows:
            return
        keys, whole = list(rows), list(rows.values())
        slots, _ = self.slots_for(Packed.of(keys))
        full_row = HEADER.itemsize + 4 * PAGE
        for row in np.flatnonzero(np.fromiter(map(len, whole), np.int64) == full_row).tolist():
            post_id, forwards = keys[row].decode(), post_rows.read_post(whole[row]).forwards
            later = (page_key(post_id, page).encode() for page in range(1, page_count(forwards)))
            whole[row] += b"".join(map(pages.__getitem__, later))
        words = Packed.of(whole).data.view(np.uint32)
        _unpack(self.posts, self.posts.view(np.uint32), self.arena, slots, words)

        said = [descriptions.get(key, b"") for key in keys]
        self._descriptions.put(slots, Packed.of(said))
        for row in np.flatnonzero(self.posts["flags"][slots] & INHERITS_TAGS).tolist():
            self.inherited_tags[slots[row]] = read_description(said[row]).tags or None


def _encoded(details: list[Details | None], tags: list[tuple[str, ...] | None]) -> Packed:
    """Rows that read as Descriptions."""
    rows = [
        (said.author, said.text, said.url, its_tags or ()) if said else (None, None, None, its_tags)
        for said, its_tags in zip(details, tags, strict=True)
    ]
    return Packed.of_lines(_encode_lines(rows))


@kernel(uses=[post_rows], lean=True)
def _begin_batch(posts: np.ndarray, slots: np.ndarray, hashes: np.ndarray) -> None:
    """New posts need this. For the others it fetches their rows, far faster than `ingest` can."""
    for row, slot in enumerate(slots):
        posts[slot].key_hash, posts[slot].described_by = hashes[row], AS_STORED


@kernel(uses=[packed, post_rows], lean=True)
def _pack(
    posts: np.ndarray,
    words: np.ndarray,
    arena: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill `rows` with each slot's header and first page."""
    for index, slot in enumerate(slots):
        page_at = ends[index] + HEADER_WORDS
        packed.copy(words, slot * _SLOT_WORDS, HEADER_WORDS, rows, ends[index])
        packed.copy(arena, int64(posts[slot].block_at), ends[index + 1] - page_at, rows, page_at)


@kernel(uses=[blocks, packed, post_rows], lean=True)
def _unpack(
    posts: np.ndarray, words: np.ndarray, arena: np.ndarray, slots: np.ndarray, rows: np.ndarray
) -> None:
    """Fill the slots from headers that are each followed by a whole history."""
    at = 0
    for slot in slots:
        packed.copy(rows, at, HEADER_WORDS, words, slot * _SLOT_WORDS)
        post = posts[slot]
        entries = min(post.forwards, history.CAPACITY)
        post.block_at = blocks.allocate(arena, entries)
        post.stored_pages = max(1, -(-entries // PAGE))
        packed.copy(rows, at + HEADER_WORDS, entries, arena, int64(post.block_at))
        at += HEADER_WORDS + entries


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
