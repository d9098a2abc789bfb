from dataclasses import dataclass

from stream_hawkes.settings.field import Secret, setting

DEFAULT_PORT = 8765


def port_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) > 65535:
        raise ValueError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    """Dashboard"""

    host: str = setting("127.0.0.1", str, "Address to serve on. Any but loopback needs a token.")
    port: int | None = setting(
        None, port_number, f"Port to serve on (default {DEFAULT_PORT}, or a free one if taken)."
    )
    token: Secret | None = setting(
        None, Secret, "What visitors, API clients and Prometheus must present."
    )
