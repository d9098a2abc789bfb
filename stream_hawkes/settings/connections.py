import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from stream_hawkes.settings.field import Secret, one_of, setting

_BROKER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?", re.ASCII)


def brokers(text: str) -> str:
    """The error never quotes the text, which may hold a password by mistake."""
    addresses = [address.strip() for address in text.split(",")]
    for address in addresses:
        match = _BROKER.fullmatch(address)
        if not match or int(match[1] or 0) > 65535:
            raise ValueError("expected HOST:PORT, or several with commas, and no scheme or user")
    return ",".join(addresses)


def redis_url(text: str) -> Secret:
    """An unquoted / or # ends the host early, and part of the password would pass for one."""
    try:
        url = urlsplit(text)
        has_address = url.scheme in ("redis", "rediss") and url.hostname and url.port != 0
        if has_address and "@" not in url.query + url.fragment and re.fullmatch(r"/?\d*", url.path):
            return Secret(text)
        if text.startswith("unix://") and url.path and "@" not in url.path:
            return Secret(text)
    except ValueError:
        pass
    raise ValueError(
        "expected redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://... for TLS, or unix://PATH. "
        "Percent-encode the password, or set STREAM_HAWKES_REDIS_PASSWORD"
    )


def deployment_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError(
            "expected up to 100 letters, digits, dots, dashes and underscores, "
            f"starting with a letter or digit, not {text!r}"
        )
    return text


def topic_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text) or text in (".", ".."):
        raise ValueError(
            f"expected up to 249 letters, digits, dots, dashes and underscores, not {text!r}"
        )
    return text


def security_protocol(text: str) -> str:
    return one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")(text.upper())


def sasl_mechanism(text: str) -> str:
    return one_of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")(text.upper())


@dataclass(frozen=True, kw_only=True)
class ConnectionSettings:
    """Kafka and Redis"""

    kafka: str = setting("127.0.0.1:9092", brokers, "Bootstrap brokers, separated by commas.")
    redis: Secret = setting(
        "redis://127.0.0.1:6379",
        redis_url,
        "URL of Redis, or of any node of a Redis Cluster. rediss:// is TLS.",
    )
    name: str = setting(
        "stream-hawkes",
        deployment_name,
        "The deployment's name: the prefix of its topics, groups and keys.",
    )
    events_topic: str | None = setting(
        None, topic_name, "An existing topic of forwards and posts, in place of NAME.events."
    )
    kafka_security: str | None = setting(
        None,
        security_protocol,
        "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL (default SASL_SSL with a username, SSL with "
        "a certificate file, otherwise PLAINTEXT).",
    )
    kafka_mechanism: str = setting(
        "PLAIN", sasl_mechanism, "SASL mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    kafka_username: str | None = setting(None, str, "SASL user.")
    kafka_password: Secret | None = setting(
        None, Secret, "SASL password. Prefer the variable: other users can see flags."
    )
    kafka_ca: Path | None = setting(
        None, Path, "PEM file of the authority that signed the brokers (default: the system's)."
    )
    kafka_cert: Path | None = setting(None, Path, "PEM client certificate for Kafka.")
    kafka_key: Path | None = setting(None, Path, "Its unencrypted key, if in a separate file.")
    redis_password: Secret | None = setting(
        None, Secret, "Redis password, if the URL has none. It needs no percent-encoding."
    )
    redis_ca: Path | None = setting(
        None, Path, "PEM file of the authority that signed Redis, if the system does not trust it."
    )
    redis_cert: Path | None = setting(None, Path, "PEM client certificate for Redis.")
    redis_key: Path | None = setting(None, Path, "Its unencrypted key, if in a separate file.")

    def topic(self, role: str) -> str:
        """Roles: events, volumes, relay, forecasts, evaluations, alerts, rejected."""
        return (role == "events" and self.events_topic) or f"{self.name}.{role}"

    @property
    def redis_address(self) -> str:
        """Where Redis is, without credentials: the form to show."""
        url = urlsplit(self.redis)
        return url.path if url.scheme == "unix" else url.netloc.rpartition("@")[2]
