"""What the dashboard's requests cost with 1,000 and with 100,000 live posts.

    python benchmarks/dashboard.py [--redis redis://127.0.0.1:6379]

Each size is 12 h of the simulated firehose through the engine, on 4 partitions. Requests go over
loopback HTTP, and the CPU time is this process's: server and client, without Redis' own.
"""

import argparse
import asyncio
import statistics
import time
from contextlib import AsyncExitStack
from uuid import uuid4

import aiohttp
from redis.asyncio import Redis

from stream_hawkes.engine.board import Board
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.state import State
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.protocol import Store
from stream_hawkes.stores.redis import RedisStore
from stream_hawkes.web.server import serve

SIZES = (1000, 100_000)
HOURS = 12
BUSYNESS = 0.65  # of those hours, against the daily mean
PARTITIONS = 4
SETTINGS = Settings(port=0, partitions=PARTITIONS)
REQUESTS = ("board", "board?q=football", "status", "alerts", "accuracy", "post?id={leader}")
ROUNDS, REQUESTS_PER_ROUND = 7, 10
VIEWERS = 50


async def fill(store: Store, live_posts: int) -> list[tuple[Outputs, float]]:
    """Returns each step's outputs and clock."""
    engine, steps = LocalEngine(SETTINGS, tracked=True), []
    fences = [(await store.claim(number))[0] for number in range(PARTITIONS)]
    per_hour = live_posts / HOURS / BUSYNESS
    for events in firehose(hours=HOURS, posts_per_hour=per_hour):
        steps.append((engine.process(events), events.time[-1]))
        for number, state in enumerate(engine.states):
            fences[number] = await store.commit(fences[number], state.take_changes())
    return steps


async def fetch(session: aiohttp.ClientSession, path: str, **query: str) -> bytes:
    async with session.get(f"/api/{path}", params=query, raise_for_status=True) as response:
        return await response.read()


async def cpu_ms(session: aiohttp.ClientSession, path: str) -> float:
    """Each request is made unlike the others, so that none gets a shared answer."""
    started = time.process_time()
    for _ in range(REQUESTS_PER_ROUND):
        await fetch(session, path, unique=uuid4().hex)
    return 1000 * (time.process_time() - started) / REQUESTS_PER_ROUND


def upkeep_us(steps: list[tuple[Outputs, float]]) -> float:
    state = State()
    board, started = Board(state), time.process_time()
    for out, clock in steps:
        board.observe(out, clock)
        state.take_changes()
    outputs = sum(len(out.forecasts) + len(out.evaluations) + len(out.alerts) for out, _ in steps)
    return 1e6 * (time.process_time() - started) / outputs


async def main(redis_url: str | None) -> None:
    async with AsyncExitStack() as opened:
        sessions, leaders = [], []
        for size in SIZES:
            store: Store = MemoryStore()
            if redis_url:
                redis = await opened.enter_async_context(Redis.from_url(redis_url))
                name = f"benchmark-{uuid4().hex}"
                opened.push_async_callback(forget, redis, name)
                store = RedisStore(redis, name)
            steps = await fill(store, size)
            upkeep = statistics.median(upkeep_us(steps) for _ in range(ROUNDS))
            url = await opened.enter_async_context(serve(SETTINGS, store, PARTITIONS))
            session = await opened.enter_async_context(aiohttp.ClientSession(url))
            status = await (await session.get("/api/status")).json()
            board = await (await session.get("/api/board")).json()
            sessions.append(session)
            leaders.append(board["posts"][0]["post_id"])
            print(
                f"{status['live_posts']:,} live posts: showing {len(board['posts'])} posts, "
                f"{len(board['topics'])} topics and {len(board['alerts'])} alerts"
            )
        print(f"Keeping the board costs the engine {upkeep:.1f} µs for each output.\n")

        print(f"{'CPU ms a request':<24}{SIZES[0]:>9,}{SIZES[1]:>9,}{'ratio':>7}")
        for request in REQUESTS:
            rounds = [
                [
                    await cpu_ms(session, request.format(leader=leader))
                    for session, leader in zip(sessions, leaders, strict=True)
                ]
                for _ in range(ROUNDS)
            ]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{request:<24}{small:>9.2f}{large:>9.2f}{large / small:>7.2f}")

        started = time.process_time()
        await asyncio.gather(
            *(fetch(sessions[1], path) for path in ("board", "status") for _ in range(VIEWERS))
        )
        spent_ms = 1000 * (time.process_time() - started)
        print(f"\n{VIEWERS} viewers refreshing the large board at once: {spent_ms:.0f} CPU ms")


async def forget(redis: Redis, name: str) -> None:
    await redis.delete(*[key async for key in redis.scan_iter(f"{name}:*")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--redis", help="A Redis URL. Without one the state is in memory.")
    asyncio.run(main(parser.parse_args().redis))
