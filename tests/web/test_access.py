import socket

import pytest
from yarl import URL

from stream_hawkes.errors import InputError
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.web import server
from stream_hawkes.web.metrics import Metrics
from stream_hawkes.web.server import serve
from tests.web.scene import client

PRIVATE = ("/", "/api/board", "/api/posts.csv", "/api/status", "/metrics", "/static/app.js")
TOKEN = "sésame ouvre"


@pytest.mark.parametrize("token", [None, ""])
async def test_any_address_but_loopback_needs_a_token(token):
    with pytest.raises(InputError, match="needs a token"):
        await serve(Settings(host="0.0.0.0", port=0, token=token), MemoryStore(), 1).__aenter__()


async def test_a_taken_default_port_gives_way_but_a_chosen_one_is_an_error(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        async with serve(Settings(), MemoryStore(), 1) as url:
            assert URL(url).host == "127.0.0.1"
            assert URL(url).port != port
        with pytest.raises(InputError, match=f"port {port}"):
            await serve(Settings(port=port), MemoryStore(), 1).__aenter__()


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("rebound.example", 403),
        ("127.0.0.1.example", 403),
        ("localhost:x", 403),
    ],
)
async def test_without_a_token_only_local_names_are_answered(host, status):
    async with client(MemoryStore(), metrics=Metrics()) as api:
        for path in PRIVATE:
            assert (await api.get(path, headers={"Host": host})).status == status
        assert (await api.get("/healthz", headers={"Host": host})).status == 200


async def test_with_a_token_only_the_probes_are_open():
    async with client(MemoryStore(), metrics=Metrics(), token=TOKEN) as api:
        for path in PRIVATE:
            for given, status in (("", 401), ("Bearer wrong", 401), (f"Bearer {TOKEN}", 200)):
                headers = {"Authorization": given, "Host": "dashboard.example"}
                assert (await api.get(path, headers=headers)).status == status
        assert (await api.get("/healthz")).status == 200
        assert await (await api.get("/readyz")).text() == "not ready\n"


async def test_signing_in_sets_a_cookie_that_is_not_the_token():
    async with client(MemoryStore(), token="sesame") as api:
        assert (await api.post("/", data={"token": "wrong"})).status == 401
        assert (await api.get("/api/board")).status == 401
        response = await api.post("/", data={"token": "sesame"}, allow_redirects=False)
        assert "HttpOnly" in response.headers["Set-Cookie"]
        assert "sesame" not in str(response.headers)
        assert (await api.get("/api/board")).status == 200


async def test_every_answer_forbids_foreign_and_inline_code():
    async with client(MemoryStore()) as api:
        for path in ("/", "/api/board", "/static/app.js", "/missing"):
            policy = (await api.get(path)).headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy
            assert "unsafe" not in policy
