"""Every kind of security against real servers, and what each mistake is told."""

import json
import os
import socket
import subprocess
import sys
import time
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest
from click.testing import CliRunner
from redis.asyncio import RedisCluster

from stream_hawkes.cli import main
from stream_hawkes.errors import InputError, StreamHawkesError
from stream_hawkes.runtime import connections
from stream_hawkes.runtime.connections import kafka_options, open_admin, open_redis
from stream_hawkes.settings import Settings, variable_of
from tests import secured_servers
from tests.secured_servers import KAFKA_PASSWORD, REDIS_PASSWORD, USER
from tests.servers import free_port

WRONG_PASSWORD = "wrong-pa55word"
LOGIN = {"kafka_username": USER, "kafka_password": KAFKA_PASSWORD}
# In these tables, a file is named by its attribute of `Certificates`.
KAFKA_WAYS = {
    "tls": {"kafka": "TLS", "kafka_ca": "ca"},
    "mutual-tls": {
        "kafka": "MUTUAL",
        "kafka_ca": "ca",
        "kafka_cert": "client",
        "kafka_key": "client_key",
    },
    "plain": {"kafka": "LOGIN", "kafka_ca": "ca", **LOGIN},
    "scram-512": {"kafka": "LOGIN", "kafka_ca": "ca", "kafka_mechanism": "scram-sha-512", **LOGIN},
    "scram-256-without-tls": {
        "kafka": "CLEAR",
        "kafka_security": "SASL_PLAINTEXT",
        "kafka_mechanism": "SCRAM-SHA-256",
        **LOGIN,
    },
}
REDIS_TLS = {
    "redis_password": REDIS_PASSWORD,
    "redis_ca": "ca",
    "redis_cert": "client",
    "redis_key": "client_key",
}
REDIS_WAYS = {
    "password": {"redis": "redis://{plain}", "redis_password": REDIS_PASSWORD},
    "password-in-url": {"redis": f"redis://:{quote(REDIS_PASSWORD, safe='')}@{{plain}}/2"},
    "limited-user": {"redis": f"redis://{USER}@{{plain}}", "redis_password": REDIS_PASSWORD},
    "tls": {"redis": "rediss://{tls}", **REDIS_TLS},
    "cluster": {"redis": "rediss://{cluster}", **REDIS_TLS},
}


@pytest.fixture(scope="module")
def flags_of(tmp_path_factory):
    """Start the servers. Yield a function that fills in a row of the tables."""
    folder = tmp_path_factory.mktemp("secured")
    files = secured_servers.Certificates(folder)
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        places = {
            name: "{}:{}".format(*held.getsockname())
            for name, held in {"closed": closed, "silent": silent}.items()
        }
        with (
            secured_servers.secured_kafka(folder / "kafka", files, places["closed"]) as listeners,
            secured_servers.secured_redis(folder / "redis", files) as (plain, tls),
            secured_servers.secured_redis_cluster(folder, files) as nodes,
        ):
            ports = {"plain": plain, "tls": tls, "cluster": nodes[0][1]}
            places |= listeners | {name: f"127.0.0.1:{port}" for name, port in ports.items()}
            places["other_name"] = places["TLS"].replace("127.0.0.1", "localhost")
            places["other_redis_name"] = f"localhost:{tls}"

            def fill(name, value):
                if name == "kafka":
                    return ",".join(places[place] for place in value.split(","))
                if value and name.endswith(("_ca", "_cert", "_key")):
                    return str(getattr(files, value))
                return value.format(**places) if name == "redis" else value

            yield lambda row: {name: fill(name, value) for name, value in row.items()}


async def refusal(opening):
    with pytest.raises(StreamHawkesError) as caught:
        await opening
    assert "pa55" not in str(caught.value)
    assert caught.value.__cause__ is None
    return str(caught.value)


@pytest.mark.parametrize("row", [*KAFKA_WAYS.values(), {"kafka": "silent,TLS", "kafka_ca": "ca"}])
async def test_kafka_lets_us_in(flags_of, row):
    admin = await open_admin(Settings.load(**flags_of(row)))
    try:
        assert len((await admin.describe_cluster())["brokers"]) == 1
    finally:
        await admin.close()


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({"kafka": "closed"}, "nothing listens there"),
        ({"kafka": "MISADVERTISED"}, "advertised.listeners"),
        ({"kafka": "TLS"}, "--kafka-security"),
        ({"kafka": "CLEAR"}, "wants a username"),
        ({"kafka": "CLEAR", "kafka_ca": "ca", **LOGIN}, "--kafka-security"),
        ({"kafka": "TLS", "kafka_ca": "other_ca"}, "certificate is not trusted"),
        ({"kafka": "other_name", "kafka_ca": "ca"}, "Hostname mismatch"),
        ({"kafka": "TLS", "kafka_security": "SSL"}, "certificate is not trusted"),
        ({"kafka": "TLS", "kafka_ca": "ca", **LOGIN}, "takes no username"),
        ({"kafka": "MUTUAL", "kafka_ca": "ca"}, "client certificate"),
        (KAFKA_WAYS["plain"] | {"kafka_password": WRONG_PASSWORD}, "refused the password of 'ada'"),
        (KAFKA_WAYS["scram-512"] | {"kafka_password": WRONG_PASSWORD}, "refused the password"),
        (KAFKA_WAYS["scram-256-without-tls"] | {"kafka_mechanism": "PLAIN"}, "not offer PLAIN"),
    ],
)
async def test_kafka_mistakes_are_named(flags_of, row, told):
    settings = Settings.load(**flags_of(row))
    said = await refusal(open_admin(settings))
    assert told in said
    assert settings.kafka in said


