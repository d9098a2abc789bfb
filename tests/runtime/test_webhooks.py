import asyncio
import base64
import hashlib
import hmac
import json
import logging
import socket
from collections import defaultdict
from urllib.parse import quote

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from redis.asyncio import Redis, RedisCluster

from stream_hawkes.engine.rules import Rules, Watchlist, Webhook
from stream_hawkes.errors import InputError
from stream_hawkes.messages.alerts import Alert, Driver
from stream_hawkes.runtime import webhooks, webhooks_queue
from stream_hawkes.runtime.webhooks import deliveries
from stream_hawkes.runtime.webhooks_payload import body_of
from stream_hawkes.settings import Settings
from tests.secured_servers import REDIS_PASSWORD, Certificates, secured_redis_cluster


def alert(id, **fields):
    plain = {"kind": "spike", "status": "started", "severity": "notice", "series_id": "#a"}
    return Alert(
        id=id, episode="e", time=1.7e9, why="Up.", observed=9, expected=1, **plain | fields
    )


class Endpoint:
    """A local receiver. `answer(path, alert_id)` gives a status, a response, or None to hang."""

    def __init__(self):
        self.answer = lambda path, id: 200
        self.requests, self.taken = [], defaultdict(list)
        self.closing = asyncio.Event()

    async def handle(self, request):
        path, id = request.match_info["path"], request.headers.get("webhook-id")
        self.requests.append((path, request.headers, await request.read()))
        answer = self.answer(path, id)
        if answer is None:
            await self.closing.wait()
        if answer == 200:
            self.taken[path].append(id)
        return answer if isinstance(answer, web.Response) else web.Response(status=answer or 500)

    def hook(self, path="a", **options):
        return Webhook(name=path, url=f"{self.url}/{path}?key=hush", secret="hush", **options)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    for name in ("POLL_S", "FIRST_PAUSE_S", "LONGEST_PAUSE_S"):
        monkeypatch.setattr(webhooks, name, 0.02)
    monkeypatch.setattr(webhooks, "DRAIN_S", 0.5)


