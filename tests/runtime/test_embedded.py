import asyncio
import threading
import time
from contextlib import aclosing
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from stream_hawkes.errors import InputError
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.messages.base import reject
from stream_hawkes.runtime import embedded as module
from stream_hawkes.runtime.embedded import Embedded
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.runtime.sources import open_source
from stream_hawkes.settings import Settings
from tests.formats import writers
from tests.formats.jetstream_server import V1_PATH, serve_jetstream
from tests.streams import forwards
from tests.web import scene
from tests.web.scene import get


async def then_silence(decoded):
    yield decoded
    await asyncio.Event().wait()


async def test_a_refit_falls_due_while_a_live_input_is_quiet(monkeypatch):
    monkeypatch.setattr(module, "_TICK_S", 0.05)
    events = scene.post("quiet", time.time() - 1000, 15, over_s=899.8)
    async with (
        Embedded(Settings(port=0, grace=0.0)) as embedded,
        aclosing(embedded.follow(then_silence(Decoded(events)), live=True)) as steps,
    ):
        assert not (await anext(steps)).forecasts
        while not (forecasts := (await anext(steps)).forecasts):
            pass
    assert [(each.age_h, each.observed) for each in forecasts] == [(0.25, 15)]


@pytest.mark.parametrize("are_repeats", [True, False])
async def test_new_rows_hold_back_the_idle_clock_and_repeats_do_not(monkeypatch, are_repeats):
    async def again_and_again():
        for _ in range(40):
            yield Decoded(events)
            now.seconds += 1

    now = SimpleNamespace(seconds=0, monotonic=lambda: now.seconds, time=time.time)
    monkeypatch.setattr(module, "time", now)
    ids = [str(n) if are_repeats else None for n in range(15)]
    events = forwards("a", [890] * 15, time.time() - 1000, event_id=ids)
    async with Embedded(Settings(port=0, grace=0.0)) as embedded:
        steps = [out async for out in embedded.follow(again_and_again(), live=True)]
    observed = [each.observed for out in steps for each in out.forecasts]
    assert observed == ([15] if are_repeats else [])


async def test_the_dashboard_answers_while_the_engine_is_busy_and_says_so(monkeypatch):
    done, process = threading.Event(), LocalEngine.process
    monkeypatch.setattr(module, "_SLOW_STEP_S", 0.0)
    monkeypatch.setattr(
        LocalEngine, "process", lambda engine, events: done.wait() and process(engine, events)
    )
    async with Embedded(Settings(port=0)) as embedded, aiohttp.ClientSession(embedded.url) as api:
        step = asyncio.create_task(embedded.process(Decoded(scene.post("a", scene.NOW, 15))))
        try:
            assert (await get(api, "status"))["state"] == "starting"
        finally:
            done.set()
        await step
        assert (await get(api, "status"))["state"] == "live"


async def test_an_endless_input_of_nothing_usable_is_given_up():
    async def rubbish():
        while True:
            yield Decoded(rejected=[reject("broken", "", "-", line) for line in range(100)])

    async with Embedded(Settings(port=0)) as embedded:
        with pytest.raises(InputError, match="Nothing in the input is usable"):
            [out async for out in embedded.follow(rubbish(), live=True)]


async def test_bluesky_reaches_the_dashboard():
    acts = writers.story(10, 40, spread_s=60)
    acts = [act for act in acts if act.time < writers.START + 3600]
    async with serve_jetstream(acts) as jetstream:
        settings = Settings(port=0, partitions=2, jetstream_url=jetstream.origin + V1_PATH)
        async with Embedded(settings) as embedded, aiohttp.ClientSession(embedded.url) as api:
            async with aclosing(embedded.follow(open_source("bluesky", settings), True)) as steps:
                while embedded.tally.read < len(acts):
                    await anext(steps)
            assert (await get(api, "status"))["events"] == len(acts)
            [post, *_] = (await get(api, "board"))["posts"]
    assert post["url"].startswith("https://bsky.app/")
    assert post["forwards"] == sum(
        act.original is not None and post["text"].startswith(act.original.text) for act in acts
    )


async def test_alerts_reach_a_webhook(tmp_path):
    received = asyncio.Queue()

    async def receive(request):
        received.put_nowait(await request.text())
        return web.Response()

    async with RawTestServer(receive, host="127.0.0.1") as endpoint:
        rules = tmp_path / "rules.toml"
        url = endpoint.make_url("/")
        rules.write_text(f'[[webhooks]]\nname = "chat"\nformat = "slack"\nurl = "{url}"\n')
        settings = Settings(port=0, rules=rules, webhook_queue=tmp_path / "queue")
        async with Embedded(settings) as embedded:
            out = await embedded.process(Decoded(scene.post("viral-post", scene.NOW, 3000)))
            assert out.alerts
            assert "viral-post" in await received.get()
