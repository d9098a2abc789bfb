"""The HTTP server behind the dashboard, its API, the probes and the metrics."""

import errno
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from aiohttp import web

from stream_hawkes.errors import InputError
from stream_hawkes.settings import Settings
from stream_hawkes.settings.web import DEFAULT_PORT
from stream_hawkes.stores.protocol import Store
from stream_hawkes.web import access
from stream_hawkes.web.api import Api
from stream_hawkes.web.reader import Reader

if TYPE_CHECKING:
    from stream_hawkes.web.metrics import Metrics


@asynccontextmanager
async def serve(
    settings: Settings,
    store: Store,
    partitions: int,
    *,
    metrics: "Metrics | None" = None,
    simulated: bool = False,
    state: Callable[[], str | None] = lambda: None,
) -> AsyncIterator[str]:
    """Serve what is committed in `store`, and yield the URL. Raises InputError if it cannot."""
    guard = access.require_token(settings.token) if settings.token else access.only_local_names
    app = web.Application(middlewares=[guard], client_max_size=16 * 1024)
    app.on_response_prepare.append(access.add_headers)
    app.add_routes([web.get("/", _page), web.static("/static", access.STATIC)])
    app.add_routes(
        Api(settings, Reader(store, partitions, settings.sizes), simulated, state).routes()
    )
    if metrics:
        app.add_routes(metrics.routes())

    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    with _listen(settings) as listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield _url_of(listener)
        finally:
            await runner.cleanup()


async def _page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(access.STATIC / "index.html")


def _listen(settings: Settings) -> socket.socket:
    port = DEFAULT_PORT if settings.port is None else settings.port
    try:
        found = socket.getaddrinfo(settings.host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        host = str(address[0])
        if not (settings.token or access.is_loopback(host)):
            raise InputError(
                f"Other machines could reach the dashboard on {settings.host}, so it needs a "
                "token. Set STREAM_HAWKES_TOKEN or --token, or leave --host at 127.0.0.1."
            )
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if settings.port is not None or error.errno != errno.EADDRINUSE:
                raise
            return socket.create_server((host, 0), family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot serve the dashboard on {settings.host} port {port}: {error}. "
            "Choose another --host or --port."
        ) from None


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
