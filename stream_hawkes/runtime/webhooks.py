"""Deliver alerts to webhooks: at least once, in order, and never in the stream's way.

An alert leaves its queue only after the endpoint has answered. URLs and secrets are in no log
line, so errors are logged by type: their own text may quote an address.
"""

import asyncio
import logging
import os
import random
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import aiohttp
import msgspec

from stream_hawkes.engine.rules import Rules, Webhook
from stream_hawkes.errors import InputError
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.base import output_id
from stream_hawkes.runtime.rules import webhook_target
from stream_hawkes.runtime.webhooks_payload import body_of, headers_of
from stream_hawkes.runtime.webhooks_queue import FileQueue, Queue, RedisQueue
from stream_hawkes.settings import Settings

log = logging.getLogger("stream_hawkes.webhooks")

TIMEOUT_S = 10.0
LEASE_S = 25.0  # outlasts two requests
POLL_S = 1.0
FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 60.0
LONGEST_RETRY_AFTER_S = 3600.0
GIVE_UP_S = 24 * 3600.0
DRAIN_S = 3.0
# After this many failures in a row the next alert is tried too, in case the fault is the alert's.
_FAILURES_BEFORE_OVERTAKING = 5
_FAILURES_BEFORE_LEAVING = 3
# The endpoint has read this alert and will never take it. Any other failure may be mended.
_REFUSED = (400, 413, 422)
_PUSH_SIZE = 500


class _Entry(msgspec.Struct, array_like=True):
    queued_at: float
    alert: Alert


_decode_entry = msgspec.json.Decoder(_Entry).decode


class _Sender:
    """One webhook's delivery loop."""

    def __init__(self, webhook: Webhook, queue: Queue, session: aiohttp.ClientSession) -> None:
        self._webhook = webhook
        self._name = webhook.name
        self._url, self._key = webhook_target(webhook)
        self._queue = queue
        self._session = session
        self._holder = uuid4().hex
        self._failures = 0
        self._paused_until = 0.0
        self._wake = asyncio.Event()
        self._stopping = False

    async def enqueue(self, alerts: Sequence[Alert]) -> None:
        now = time.time()
        entries = [
            (alert.id, msgspec.json.encode(_Entry(now, alert)))
            for alert in alerts
            if self._webhook.wants(alert)
        ]
        for start in range(0, len(entries), _PUSH_SIZE):
            if dropped := await self._queue.push(self._name, entries[start : start + _PUSH_SIZE]):
                log.error(
                    "Webhook %s: the queue is full; dropped its %d oldest.", self._name, dropped
                )
            self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                if await self._send_oldest():
                    continue
            except Exception as error:
                log.warning("Webhook %s: its queue failed (%s).", self._name, type(error).__name__)
            if self._stopping and not self._wake.is_set():
                return
            pause = self._paused_until - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause if 0 < pause < POLL_S else POLL_S):
                    await self._wake.wait()

    def stop_when_idle(self) -> None:
        self._stopping = True
        self._wake.set()

    async def drain(self) -> None:
        while (
            self._failures < _FAILURES_BEFORE_LEAVING
            and self._paused_until < time.monotonic() + LONGEST_PAUSE_S
            and await self._lease(LEASE_S)
        ):
            await asyncio.sleep(POLL_S / 10)

    async def release(self) -> None:
        with suppress(Exception):  # The lease runs out by itself.
            async with asyncio.timeout(DRAIN_S):
                if await self._lease(LEASE_S):
                    log.warning("Webhook %s: unsent alerts stay in its queue.", self._name)
                await self._lease(0)

    async def _lease(self, seconds: float) -> list[bytes]:
        return await self._queue.lease(self._name, self._holder, seconds)

    async def _send_oldest(self) -> bool:
        """Returns whether the queue moved. The lease is kept through a pause, for all to pause."""
        oldest = await self._lease(LEASE_S)
        if not oldest or time.monotonic() < self._paused_until:
            return False
        wait = await self._settle(oldest[0])
        suspect = wait == 0 and self._failures >= _FAILURES_BEFORE_OVERTAKING
        if suspect and oldest[1:] and (wait := await self._settle(oldest[1])) is None:
            await self._queue.remove(self._name, oldest[0], requeue=True)
        if wait is None:
            return True
        backoff = min(FIRST_PAUSE_S * 2 ** min(self._failures, 30), LONGEST_PAUSE_S)
        self._paused_until = time.monotonic() + max(wait, backoff * random.uniform(0.75, 1))
        self._failures += 1
        return False

    async def _settle(self, stored: bytes) -> float | None:
        """None once the entry has left the queue, else the seconds that the endpoint asks for."""
        entry = _decode_entry(stored)
        if time.time() - entry.queued_at > GIVE_UP_S:
            log.error("Webhook %s: gave up alert %s after a day.", self._name, entry.alert.id)
        elif (wait := await self._post(entry.alert)) is not None:
            return wait
        else:
            self._failures = 0
        await self._queue.remove(self._name, stored)
        return None

    async def _post(self, alert: Alert) -> float | None:
        body = body_of(alert, self._webhook.format)
        try:
            async with self._session.post(
                self._url,
                data=body,
                headers=headers_of(alert.id, body, self._key, time.time()),
                allow_redirects=False,
            ) as response:
                status, retry_after = response.status, response.headers.get("retry-after", "")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            log.warning("Webhook %s: %s; will retry.", self._name, type(error).__name__)
            return 0.0
        if status in _REFUSED:
            log.error("Webhook %s: HTTP %d; alert %s is dropped.", self._name, status, alert.id)
        elif not 200 <= status < 300:
            log.warning("Webhook %s: HTTP %d; will retry.", self._name, status)
            return min(float(retry_after), LONGEST_RETRY_AFTER_S) if retry_after.isdecimal() else 0
        return None


