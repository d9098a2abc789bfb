"""Reading one live post from a store, whoever owns it."""

from stream_hawkes.engine.post_rows import (
    Description,
    StoredPost,
    page_key,
    read_description,
    read_post,
)
from stream_hawkes.engine.routing import partition_of
from stream_hawkes.models.history import Cascade
from stream_hawkes.stores.protocol import Store


async def read_live_post(
    store: Store, partitions: int, post_id: str
) -> tuple[StoredPost, Cascade, Description] | None:
    partition = partition_of(post_id, partitions)
    [row] = await store.get(partition, "posts", [post_id])
    if row is None:
        return None
    post = read_post(row)
    page_keys = [page_key(post_id, page) for page in range(1, post.pages)]
    pages = [page for page in await store.get(partition, "pages", page_keys) if page]
    if len(pages) < len(page_keys):
        return None  # it finished between the two reads
    [said] = await store.get(partition, "descriptions", [post_id])
    return post, post.cascade(pages), read_description(said) if said else Description()