@pytest.mark.parametrize("way", REDIS_WAYS)
async def test_redis_lets_us_in(flags_of, way):
    client = await open_redis(Settings.load(**flags_of(REDIS_WAYS[way])))
    try:
        assert isinstance(client, RedisCluster) == (way == "cluster")
        for key in "abc":  # one on each node of the cluster
            await client.set(key, way)
            assert await client.get(key) == way.encode()
    finally:
        await client.aclose()


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({"redis": f"redis://:{WRONG_PASSWORD}@{{closed}}"}, "nothing listens there"),
        ({"redis": "redis://{plain}"}, "refused the username or password"),
        ({"redis": f"redis://:{WRONG_PASSWORD}@{{plain}}"}, "refused the username or password"),
        ({"redis": "redis://{tls}"}, "TLS"),
        ({"redis": "redis://{plain}?colour=red"}, "colour"),
        (REDIS_WAYS["tls"] | {"redis_ca": "other_ca"}, "certificate is not trusted"),
        (REDIS_WAYS["tls"] | {"redis": "rediss://{other_redis_name}"}, "Hostname mismatch"),
        (REDIS_WAYS["tls"] | {"redis_cert": None, "redis_key": None}, "client certificate"),
        (REDIS_WAYS["cluster"] | {"redis": "rediss://{cluster}/3"}, "cluster mode"),
    ],
)
async def test_redis_mistakes_are_named(flags_of, row, told):
    settings = Settings.load(**flags_of(row))
    said = await refusal(open_redis(settings))
    assert told in said
    assert settings.redis_address in said


async def test_a_server_that_never_answers_is_given_up_on(flags_of, monkeypatch):
    monkeypatch.setattr(connections, "CONNECT_TIMEOUT_S", 0.2)
    settings = Settings.load(**flags_of({"kafka": "silent", "redis": "redis://{silent}"}))
    assert "no answer" in await refusal(open_admin(settings))
    assert "no answer" in await refusal(open_redis(settings))


@pytest.mark.parametrize(("kafka", "redis"), list(zip(KAFKA_WAYS, REDIS_WAYS, strict=True)))
def test_forecasts_flow_through_secured_servers(flags_of, kafka, redis, name, tmp_path):
    flags = flags_of(KAFKA_WAYS[kafka] | REDIS_WAYS[redis])
    flags |= {"name": name, "token": "token-pa55word", "port": str(free_port())}
    env = {variable_of(flag): value for flag, value in flags.items()}
    start = time.time() - 1800
    rows = [f"{post},{start},{start + 50 * n}" for post in "abcdefgh" for n in range(1, 30)]
    (tmp_path / "in.csv").write_text("\n".join(["post_id,posted_at,time", *rows]))

    def run(*arguments):
        result = CliRunner().invoke(main, arguments, env=env)
        assert result.exit_code == 0, result.output
        return result.stdout

    def page(path):
        headers = {"Authorization": f"Bearer {flags['token']}"}
        with urlopen(Request(f"http://127.0.0.1:{flags['port']}{path}", headers=headers)) as reply:
            return reply.read().decode()

    command = [sys.executable, "-m", "stream_hawkes", "worker", "--log-format=json"]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log) as worker,
    ):
        try:
            run("publish", str(tmp_path / "in.csv"))
            forecast_posts = set()
            while forecast_posts != set("abcdefgh"):
                assert worker.poll() is None, (tmp_path / "log").read_text()
                lines = run("subscribe", "forecasts", "--from-start", "--idle-exit=0.5s")
                forecast_posts = {json.loads(line)["post_id"] for line in lines.splitlines()}
            shown = run("status") + page("/readyz") + page("/metrics") + page("/api/status")
        finally:
            worker.terminate()
    logged = (tmp_path / "log").read_text()
    assert worker.returncode == 0, logged
    assert "stream_hawkes_events_total{" in shown
    assert "pa55" not in shown + logged
    assert "***" not in logged
    assert {json.loads(line)["level"] for line in logged.splitlines()} <= {"info", "warning"}


def test_a_password_is_encrypted_unless_told_otherwise():
    assert kafka_options(Settings.load(**LOGIN))["security_protocol"] == "SASL_SSL"


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"kafka_username": USER}, "STREAM_HAWKES_KAFKA_PASSWORD"),
        ({"kafka_security": "plaintext", **LOGIN}, "would ignore the username"),
        ({"kafka_security": "plaintext", "kafka_ca": "ca.pem"}, "would ignore the certificate"),
        ({"kafka_ca": "missing.pem"}, "--kafka-ca missing.pem"),
        ({"kafka_cert": __file__}, "Cannot load --kafka-cert"),
        ({"kafka_key": "client.key"}, "needs --kafka-cert"),
        ({"kafka": f"ada:{WRONG_PASSWORD}@broker:9092"}, "HOST:PORT"),
        ({"kafka": "broker:99999"}, "HOST:PORT"),
        ({"redis": "redis://:pa55/word@host"}, "Percent-encode"),
        ({"redis": "redis://pa55:55#word@host"}, "Percent-encode"),
        ({"redis": "host:6379"}, "redis://"),
        ({"name": "a{b}:c"}, "letters, digits"),
        ({"events_topic": "two words"}, "letters, digits"),
    ],
)
def test_unusable_settings_are_refused_before_connecting(flags, told):
    with pytest.raises(InputError, match=told) as caught:
        kafka_options(Settings.load(**flags))
    assert "pa55" not in str(caught.value)
