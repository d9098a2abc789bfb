"""The store of the embedded mode: it lives and dies with the process."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import uuid4

from stream_hawkes.engine.state import Changes, Stored
from stream_hawkes.stores.protocol import Fence, FencedOut


class MemoryStore:
    def __init__(self) -> None:
        self._tables: dict[int, dict[str, dict[bytes, bytes]]] = defaultdict(dict)
        self._fences: dict[int, Fence] = {}

    async def claim(self, partition: int) -> tuple[Fence, Stored]:
        fence = self._fences[partition] = Fence(partition, uuid4().hex, 0)
        return fence, {name: dict(rows) for name, rows in self._tables[partition].items() if rows}

    async def commit(self, fence: Fence, changes: Changes) -> Fence:
        after = fence._replace(commits=fence.commits + 1)
        if self._fences[fence.partition] == after:
            return after
        if self._fences[fence.partition] != fence:
            raise FencedOut
        for name, change in changes.items():
            rows = self._tables[fence.partition].setdefault(name, {})
            for key in change.deleted:
                rows.pop(key, None)
            rows.update(zip(change.keys, change.values, strict=True))
        self._fences[fence.partition] = after
        return after

    async def get(self, partition: int, table: str, keys: Sequence[str]) -> list[bytes | None]:
        rows = self._tables[partition].get(table, {})
        return [rows.get(key.encode()) for key in keys]

    async def get_all(self, partition: int, table: str) -> dict[bytes, bytes]:
        return dict(self._tables[partition].get(table, {}))
