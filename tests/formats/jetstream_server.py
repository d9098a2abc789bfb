"""A Jetstream on loopback. It replays from an inclusive time cursor, as the protocol says."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from tests.formats.writers import as_json, bluesky_v1, bluesky_v2

V1_PATH, V2_PATH = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"
_OUTDATED = {"$type": "message", "payload": {"name": "OutdatedCursor"}}


@dataclass
class Jetstream:
    acts: list
    # What each connection does in turn: (frames to send, "close", "drop", "stall" or "refuse").
    # Later ones send everything and stay open.
    faults: list = field(default_factory=list)
    queries: list = field(default_factory=list)
    origin: str = ""
    retained_from: int = 0

    async def subscribe(self, request):
        self.queries.append(request.query)
        is_v2 = request.path == V2_PATH
        if is_v2 and "wantedCollections" in request.query:
            raise web.HTTPBadRequest
        limit, ending = self.faults.pop(0) if self.faults else (None, "stall")
        if ending == "refuse":
            raise web.HTTPServiceUnavailable
        await (socket := web.WebSocketResponse()).prepare(request)
        cursor = int(request.query.get("cursor", 0))
        if is_v2 and 0 < cursor < self.retained_from * 10**6:
            await socket.send_str(as_json(_OUTDATED))
        for act in [act for act in self.acts if act.time * 10**6 >= cursor][:limit]:
            await socket.send_str(as_json((bluesky_v2 if is_v2 else bluesky_v1)(act)))
        if ending == "drop":
            await asyncio.sleep(0.01)
            request.transport.abort()
        elif ending == "stall":
            await socket.receive()
        return socket


@asynccontextmanager
async def serve_jetstream(acts, faults=()):
    """Its address is `origin + V1_PATH` or `origin + V2_PATH`."""
    jetstream, app = Jetstream(acts, list(faults)), web.Application()
    app.add_routes([web.get(path, jetstream.subscribe) for path in (V1_PATH, V2_PATH)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    jetstream.origin = f"ws://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield jetstream
    finally:
        await runner.cleanup()
