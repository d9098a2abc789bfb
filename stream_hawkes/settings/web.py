from dataclasses import dataclass

from stream_hawkes.settings.field import Secret, setting


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    """Dashboard"""

    host: str = setting("127.0.0.1", str, "Address to serve on. Any but loopback needs a token.")
    port: int | None = setting(
        None, int, "Port to serve on (default 8765, or a free one if taken)."
    )
    token: Secret | None = setting(None, Secret, "What visitors must present.")
