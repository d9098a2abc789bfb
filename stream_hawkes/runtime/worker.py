"""The Faust app that hosts a worker: the batch service, the alerts agent and the dashboard.

Events do not go through an agent. An agent costs forty times as much per event, and Faust
commits the offset of an event whose agent failed.
"""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import AsyncIterable, Awaitable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import faust
import msgspec
from mode import Service

from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.runtime import webhooks
from stream_hawkes.runtime.batches import Batches
from stream_hawkes.runtime.connections import faust_options, open_redis
from stream_hawkes.runtime.consumer import new_consumer
from stream_hawkes.runtime.memory import reuse_large_buffers
from stream_hawkes.runtime.oversight import Oversight
from stream_hawkes.runtime.patience import patiently
from stream_hawkes.runtime.rules import load_rules
from stream_hawkes.runtime.sender import open_sender
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.runtime.topics import prepare_topics
from stream_hawkes.runtime.warm_up import warm_up
from stream_hawkes.settings import Settings
from stream_hawkes.stores.redis import RedisStore
from stream_hawkes.web.metrics import Metrics
from stream_hawkes.web.server import serve

log = logging.getLogger(__name__)

_HAND_OVER_S = 20.0
_CLOSING_S = 10.0


class BatchService(Service):
    """Turns the loop until it is stopped, then finishes the batch and leaves the group."""

    logger = logging.getLogger("mode")

    def __init__(self, batches: Batches, consumer: Any, **options: Any) -> None:
        super().__init__(**options)
        self._batches = batches
        self._consumer = consumer
        self._leaving = False
        self.ended: asyncio.Future[None] = asyncio.Future()

    async def on_start(self) -> None:
        log.info("Joining the group")
        self._loop_task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        try:
            async with self._consumer:
                while not self._leaving:
                    await self._batches.turn()
                await self._batches.hand_over()
        except Exception as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)

    async def on_stop(self) -> None:
        self._leaving = True
        await asyncio.wait([self._loop_task], timeout=_HAND_OVER_S)
        self._loop_task.cancel()


class _App(faust.App):
    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close its consumer from the wrong thread, then wait for it for ever."""


def _new_app(settings: Settings, deliveries: Any) -> faust.App:
    app = _App(
        f"{settings.name}.webhooks",
        **faust_options(settings),
        loop=asyncio.get_running_loop(),
        broker_session_timeout=settings.session_timeout,
        broker_heartbeat_interval=min(1.0, settings.session_timeout / 4),
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        value_serializer="raw",
        key_serializer="raw",
    )

    @app.agent(app.topic(settings.topic("alerts")))
    async def deliver_alerts(stream: AsyncIterable[bytes]) -> None:
        async for value in stream:
            try:
                alert = msgspec.json.decode(value or b"", type=Alert)
            except msgspec.DecodeError as error:
                log.warning("Not an alert: %s", error)
            else:
                await patiently("queue an alert", partial(deliveries.enqueue, [alert]))

    return app


async def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT. Raises StreamHawkesError if it is not safe to go on."""
    rules, starting_model, metrics = load_rules(settings), load_starting_model(settings), Metrics()
    async with AsyncExitStack() as opened:
        redis = await open_redis(settings)
        opened.push_async_callback(redis.aclose)
        store = RedisStore(redis, settings.name)
        await store.require_no_eviction()
        partitions = await prepare_topics(settings)
        url = await opened.enter_async_context(serve(settings, store, partitions, metrics=metrics))
        log.info("Dashboard at %s", url)
        await asyncio.to_thread(warm_up, settings, starting_model, rules)
        # What is loaded by now stays, so the collector need not look at it again.
        gc.freeze()
        reuse_large_buffers()
        # While the engine runs, each step of a commit or a send waits this long for its turn.
        sys.setswitchinterval(0.001)

        sender = await opened.enter_async_context(open_sender(settings, idempotent=False))
        deliveries = await opened.enter_async_context(webhooks.deliveries(settings, rules, redis))
        consumer = new_consumer(settings)
        oversight = Oversight(settings, consumer, store, metrics)
        batches = Batches(
            settings, partitions, consumer, sender, store, oversight, starting_model, rules
        )
        await _host(_new_app(settings, deliveries), BatchService(batches, consumer))


async def _host(app: faust.App, service: BatchService) -> None:
    told_to_stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    await app.add_runtime_dependency(service)
    await service.maybe_start()

    async def run_app() -> None:
        await app.start()
        await app.wait_until_stopped()

    endings: list[Awaitable[Any]] = [service.ended, run_app(), told_to_stop.wait()]
    await asyncio.wait(map(asyncio.ensure_future, endings), return_when=asyncio.FIRST_COMPLETED)
    log.info("Finishing the batch and handing over")
    await service.stop()
    error = service.ended.exception() if service.ended.done() else None
    if not (error or told_to_stop.is_set()):
        error = StreamHawkesError(f"The alerts agent stopped: {app.crash_reason!r}")
    _exit_within(_CLOSING_S, error)
    await app.stop()
    if error:
        raise error


def _exit_within(seconds: float, error: BaseException | None) -> None:
    """Nothing is left to lose, and a client that hangs while it closes cannot be cancelled."""

    def exit_now() -> None:
        log.warning("Leaving without waiting any longer for the connections to close")
        if error:
            log.critical("%s", error)
        os._exit(1 if error else 0)

    timer = threading.Timer(seconds, exit_now)
    timer.daemon = True
    timer.start()
