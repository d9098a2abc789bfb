"""One small stream with everything that the dashboard shows, and ways to serve it."""

import time
from contextlib import asynccontextmanager
from functools import cache

import aiohttp
import numpy as np

from stream_hawkes.engine.progress import Heartbeat
from stream_hawkes.engine.state import TableChanges, encode_row
from stream_hawkes.events import POST, VOLUME, Details, Events
from stream_hawkes.models.simulate import DEFAULT_START, Breakout, TagSpike, firehose
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.web.server import serve

PARTITIONS = 2
HOURS = 61
NOW = DEFAULT_START + HOURS * 3600
BREAKOUT_TEXT = "新线路今天提前开通 #ferries"
MARKUP = "=1+1 <img src=x onerror=\"document.title='ran'\"> <b>bold</b>"
ODD_ID = "at://did:plc:abc/app.bsky.feed.post/3k?x=1#&y"
LINK = "https://example.com/post/1"


def post(post_id, posted_at, forwards, details=None, over_s=1500):
    times = posted_at + np.linspace(0, 1, forwards + 1) ** 2 * over_s
    events = Events.of(forwards + 1, key=post_id, time=times, posted_at=posted_at)
    events.kind[0], events.details[0] = POST, details
    return events


def views(days=60):
    shares = np.random.default_rng(0).poisson(20, days).astype(float)
    starts = (NOW // 86400 - days + np.arange(days)) * 86400
    counts = 500 + 30 * shares
    rows = Events.of(days, kind=VOLUME, key="views", time=starts, count=counts, stimulus=shares)
    return rows[np.arange(days) != days - 5]


def in_time_order(*parts):
    events = Events.concat(parts)
    return events[np.argsort(events.time, kind="stable")]


@cache
def played():
    """Each partition's changes, and the outputs."""
    simulated = firehose(
        hours=HOURS,
        posts_per_hour=40,
        breakouts=[Breakout(NOW - 2400, 4000, BREAKOUT_TEXT, "ferries")],
        tag_spikes=[TagSpike(NOW - 1500, "football", 200)],
    )
    events = in_time_order(
        *simulated,
        post("markup", NOW - 1800, 300, Details("@=cmd", MARKUP, "javascript:alert(1)")),
        post(ODD_ID, NOW - 1800, 200, Details("ada", "A linked post", LINK)),
        post("small", NOW - 600, 2, over_s=60),
        views(),
    )
    engine = LocalEngine(Settings(partitions=PARTITIONS), tracked=True)
    out = engine.process(events)
    return [state.take_changes() for state in engine.states], out


async def commit(store, changes):
    for partition, changed in enumerate(changes):
        fence, _ = await store.claim(partition)
        await store.commit(fence, changed)


def heartbeat(age_s=0, silent_s=0, lag_messages=0, lag_s=0.0):
    now = time.time()
    row = Heartbeat("worker-1", now - age_s, now - silent_s, lag_messages, lag_s, {})
    return {"worker": TableChanges([b""], [encode_row(row)], [])}


async def filled(store=None):
    store = store or MemoryStore()
    await commit(store, played()[0])
    await commit(store, [heartbeat()] * PARTITIONS)
    return store


@asynccontextmanager
async def client(store, partitions=PARTITIONS, metrics=None, **settings):
    async with (
        serve(Settings(port=0, **settings), store, partitions, metrics=metrics) as url,
        aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as session,
    ):
        yield session


async def get(session, path, **query):
    response = await session.get(f"/api/{path}", params=query)
    assert response.status == 200, await response.text()
    return await response.json()
