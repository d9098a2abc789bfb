"""Clients of Kafka and Redis. A first connection that fails says why, within seconds."""

import asyncio
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from aiokafka import errors as kafka_errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest
from redis import exceptions as redis_errors
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from stream_hawkes.errors import InputError, StreamHawkesError
from stream_hawkes.settings import Settings

CONNECT_TIMEOUT_S = 5.0
REDIS_REPLY_TIMEOUT_S = 30.0

Address = tuple[str, int]


class Unreachable(StreamHawkesError):
    """A server did not answer, or refused us."""


def kafka_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments for any aiokafka client."""
    return {"bootstrap_servers": settings.kafka.split(","), **_kafka_security(settings)}


def faust_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments for `faust.App`."""
    import faust

    security = _kafka_security(settings)
    credentials = security.get("ssl_context")
    if "sasl_mechanism" in security:
        credentials = faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password,
            mechanism=settings.kafka_mechanism,
            ssl_context=security.get("ssl_context"),
        )
    return {
        "broker": [f"kafka://{address}" for address in settings.kafka.split(",")],
        "broker_credentials": credentials,
    }


def _kafka_security(settings: Settings) -> dict[str, Any]:
    has_login = settings.kafka_username or settings.kafka_password
    has_files = settings.kafka_ca or settings.kafka_cert or settings.kafka_key
    # A password travels unencrypted only when that is asked for by name.
    protocol = settings.kafka_security or (
        "SASL_SSL" if has_login else "SSL" if has_files else "PLAINTEXT"
    )
    options: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls_context(
            "kafka", settings.kafka_ca, settings.kafka_cert, settings.kafka_key
        )
    elif has_files:
        raise InputError(f"--kafka-security {protocol} would ignore the certificate files.")
    if protocol.startswith("SASL"):
        if not (settings.kafka_username and settings.kafka_password):
            raise InputError("SASL needs --kafka-username and STREAM_HAWKES_KAFKA_PASSWORD.")
        options["sasl_mechanism"] = settings.kafka_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password
    elif has_login:
        raise InputError(f"--kafka-security {protocol} would ignore the username and password.")
    return options


def _tls_context(
    server: str, ca: Path | None, cert: Path | None, key: Path | None
) -> ssl.SSLContext:
    if key and not cert:
        raise InputError(f"--{server}-key needs --{server}-cert.")
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(f"Cannot load --{server}-ca {ca}: {error}") from None
    try:
        if cert:
            # Without a password, OpenSSL would wait for one at the terminal.
            context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise InputError(
            f"Cannot load --{server}-cert {cert} with an unencrypted key in {key or cert}: {error}"
        ) from None
    return context


async def open_admin(settings: Settings) -> AIOKafkaAdminClient:
    """A started client, which the caller closes. Raises Unreachable."""
    security = _kafka_security(settings)
    bootstrap = [(host, port) for host, port, _ in collect_hosts(settings.kafka, randomize=False)]
    (host, port), advertised = await _first_to_answer(bootstrap, security, "Cannot use Kafka")
    if advertised and (host, port) not in advertised:
        misdirected = f"Kafka at {host}:{port} answers, but its advertised.listeners cannot be used"
        await _first_to_answer(advertised, security, misdirected)
    answering = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    admin = AIOKafkaAdminClient(bootstrap_servers=answering, **security)
    try:
        await admin.start()
    except kafka_errors.KafkaError as error:
        await admin.close()
        raise Unreachable(f"Cannot use Kafka at {answering}: {error}") from None
    return admin


async def _first_to_answer(
    addresses: Iterable[Address], security: dict[str, Any], failure: str
) -> tuple[Address, list[Address]]:
    """aiokafka's own bootstrap waits for each broker in turn, and drops the reasons."""
    attempts = [asyncio.create_task(_list_brokers(address, security)) for address in addresses]
    reasons = []
    try:
        for attempt in asyncio.as_completed(attempts):
            try:
                return await attempt
            except Unreachable as reason:
                reasons.append(str(reason))
    finally:
        for attempt in attempts:
            attempt.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)
    raise Unreachable(" ".join(f"{failure} at {reason}" for reason in sorted(reasons)))


