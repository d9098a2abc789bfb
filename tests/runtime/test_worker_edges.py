"""The worker with what is on either side of it: a live source and a webhook."""

import asyncio
import signal
import sys
from collections import Counter

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from stream_hawkes.events import FORWARD, Events
from tests.deployment import Deployment, Worker, wait_until
from tests.formats import writers
from tests.formats.jetstream_server import V1_PATH, serve_jetstream
from tests.formats.reading import decode
from tests.streams import HOUR, T0, forwards


@pytest.fixture
def deployment(kafka_address, redis_url, name, tmp_path):
    with Deployment(kafka_address, redis_url, name, tmp_path) as deployment:
        deployment.create_topics()
        yield deployment


async def until(condition, what):
    return await asyncio.to_thread(wait_until, condition, what)


async def test_an_alert_reaches_a_webhook_that_was_down_until_the_worker_restarted(deployment):
    attempts, delivered, status = [], [], 503

    async def receive(request):
        (delivered if status == 200 else attempts).append(await request.json())
        return web.Response(status=status)

    app = web.Application()
    app.router.add_post("/", receive)
    async with TestServer(app) as server:
        rules = deployment.folder / "rules.toml"
        webhook = f'url = "{server.make_url("/")}"\nsecret = "s3cret"'
        rules.write_text(f"breakout.sizes = [50]\n[[webhooks]]\n{webhook}")
        worker = deployment.start_worker("--rules", rules)
        deployment.produce(Events.concat([forwards("a", range(100)), forwards("b", [HOUR], T0)]))
        await until(lambda: attempts, "a first attempt")
        assert await asyncio.to_thread(worker.stop) == 0

        status = 200
        deployment.start_worker("--rules", rules)
        await until(lambda: delivered, "the delivery")
    assert delivered[0] == attempts[0] == deployment.read("alerts")[0]
    assert (delivered[0]["kind"], delivered[0]["post_id"]) == ("breakout", "a")


async def test_publish_bluesky_resumes_after_a_kill_with_no_gap_and_no_double_count(deployment):
    acts = [act for act in writers.story(60, 20, spread_s=20) if act.time < writers.START + 120]

    def counts_of(some):
        events = decode(*map(writers.bluesky_v1, some), format="bluesky").events
        return dict(Counter(events.key[events.kind == FORWARD]))

    def stored():
        return {key: count for key, count in deployment.stored_counts().items() if count}

    deployment.start_worker()
    half = acts[: len(acts) // 2]
    async with serve_jetstream(half) as server:
        command = [sys.executable, "-m", "stream_hawkes", "publish", "bluesky"]
        command += ["--jetstream-url", server.origin + V1_PATH]
        for server.acts in (half, acts):
            publisher = Worker(command, deployment.env, deployment.folder / "publish.log")
            deployment.workers.append(publisher)
            await until(lambda: stored() == counts_of(server.acts), "the exact counts")
            publisher.stop(signal.SIGKILL)
    assert ["cursor" in query for query in server.queries] == [False, True]
