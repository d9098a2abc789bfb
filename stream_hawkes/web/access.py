"""Who may ask, and what a browser may do with the answer."""

import hmac
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qs

from aiohttp import web
from aiohttp.typedefs import Middleware

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

STATIC = Path(__file__).with_name("static")

# Orchestrators send no token and name the pod's address as the host.
_PROBES = ("/healthz", "/readyz")
_SIGN_IN_ASSETS = ("/static/style.css", "/static/icon.svg")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    static = request.path.startswith("/static/")
    response.headers["Cache-Control"] = "no-cache" if static else "no-store"


@web.middleware
async def only_local_names(request: web.Request, handler: Handler) -> web.StreamResponse:
    """With no token, a site that points its own name at 127.0.0.1 could read everything."""
    try:
        host = request.url.host or ""
    except ValueError:
        host = ""
    if request.path in _PROBES or is_loopback(host):
        return await handler(request)
    return refusal(403, "Without --token, this server answers only to localhost and 127.0.0.1.")


def require_token(token: str) -> Middleware:
    """Accept `Authorization: Bearer TOKEN`, or the cookie that the sign-in form sets."""
    secret = _bytes(token)
    # Browsers send a cookie to every port of a host, so it does not hold the token itself.
    session = hmac.new(secret, b"session", "sha256").hexdigest()
    cookie = "stream_hawkes_" + hmac.new(secret, b"name", "sha256").hexdigest()[:4]

    def matches(given: str, expected: str) -> bool:
        return hmac.compare_digest(_bytes(given), _bytes(expected))

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.method == "POST" and request.path == "/":
            form = parse_qs((await request.read()).decode(errors="replace"))
            if not matches(form.get("token", [""])[0], token):
                return _sign_in_page(wrong=True)
            response = web.Response(status=303, headers={"Location": "./"})
            response.set_cookie(cookie, session, httponly=True, samesite="Lax")
            return response
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if (
            request.path in _PROBES + _SIGN_IN_ASSETS
            or (scheme.lower() == "bearer" and matches(bearer, token))
            or matches(request.cookies.get(cookie, ""), session)
        ):
            return await handler(request)
        if request.path == "/":
            return _sign_in_page(wrong=False)
        response = refusal(401, "Send the token as `Authorization: Bearer TOKEN`.")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    return check


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _sign_in_page(wrong: bool) -> web.Response:
    page = (STATIC / "sign-in.html").read_text("utf-8")
    return web.Response(
        status=401,
        text=page.replace(" hidden>", ">") if wrong else page,
        content_type="text/html",
        headers={"WWW-Authenticate": "Bearer"},
    )