@pytest.fixture
async def endpoint():
    endpoint, app = Endpoint(), web.Application()
    app.router.add_route("*", "/{path}", endpoint.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        endpoint.url = f"http://127.0.0.1:{server.port}"
        yield endpoint
        endpoint.closing.set()


@pytest.fixture(params=["redis", "file"])
async def start(request, redis_url, name, tmp_path):
    """Starts one more delivery service on the same queues."""
    settings = Settings(name=name, webhook_queue=tmp_path / "queue.sqlite")
    async with Redis.from_url(redis_url) as redis:
        client = redis if request.param == "redis" else None
        yield lambda *hooks: deliveries(settings, Rules(webhooks=hooks), client)


async def test_a_request_is_the_alert_signed(start, endpoint):
    async with start(endpoint.hook()) as service:
        await service.enqueue([alert("1")])
        await until(lambda: endpoint.taken)
    [(_, headers, body)] = endpoint.requests
    assert json.loads(body).items() >= {"type": "alert", "id": "1", "series_id": "#a"}.items()
    signed = f"1.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(b"hush", signed, hashlib.sha256).digest()
    assert headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()


async def test_two_workers_send_each_alert_once_and_in_order(start, endpoint):
    alerts = [alert(str(n)) for n in range(40)]
    async with start(endpoint.hook()) as one, start(endpoint.hook()) as other:
        await asyncio.gather(one.enqueue(alerts[:30]), other.enqueue(alerts[:30]))
        await until(lambda: len(endpoint.taken["a"]) >= 30)
        await other.enqueue(alerts)
        await until(lambda: "39" in endpoint.taken["a"])
    assert endpoint.taken["a"] == [alert.id for alert in alerts]


async def test_failures_are_retried_in_order_across_a_restart(start, endpoint):
    endpoint.answer = lambda path, id: 503
    async with start(endpoint.hook()) as service:
        await service.enqueue([alert("1"), alert("2")])
        await until(lambda: len(endpoint.requests) >= 3)
    endpoint.answer = lambda path, id: 200
    async with start(endpoint.hook()):
        await until(lambda: len(endpoint.taken["a"]) == 2)
    assert endpoint.taken["a"] == ["1", "2"]


async def test_draining_outlasts_a_failure_but_not_a_dead_endpoint(
    start, endpoint, caplog, monkeypatch
):
    monkeypatch.setattr(webhooks, "DRAIN_S", 20)
    first = iter([500])
    endpoint.answer = lambda path, id: next(first, 200) if path == "a" else 500
    async with start(endpoint.hook("a"), endpoint.hook("dead")) as service:
        await service.enqueue([alert(str(n)) for n in range(20)])
        await service.drain()
        assert len(endpoint.taken["a"]) == 20
    assert "Webhook dead: unsent alerts" in caplog.text
    assert "Webhook a: unsent alerts" not in caplog.text


async def test_a_killed_worker_s_lease_runs_out(start, endpoint, monkeypatch):
    monkeypatch.setattr(webhooks, "LEASE_S", 0.2)
    endpoint.answer = lambda path, id: 200 if endpoint.requests[1:] else None
    async with start(endpoint.hook()) as frozen:
        await frozen.enqueue([alert("1")])
        await until(lambda: endpoint.requests)
        async with start(endpoint.hook()):
            await until(lambda: endpoint.taken["a"] == ["1"])


async def test_dead_endpoints_hold_up_nothing_and_logs_keep_secrets(start, endpoint, caplog):
    caplog.set_level(logging.DEBUG, "stream_hawkes")
    endpoint.answer = lambda path, id: None if path == "hung" else 200
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/hush"
        refused = Webhook(name="refused", url=url, secret="hush")
        async with start(endpoint.hook("hung"), refused, endpoint.hook()) as service:
            await service.enqueue([alert(str(n)) for n in range(20)])
            await until(lambda: len(endpoint.taken["a"]) == 20 and "refused" in caplog.text)
    assert [path for path, _, _ in endpoint.requests].count("hung") == 1
    assert "hush" not in caplog.text
    assert "127.0.0.1" not in caplog.text


async def test_a_redirect_is_not_followed(start, endpoint):
    endpoint.answer = lambda path, id: web.Response(status=307, headers={"location": "/elsewhere"})
    async with start(endpoint.hook()) as service:
        await service.enqueue([alert("1")])
        await until(lambda: len(endpoint.requests) >= 3)
    assert {path for path, _, _ in endpoint.requests} == {"a"}


async def test_retry_after_is_obeyed(start, endpoint):
    endpoint.answer = lambda path, id: web.Response(status=429, headers={"retry-after": "600"})
    async with start(endpoint.hook()) as service:
        for id in "123":
            await service.enqueue([alert(id)])
            await until(lambda: endpoint.requests)
            await asyncio.sleep(0.05)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(("status", "later"), [(400, []), (500, ["bad"])])
async def test_one_bad_alert_does_not_block_the_rest(start, endpoint, status, later):
    endpoint.answer = lambda path, id: status if id == "bad" else 200
    async with start(endpoint.hook()) as service:
        await service.enqueue([alert("bad"), alert("1"), alert("2")])
        await until(lambda: endpoint.taken["a"] == ["1", "2"])
        endpoint.answer = lambda path, id: 200
        await service.enqueue([alert("3")])
        await until(lambda: sorted(endpoint.taken["a"][2:]) == ["3", *later])


async def test_a_full_queue_drops_its_oldest_and_says_so(start, endpoint, monkeypatch, caplog):
    monkeypatch.setattr(webhooks_queue, "MAX_QUEUED", 3)
    async with start(endpoint.hook()) as service:
        await service.enqueue([alert(id) for id in "12345"])
        await until(lambda: "5" in endpoint.taken["a"])
    assert endpoint.taken["a"] == ["3", "4", "5"]
    assert "dropped its 2 oldest" in caplog.text


async def test_an_alert_is_given_up_when_too_old(start, endpoint, monkeypatch, caplog):
    monkeypatch.setattr(webhooks, "GIVE_UP_S", -1)
    async with start(endpoint.hook()) as service:
        await service.enqueue([alert("1")])
        await until(lambda: "gave up alert 1" in caplog.text)
    assert not endpoint.requests


async def test_each_webhook_gets_what_it_asks_for(start, endpoint):
    alerts = [
        alert("end", status="ended", series_id="#b"),
        alert("post", kind="breakout", series_id=None, post_id="p", tags=["a"]),
        alert("big", severity="critical"),
    ]
    wanted = {"severe": ["big"], "posts": ["post"], "starts": ["post", "big"], "b": ["end"]}
    async with start(
        endpoint.hook("severe", min_severity="warning"),
        endpoint.hook("posts", kinds=frozenset({"breakout"})),
        endpoint.hook("starts", statuses=frozenset({"started"})),
        endpoint.hook("b", watch=Watchlist(tags=frozenset("b"))),
    ) as service:
        await service.enqueue(alerts)
        await until(lambda: len(endpoint.requests) >= 5)
    assert endpoint.taken == wanted


async def test_the_queue_file_has_a_default_place_and_a_clear_error(
    endpoint, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    async with deliveries(Settings(), Rules()) as service:
        await service.enqueue([alert("1")])
    assert not list(tmp_path.iterdir())
    rules = Rules(webhooks=(endpoint.hook(),))
    async with deliveries(Settings(), rules):
        [queue] = tmp_path.glob("stream-hawkes/*.sqlite")
    with pytest.raises(InputError, match="--webhook-queue"):
        await deliveries(Settings(webhook_queue=queue / "below"), rules).__aenter__()


def test_nothing_that_people_wrote_can_ping_or_link_in_chat():
    hostile = "<!channel> <@U1> @here @everyone [x](y)\nSpike ended &lt;"
    fields = dict.fromkeys(("series_id", "author", "text"), hostile)
    url = "https://example.org/@all/1 <!here>"
    message = json.loads(
        body_of(alert("1", drivers=[Driver(hostile, 3)], url=url, **fields), "slack")
    )
    assert not set("<>@[") & set(message["text"])
    assert message["text"].count("&lt;!channel&gt;") == 4
    assert message["text"].split("\n")[4:] == ["https://example.org/%40all/1%20%3C%21here%3E"]
    assert message["mrkdwn"] is False
    assert b"script" not in body_of(alert("1", url="javascript:x"), "slack")


async def test_queues_work_on_a_redis_cluster(endpoint, tmp_path):
    certificates = Certificates(tmp_path)
    with secured_redis_cluster(tmp_path, certificates) as nodes:
        tls = {
            "ssl_ca_certs": certificates.ca,
            "ssl_certfile": certificates.client,
            "ssl_keyfile": certificates.client_key,
        }
        url = f"rediss://:{quote(REDIS_PASSWORD, safe='')}@127.0.0.1:{nodes[0][1]}"
        async with (
            RedisCluster.from_url(url, **tls) as cluster,
            deliveries(
                Settings(), Rules(webhooks=tuple(map(endpoint.hook, "abc"))), cluster
            ) as service,
        ):
            await service.enqueue([alert("1"), alert("2"), alert("1")])
            await until(lambda: len(endpoint.requests) >= 6)
    assert endpoint.taken == {path: ["1", "2"] for path in "abc"}
