"""Where deliveries wait: in Redis for workers, in an SQLite file for the embedded mode.

Each webhook has its own queue, oldest first, and a lease that lets one process send from it.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, TypeVar

MAX_QUEUED = 10_000
MAX_REMEMBERED_IDS = 100_000

Result = TypeVar("Result")


class Queue(Protocol):
    async def push(self, webhook: str, entries: Sequence[tuple[str, bytes]]) -> int:
        """Append each (id, entry) whose id is new. Returns how many old entries made room."""

    async def lease(self, webhook: str, holder: str, seconds: float) -> list[bytes]:
        """Take or renew the lease and return the two oldest entries, which stay queued.

        Returns nothing while another holds it. An empty queue, or 0 seconds, gives it up.
        """

    async def remove(self, webhook: str, entry: bytes, *, requeue: bool = False) -> None:
        """Take the entry out. With `requeue` it goes to the back."""


_PUSH = """#!lua
local queue, seen = KEYS[1], KEYS[2]
local newest = redis.call('ZRANGE', seen, -1, -1, 'WITHSCORES')[2] or 0
for at = 3, #ARGV, 2 do
    if redis.call('ZADD', seen, 'NX', newest + at, ARGV[at]) == 1 then
        redis.call('RPUSH', queue, ARGV[at + 1])
    end
end
local dropped = math.max(0, redis.call('LLEN', queue) - ARGV[1])
redis.call('LTRIM', queue, dropped, -1)
redis.call('ZREMRANGEBYRANK', seen, 0, -1 - ARGV[2])
return dropped
"""
# These two may run when Redis is full: sending is what frees the memory.
_LEASE = """#!lua flags=allow-oom
local queue, lease, holder = KEYS[1], KEYS[2], ARGV[1]
if (redis.call('GET', lease) or holder) ~= holder then return {} end
local oldest = redis.call('LRANGE', queue, 0, 1)
if #oldest == 0 or ARGV[2] == '0' then
    redis.call('DEL', lease)
    return {}
end
redis.call('SET', lease, holder, 'PX', ARGV[2])
return oldest
"""
_REMOVE = """#!lua flags=allow-oom
if redis.call('LREM', KEYS[1], 1, ARGV[1]) == 1 and ARGV[2] == '1' then
    redis.call('RPUSH', KEYS[1], ARGV[1])
end
"""


class RedisQueue:
    def __init__(self, redis: Any, deployment: str) -> None:
        self._redis = redis
        self._deployment = deployment

    async def push(self, webhook: str, entries: Sequence[tuple[str, bytes]]) -> int:
        arguments = MAX_QUEUED, MAX_REMEMBERED_IDS, *chain.from_iterable(entries)
        return await self._run(_PUSH, webhook, ("queue", "seen"), *arguments)

    async def lease(self, webhook: str, holder: str, seconds: float) -> list[bytes]:
        return await self._run(_LEASE, webhook, ("queue", "lease"), holder, round(1000 * seconds))

    async def remove(self, webhook: str, entry: bytes, *, requeue: bool = False) -> None:
        await self._run(_REMOVE, webhook, ("queue",), entry, int(requeue))

    async def _run(self, script: str, webhook: str, parts: Sequence[str], *arguments: Any) -> Any:
        # The braces keep one webhook's keys on one node of a cluster.
        keys = [f"{self._deployment}:webhook:{{{webhook}}}:{part}" for part in parts]
        return await self._redis.eval(script, len(keys), *keys, *arguments)


_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS queue (webhook TEXT, entry BLOB);
CREATE INDEX IF NOT EXISTS queue_order ON queue (webhook);
CREATE TABLE IF NOT EXISTS seen (webhook TEXT, id TEXT, UNIQUE (webhook, id));
CREATE INDEX IF NOT EXISTS seen_order ON seen (webhook);
CREATE TABLE IF NOT EXISTS lease (webhook TEXT PRIMARY KEY, holder TEXT, until REAL);
"""
_KEEP_NEWEST = """
DELETE FROM {0} WHERE webhook = :webhook AND rowid <=
    (SELECT rowid FROM {0} WHERE webhook = :webhook ORDER BY rowid DESC LIMIT 1 OFFSET :kept)
"""


class FileQueue:
    """Raises OSError or sqlite3.Error if the file cannot be opened."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._thread = ThreadPoolExecutor(1, "webhook-queue")

    async def push(self, webhook: str, entries: Sequence[tuple[str, bytes]]) -> int:
        def push(execute: Callable[..., sqlite3.Cursor]) -> int:
            for id, entry in entries:
                if execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (webhook, id)).rowcount:
                    execute("INSERT INTO queue VALUES (?, ?)", (webhook, entry))
            execute(_KEEP_NEWEST.format("seen"), {"webhook": webhook, "kept": MAX_REMEMBERED_IDS})
            limit = {"webhook": webhook, "kept": MAX_QUEUED}
            return execute(_KEEP_NEWEST.format("queue"), limit).rowcount

        return await self._in_transaction(push)

    async def lease(self, webhook: str, holder: str, seconds: float) -> list[bytes]:
        def lease(execute: Callable[..., sqlite3.Cursor]) -> list[bytes]:
            now = time.time()
            execute(
                "DELETE FROM lease WHERE webhook = ? AND (holder = ? OR until < ?)",
                (webhook, holder, now),
            )
            oldest = execute(
                "SELECT entry FROM queue WHERE webhook = ? ORDER BY rowid LIMIT 2", (webhook,)
            ).fetchall()
            if not oldest or not seconds:
                return []
            held = webhook, holder, now + seconds
            taken = execute("INSERT OR IGNORE INTO lease VALUES (?, ?, ?)", held).rowcount
            return [entry for (entry,) in oldest] if taken else []

        return await self._in_transaction(lease)

    async def remove(self, webhook: str, entry: bytes, *, requeue: bool = False) -> None:
        def remove(execute: Callable[..., sqlite3.Cursor]) -> None:
            removed = execute(
                "DELETE FROM queue WHERE rowid = "
                "(SELECT rowid FROM queue WHERE webhook = ? AND entry = ? LIMIT 1)",
                (webhook, entry),
            )
            if removed.rowcount and requeue:
                execute("INSERT INTO queue VALUES (?, ?)", (webhook, entry))

        await self._in_transaction(remove)

    def close(self) -> None:
        self._thread.shutdown()
        self._database.close()

    async def _in_transaction(self, work: Callable[..., Result]) -> Result:
        def run() -> Result:
            with self._database:
                return work(self._database.execute)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)
