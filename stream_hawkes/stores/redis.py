"""Partition state in Redis: one hash per table, written by one fenced script per commit.

A partition's "fence" hash holds its owner's token, its number of commits and each table's size.
"""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import msgspec
from redis import exceptions
from redis.asyncio import Redis, RedisCluster

from stream_hawkes.engine.state import Changes, Stored
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.packed import Packed
from stream_hawkes.stores.protocol import Fence, FencedOut

# Errors that waiting can cure: a restart, a failover, a long script, a full memory or disk.
PASSING_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ResponseError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)

_SIZE_PREFIX = b"size:"

_CLAIM = """#!lua
redis.call('HSET', KEYS[1], 'token', ARGV[1])
redis.call('HSETNX', KEYS[1], 'commits', '0')
return redis.call('HGETALL', KEYS[1])
"""

# Redis never rolls back, so every check comes before the first write. With the "#!lua" line a
# full Redis refuses the script whole.
_COMMIT = """#!lua
local token, commits_before, commits_after = ARGV[1], ARGV[2], ARGV[3]
local fence = redis.call('HMGET', KEYS[1], 'token', 'commits')
if fence[1] ~= token then return 'fenced' end
if fence[2] == commits_after then return 'done' end
if fence[2] ~= commits_before then return 'fenced' end

local tables = cmsgpack.unpack(ARGV[4])
for i, change in ipairs(tables) do
  local size = tonumber(redis.call('HGET', KEYS[1], 'size:' .. change[1]) or 0)
  if redis.call('HLEN', KEYS[i + 1]) ~= size then return 'damaged ' .. change[1] end
end

-- A table's deleted keys, keys and values each come as one string, which costs the client far less
-- than an argument for each.
local function cut(packed, lengths)
  local strings, at = {}, 1
  for i, length in ipairs(lengths) do
    strings[i] = string.sub(packed, at, at + length - 1)
    at = at + length
  end
  return strings
end
for i, change in ipairs(tables) do
  local deleted = cut(ARGV[3 * i + 2], change[2])
  local keys, values = cut(ARGV[3 * i + 3], change[3]), cut(ARGV[3 * i + 4], change[4])
  for first = 1, #deleted, 2000 do
    redis.call('HDEL', KEYS[i + 1], unpack(deleted, first, math.min(first + 1999, #deleted)))
  end
  for first = 1, #keys, 1000 do
    local rows = {}
    for row = first, math.min(first + 999, #keys) do
      rows[2 * (row - first) + 1], rows[2 * (row - first) + 2] = keys[row], values[row]
    end
    redis.call('HSET', KEYS[i + 1], unpack(rows))
  end
  redis.call('HSET', KEYS[1], 'size:' .. change[1], redis.call('HLEN', KEYS[i + 1]))
end
redis.call('HSET', KEYS[1], 'commits', commits_after)
return 'done'
"""


class RedisStore:
    def __init__(self, client: Redis | RedisCluster, name: str) -> None:
        self._client: Any = client
        self._name = name

    def key(self, partition: int, table: str) -> str:
        # The braces keep one partition on one node of a cluster.
        return f"{self._name}:{{{self._name}.{partition}}}:{table}"

    async def claim(self, partition: int) -> tuple[Fence, Stored]:
        token = uuid4().hex
        flat = await self._client.eval(_CLAIM, 1, self.key(partition, "fence"), token)
        fence = dict(zip(flat[::2], flat[1::2], strict=True))
        stored = {}
        for field, size in fence.items():
            if field.startswith(_SIZE_PREFIX) and int(size):
                table = field.removeprefix(_SIZE_PREFIX).decode()
                stored[table] = await self.get_all(partition, table)
                if len(stored[table]) != int(size):
                    await self._require_unchanged(partition, token, fence[b"commits"])
                    raise self._damaged(partition, table)
        await self._require_unchanged(partition, token, fence[b"commits"])
        return Fence(partition, token, int(fence[b"commits"])), stored

    async def _require_unchanged(self, partition: int, token: str, commits: bytes) -> None:
        fence = await self._client.hmget(self.key(partition, "fence"), ["token", "commits"])
        if fence != [token.encode(), commits]:
            raise FencedOut

    async def commit(self, fence: Fence, changes: Changes) -> Fence:
        tables, strings = [], []
        for table, change in changes.items():
            parts = [Packed.of(part) for part in (change.deleted, change.keys, change.values)]
            tables.append((table, *(part.sizes().tolist() for part in parts)))
            # redis-py copies bytes twice more, but sends a view as it is.
            strings += [part.data.data for part in parts]
        keys = [self.key(fence.partition, table) for table in ("fence", *changes)]
        result = await self._client.eval(
            _COMMIT,
            len(keys),
            *keys,
            fence.token,
            fence.commits,
            fence.commits + 1,
            msgspec.msgpack.encode(tables),
            *strings,
        )
        if result == b"fenced":
            raise FencedOut
        if result != b"done":
            raise self._damaged(fence.partition, result.decode().removeprefix("damaged "))
        return fence._replace(commits=fence.commits + 1)

    async def get(self, partition: int, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return await self._client.hmget(self.key(partition, table), keys) if keys else []

    async def get_all(self, partition: int, table: str) -> dict[bytes, bytes]:
        rows: dict[bytes, bytes] = {}
        cursor = 0
        while True:
            cursor, some = await self._client.hscan(
                self.key(partition, table), cursor, count=20_000
            )
            rows |= some
            if not cursor:
                return rows

    async def require_no_eviction(self) -> None:
        if isinstance(self._client, RedisCluster):
            nodes = self._client.get_primaries()
            memories = [await self._client.info("memory", target_nodes=node) for node in nodes]
        else:
            memories = [await self._client.info("memory")]
        for memory in memories:
            if (policy := memory["maxmemory_policy"]) != "noeviction":
                raise StreamHawkesError(
                    f"Redis may evict keys (maxmemory-policy is {policy}), which would lose state. "
                    "Set its maxmemory-policy to noeviction."
                )

    def _damaged(self, partition: int, table: str) -> StreamHawkesError:
        return StreamHawkesError(
            f"Redis key {self.key(partition, table)} is not as the last commit left it: it was "
            f"evicted, deleted or edited. Delete every key that starts with {self._name}: to "
            "rebuild the state from Kafka."
        )