class Deliveries:
    def __init__(self, senders: Sequence[_Sender]) -> None:
        self._senders = senders

    async def enqueue(self, alerts: Iterable[Alert]) -> None:
        """Return once the alerts are stored. Waits for no endpoint, and is safe to repeat."""
        alerts = list(alerts)
        for sender in self._senders:
            await sender.enqueue(alerts)

    async def drain(self) -> None:
        """Wait until each queue is empty, or its endpoint keeps failing."""
        await asyncio.gather(*(sender.drain() for sender in self._senders))


@asynccontextmanager
async def deliveries(
    settings: Settings, rules: Rules, redis: Any = None
) -> AsyncIterator[Deliveries]:
    """Send what is queued, also by an earlier run, until the block ends.

    The queues are in Redis, shared by all workers, or with no client in a local file.
    """
    if not rules.webhooks:
        yield Deliveries([])
        return
    async with AsyncExitStack() as opened:
        queue: Queue
        if redis is None:
            queue = opened.enter_context(closing(_open_file_queue(settings)))
        else:
            queue = RedisQueue(redis, settings.name)
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
        )
        await opened.enter_async_context(session)
        senders = [_Sender(webhook, queue, session) for webhook in rules.webhooks]
        tasks = [asyncio.create_task(sender.run()) for sender in senders]
        try:
            yield Deliveries(senders)
        finally:
            await _stop(senders, tasks)


async def _stop(senders: list[_Sender], tasks: list[asyncio.Task[None]]) -> None:
    """Give healthy endpoints a moment to take the last alerts. The rest stay queued."""
    for sender in senders:
        sender.stop_when_idle()
    try:
        await asyncio.wait(tasks, timeout=DRAIN_S)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.gather(*(sender.release() for sender in senders))


def _open_file_queue(settings: Settings) -> FileQueue:
    path = settings.webhook_queue
    if path is None:
        home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
        # Two rules files may give one name to different endpoints.
        owner = output_id(settings.name, settings.rules and str(settings.rules.resolve()))
        path = home / "stream-hawkes" / f"webhooks-{owner[:12]}.sqlite"
    try:
        return FileQueue(path)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot keep the webhook queue in {path}: {error}. Name another with --webhook-queue."
        ) from None
