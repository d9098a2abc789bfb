"""The whole product in one process: the engine, a store in memory, the dashboard and webhooks."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import Self

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.progress import Heartbeat
from stream_hawkes.engine.state import Changes, TableChanges, encode_row
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.tally import Tally
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.runtime.rules import load_rules
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.runtime.webhooks import Deliveries, deliveries
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.protocol import Fence
from stream_hawkes.web.reader import Reader
from stream_hawkes.web.server import serve

_TICK_S = 1.0
_SLOW_STEP_S = 3.0
# An endless input is given up on after this many messages, if none of them was usable.
_REJECTS_BEFORE_GIVING_UP = 1000
_SKIPS_BEFORE_GIVING_UP = 20_000


class Embedded:
    """Serves from `async with` on. `state` overrules what the dashboard says of the stream.

    The engine runs on a thread of its own, and the dashboard reads only what it has committed.
    """

    url: str
    webhooks: Deliveries

    def __init__(self, settings: Settings, *, simulated: bool = False) -> None:
        self.tally = Tally()
        self.state: str | None = None
        self._settings, self._simulated = settings, simulated
        self._rules = load_rules(settings)
        self._starting_model = load_starting_model(settings)
        self._store = MemoryStore()
        self.reader = Reader(self._store, settings.partitions or 1)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="engine")
        self._fences: list[Fence] = []
        self._last_input_at = 0.0
        self._busy_since = math.inf
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            exits.callback(self._thread.shutdown, wait=False)
            self._fences = [(await self._store.claim(n))[0] for n in range(self.reader.partitions)]
            self.webhooks = await exits.enter_async_context(deliveries(self._settings, self._rules))
            self.url = await exits.enter_async_context(
                serve(
                    self._settings,
                    self._store,
                    self.reader.partitions,
                    simulated=self._simulated,
                    state=self._shown_state,
                )
            )
            exits.callback(asyncio.create_task(self._beat()).cancel)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._exits.aclose()

    async def follow(self, source: AsyncIterator[Decoded], live: bool) -> AsyncIterator[Outputs]:
        """Process `source` to its end. While a `live` one is quiet, time moves on at wall speed.

        Raises InputError if nothing in it is usable.
        """
        quiet_since, new_rows = time.monotonic(), 0
        arrival = asyncio.ensure_future(anext(source, None))
        try:
            while True:
                await asyncio.wait([arrival], timeout=_TICK_S)
                if arrival.done():
                    if (decoded := arrival.result()) is None:
                        break
                    arrival = asyncio.ensure_future(anext(source, None))
                    yield await self.process(decoded)
                    if len(decoded.events) and self._engine.new_rows > new_rows:
                        quiet_since, new_rows = time.monotonic(), self._engine.new_rows
                quiet_s = time.monotonic() - quiet_since
                if live and self.tally.read and quiet_s >= _TICK_S:
                    yield await self._step(
                        partial(LocalEngine.idle, seconds=quiet_s, now=time.time())
                    )
        finally:
            arrival.cancel()
        yield await self._step(LocalEngine.finish)
        self.tally.require_usable()
        self.state = "ended"

    async def process(self, decoded: Decoded) -> Outputs:
        self.tally.add(decoded)
        out = Outputs()
        if len(decoded.events):
            self._last_input_at = time.time()
            out = await self._step(partial(LocalEngine.process, events=decoded.events))
        if (
            self.tally.rejected.total() >= _REJECTS_BEFORE_GIVING_UP
            or self.tally.skipped.total() >= _SKIPS_BEFORE_GIVING_UP
        ):
            self.tally.require_usable()
        out.rejected[:0] = decoded.rejected
        return out

    @cached_property
    def _engine(self) -> LocalEngine:
        """Made on its thread, since even that may compile."""
        return LocalEngine(
            self._settings, tracked=True, starting_model=self._starting_model, rules=self._rules
        )

    async def _step(self, step: Callable[[LocalEngine], Outputs]) -> Outputs:
        def run() -> tuple[Outputs, list[Changes]]:
            return step(self._engine), [state.take_changes() for state in self._engine.states]

        self._busy_since = time.monotonic()
        out, changes = await asyncio.get_running_loop().run_in_executor(self._thread, run)
        self._busy_since = math.inf
        await self._commit(changes)
        await self.webhooks.enqueue(out.alerts)
        self.tally.add(out)
        return out

    def _shown_state(self) -> str | None:
        """Only compiling makes one step take seconds."""
        return "starting" if time.monotonic() - self._busy_since > _SLOW_STEP_S else self.state

    async def _commit(self, changes: list[Changes]) -> None:
        for number, changed in enumerate(changes):
            self._fences[number] = await self._store.commit(self._fences[number], changed)

    async def _beat(self) -> None:
        while True:
            beat = Heartbeat("this process", time.time(), self._last_input_at, 0, 0.0, {})
            row = {"worker": TableChanges([b""], [encode_row(beat)], [])}
            await self._commit([row] * len(self._fences))
            await asyncio.sleep(_TICK_S)