async def _list_brokers(
    address: Address, security: dict[str, Any]
) -> tuple[Address, list[Address]]:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            connection = await create_conn(*address, **security)
            try:
                metadata = await connection.send(MetadataRequest([]))
            finally:
                connection.close()
    except (OSError, kafka_errors.KafkaError) as error:
        host, port = address
        raise Unreachable(f"{host}:{port}: {_kafka_cause(error, security)}") from None
    return address, [(host, port) for _, host, port, *_ in metadata.brokers]


def _kafka_cause(error: Exception, security: dict[str, Any]) -> str:
    mechanism = security.get("sasl_mechanism")
    match error:
        case kafka_errors.SaslAuthenticationFailed():
            user = security["sasl_plain_username"]
            return f"it refused the password of {user!r} under {mechanism}."
        case kafka_errors.UnsupportedSaslMechanismError():
            return f"it does not offer {mechanism}. Check --kafka-mechanism."
        case kafka_errors.IllegalSaslStateError():
            return "this listener takes no username. Check --kafka-security."
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message}). Check --kafka-ca."
        case ssl.SSLError() | ConnectionResetError() | kafka_errors.KafkaConnectionError():
            return (
                f"it closed a {security['security_protocol']} connection. Check --kafka-security, "
                "and whether it wants a username or a client certificate."
            )
        case TimeoutError():
            return f"no answer in {CONNECT_TIMEOUT_S:g} s. Check --kafka and --kafka-security."
        case ConnectionRefusedError():
            return "nothing listens there. Check --kafka or STREAM_HAWKES_KAFKA."
    return f"{error}. Check --kafka or STREAM_HAWKES_KAFKA."


async def open_redis(settings: Settings) -> Redis | RedisCluster:
    """A connected client that never retries, as a script must not run twice unasked.

    The server says whether it is part of a cluster. Raises Unreachable.
    """
    options = _redis_options(settings)
    client: Redis | RedisCluster | None = None
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            client = Redis.from_url(settings.redis, **options)
            if (await client.info("cluster")).get("cluster_enabled"):
                await client.aclose()
                client = RedisCluster.from_url(settings.redis, **options)
                await client.initialize()
            return client
    except (
        OSError,
        TypeError,  # an unknown option in the URL
        ValueError,
        redis_errors.RedisError,
        redis_errors.RedisClusterException,
    ) as error:
        if client is not None:
            await client.aclose()
        cause = _redis_cause(error)
        raise Unreachable(f"Cannot use Redis at {settings.redis_address}: {cause}") from None


def _redis_options(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "password": settings.redis_password,
        "retry": Retry(NoBackoff(), 0),
        "socket_connect_timeout": CONNECT_TIMEOUT_S,
        "socket_timeout": REDIS_REPLY_TIMEOUT_S,
    }
    files = settings.redis_ca, settings.redis_cert, settings.redis_key
    if any(files):
        if not settings.redis.lower().startswith("rediss://"):
            raise InputError("Certificate files for Redis need a rediss:// URL, with a double s.")
        _tls_context("redis", *files)  # names a bad file, which redis-py does not
        names = "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"
        options |= {name: str(file) for name, file in zip(names, files, strict=True) if file}
    return options


def _redis_cause(error: Exception) -> str:
    underlying = error.__context__
    if isinstance(error, redis_errors.AuthenticationError):
        return "it refused the username or password. Check STREAM_HAWKES_REDIS_PASSWORD or the URL."
    if isinstance(error, TimeoutError | redis_errors.TimeoutError):
        return f"no answer in {CONNECT_TIMEOUT_S:g} s. Check --redis, and whether it uses TLS."
    if isinstance(underlying, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({underlying.verify_message}). Check --redis-ca."
    if isinstance(underlying, ConnectionRefusedError):
        return "nothing listens there. Check --redis or STREAM_HAWKES_REDIS."
    if isinstance(underlying, ssl.SSLError | ConnectionResetError):
        return "it closed the connection. Does it want TLS (rediss://) or a client certificate?"
    return f"{str(error).rstrip('.')}. Check --redis or STREAM_HAWKES_REDIS."
