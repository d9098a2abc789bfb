"""What the runtime and the dashboard ask of a store."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from stream_hawkes.engine.state import Changes, Row, Stored, row_decoder


class Fence(NamedTuple):
    """Proof of owning a partition, and of having seen its latest commit."""

    partition: int
    token: str
    commits: int


class FencedOut(Exception):
    """Another owner claimed the partition, or the store lost commits. Claim it again."""


class Store(Protocol):
    async def claim(self, partition: int) -> tuple[Fence, Stored]:
        """Shut out every earlier owner, then return all of the partition's tables."""

    async def commit(self, fence: Fence, changes: Changes) -> Fence:
        """Write all changes or none. Safe to repeat. Raises FencedOut."""

    async def get(self, partition: int, table: str, keys: Sequence[str]) -> list[bytes | None]:
        """Read committed rows, owned or not."""

    async def get_all(self, partition: int, table: str) -> dict[bytes, bytes]:
        """Read a whole table. Meant for small ones."""


async def get_row(
    store: Store, partition: int, table: str, row_type: type[Row], key: str = ""
) -> Row | None:
    [row] = await store.get(partition, table, [key])
    return None if row is None else row_decoder(row_type)(row)
