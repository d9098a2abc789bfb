import pytest
from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError

from stream_hawkes.engine.state import TableChanges
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.protocol import FencedOut
from stream_hawkes.stores.redis import RedisStore
from tests.servers import Stack


def put(table="t", deleted=(), **rows):
    return {table: TableChanges([key.encode() for key in rows], list(rows.values()), list(deleted))}


@pytest.fixture
async def client(redis_url):
    async with Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture(params=["memory", "redis"])
def store(request, client, name):
    return MemoryStore() if request.param == "memory" else RedisStore(client, name)


async def test_a_claim_returns_what_was_committed(store):
    fence, stored = await store.claim(0)
    assert stored == {}
    fence = await store.commit(fence, put(a=b"\0\xff", b=b"", c=b"3") | put("u", 微博=b"4"))
    await store.commit(fence, put(deleted=[b"a", b"c"], c=b"again"))

    assert (await store.claim(0))[1] == {
        "t": {b"b": b"", b"c": b"again"},
        "u": {"微博".encode(): b"4"},
    }
    assert await store.get(0, "t", ["a", "c"]) == [None, b"again"]
    assert await store.get_all(1, "t") == {}


async def test_a_commit_may_hold_more_values_than_lua_can_unpack(store):
    rows = {f"k{n}": b"%d" % n for n in range(30_001)}
    fence = await store.commit((await store.claim(0))[0], put(**rows))
    assert await store.get_all(0, "t") == {key.encode(): row for key, row in rows.items()}
    await store.commit(fence, put(deleted=map(str.encode, rows)))
    assert await store.get_all(0, "t") == {}


async def test_an_earlier_owner_writes_nothing(store):
    earlier, _ = await store.claim(0)
    await store.claim(0)
    with pytest.raises(FencedOut):
        await store.commit(earlier, put(a=b"1"))
    assert await store.get_all(0, "t") == {}


async def test_a_commit_whose_reply_was_lost_is_applied_once(store):
    fence, _ = await store.claim(0)
    after = await store.commit(fence, put(a=b"first"))
    assert await store.commit(fence, put(a=b"second")) == after
    assert await store.get(0, "t", ["a"]) == [b"first"]


async def test_an_owner_that_is_ahead_of_the_store_is_fenced(store):
    fence, _ = await store.claim(0)
    with pytest.raises(FencedOut):
        await store.commit(fence._replace(commits=5), put(a=b"1"))


async def test_a_missing_key_is_noticed_before_anything_is_written(client, name):
    store = RedisStore(client, name)
    fence = await store.commit((await store.claim(0))[0], put(a=b"1"))
    await client.delete(store.key(0, "t"))
    with pytest.raises(StreamHawkesError, match="evicted, deleted or edited"):
        await store.commit(fence, put("u", b=b"2") | put(c=b"3"))
    assert await store.get_all(0, "u") == {}
    with pytest.raises(StreamHawkesError, match="evicted, deleted or edited"):
        await store.claim(0)


async def test_a_full_redis_refuses_a_commit_whole_and_an_evicting_one_is_refused(tmp_path, name):
    with Stack(tmp_path, "redis") as stack:
        async with Redis.from_url(stack.redis) as client:
            store = RedisStore(client, name)
            fence = await store.commit((await store.claim(0))[0], put(a=b"1"))
            await client.config_set("maxmemory", 1)
            with pytest.raises(OutOfMemoryError):
                await store.commit(fence, put(deleted=[b"a"], b=b"2"))
            assert await store.get_all(0, "t") == {b"a": b"1"}

            await client.config_set("maxmemory", 0, "maxmemory-policy", "allkeys-lru")
            with pytest.raises(StreamHawkesError, match="noeviction"):
                await store.require_no_eviction()
