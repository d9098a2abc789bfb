"""The current SEHP intensity of live posts, straight from Redis."""

from collections.abc import Iterable

import msgspec

from stream_hawkes.engine.post_rows import read_post
from stream_hawkes.engine.progress import Progress
from stream_hawkes.engine.routing import partition_of
from stream_hawkes.runtime.connections import open_redis
from stream_hawkes.runtime.layout import stored_partitions
from stream_hawkes.settings import Settings
from stream_hawkes.stores.protocol import get_row
from stream_hawkes.stores.redis import RedisStore


class Intensity(msgspec.Struct):
    post_id: str
    as_of: float
    observed: int
    intensity: float  # forwards per hour
    partial_history: bool


async def read_intensities(post_ids: Iterable[str], settings: Settings) -> dict[str, Intensity]:
    """Each live post at its partition's clock. Others are left out."""
    found = {}
    async with await open_redis(settings) as client:
        store = RedisStore(client, settings.name)
        partitions = await stored_partitions(store, settings)
        for post_id in post_ids:
            partition = partition_of(post_id, partitions)
            [row] = await store.get(partition, "posts", [post_id])
            if row and (progress := await get_row(store, partition, "progress", Progress)):
                post = read_post(row)
                as_of = max(progress.clock, post.rate_at)
                partial = post.partial or post.posted_at < progress.complete_since
                found[post_id] = Intensity(
                    post_id, as_of, post.forwards, post.intensity(as_of), partial
                )
    return found
