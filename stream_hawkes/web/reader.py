"""Typed rows from every partition of a store, as last committed."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar, cast

from stream_hawkes.engine.board import RANKINGS, Ranking
from stream_hawkes.engine.post_forecasts import PostForecasts
from stream_hawkes.engine.post_records import read_forecasts
from stream_hawkes.engine.post_rows import (
    DELETED,
    Description,
    StoredPost,
    read_description,
    read_post,
)
from stream_hawkes.engine.progress import Progress
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.engine.state import row_decoder
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.stores.protocol import Store

Row = TypeVar("Row")
Json = dict[str, Any]

_MOST_RANKED = 1000
_READS_AT_ONCE = 8


class NotFound(Exception):
    """Says what is not there, and why that may be."""


@dataclass(frozen=True)
class Wanted:
    """Which rows of a ranking. `only` is "", "alerts" or "new"."""

    search: str = ""
    only: str = ""
    limit: int = 20

    def matches(self, text: str) -> bool:
        text = text.casefold()
        return all(word in text for word in self.search.casefold().split())


class _FewAtOnce:
    """A store's reads, rationed: they share a bounded connection pool with the worker's commits."""

    def __init__(self, store: Store) -> None:
        self._store, self._turn = store, asyncio.Semaphore(_READS_AT_ONCE)

    async def get(self, partition: int, table: str, keys: Sequence[str]) -> list[bytes | None]:
        async with self._turn:
            return await self._store.get(partition, table, keys)

    async def get_all(self, partition: int, table: str) -> dict[bytes, bytes]:
        async with self._turn:
            return await self._store.get_all(partition, table)


class Reader:
    def __init__(self, store: Store, partitions: int, sizes: Sequence[int] = ()) -> None:
        self.store = cast(Store, _FewAtOnce(store))
        self.partitions = partitions
        self._sizes = sorted(set(sizes))

    async def each(
        self, table: str, row_type: Callable[..., Row], key: str = ""
    ) -> list[Row | None]:
        """Every partition's row of that key."""
        reads = (self.store.get(number, table, [key]) for number in range(self.partitions))
        decode = row_decoder(row_type)
        return [decode(row) if row else None for [row] in await asyncio.gather(*reads)]

    async def at(
        self, partition: int, table: str, row_type: Callable[..., Row], keys: Sequence[str]
    ) -> list[Row]:
        """The rows that exist, in the order of their keys."""
        decode = row_decoder(row_type)
        return [decode(row) for row in await self.store.get(partition, table, keys) if row]

    async def raw(self, table: str, ids: Sequence[str]) -> dict[str, bytes]:
        """The rows of these posts or series, in order, each from the partition that owns it."""
        owned = defaultdict(list)
        for key, partition in zip(ids, partitions_of(ids, self.partitions).tolist(), strict=True):
            owned[partition].append(key)
        reads = (self.store.get(partition, table, keys) for partition, keys in owned.items())
        found = chain.from_iterable(await asyncio.gather(*reads))
        rows = dict(zip(chain.from_iterable(owned.values()), found, strict=True))
        return {key: row for key in ids if (row := rows[key])}

    async def rows(
        self, table: str, row_type: Callable[..., Row], ids: Sequence[str]
    ) -> dict[str, Row]:
        decode = row_decoder(row_type)
        return {key: decode(row) for key, row in (await self.raw(table, ids)).items()}

    async def live_posts(self, post_ids: Sequence[str]) -> dict[str, StoredPost]:
        posts = {key: read_post(row) for key, row in (await self.raw("posts", post_ids)).items()}
        return {key: post for key, post in posts.items() if not post.flags & DELETED}

    async def forecasts(self, post_ids: Sequence[str]) -> dict[str, list[Forecast]]:
        """Those published for each post, the earliest first."""
        found = {}
        for post_id, row in (await self.raw("forecasts", post_ids)).items():
            kept = read_forecasts(row)
            found[post_id] = list(PostForecasts(kept, [post_id] * len(kept), self._sizes))
        return found

    async def descriptions(self, post_ids: Sequence[str]) -> dict[str, Description]:
        rows = await self.raw("descriptions", post_ids)
        return defaultdict(Description, {key: read_description(row) for key, row in rows.items()})

    async def ranked(self, table: str) -> list[str]:
        """The ids on all partitions' boards, by expected growth."""
        rankings = await self.each(RANKINGS, Ranking, table)
        merged = sorted(chain.from_iterable(filter(None, rankings)), reverse=True)
        return [key for _, key in merged[:_MOST_RANKED]]

    async def clock(self) -> float:
        return max(row.clock if row else 0.0 for row in await self.each("progress", Progress))


def described(description: Description) -> Json:
    """What people may read of a post. Only http(s) links are passed on."""
    url = description.url or ""
    return {
        "author": description.author,
        "text": description.text,
        "url": url if url.lower().startswith(("http://", "https://")) else None,
        "tags": description.tags,
    }
