"""A broker with a listener for each kind of security, and Redis behind passwords and TLS."""

import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis
import trustme
from cryptography.hazmat.primitives import serialization

from tests.servers import Stack, free_port

USER = "ada"
KAFKA_PASSWORD = "kafka-pa55word"
REDIS_PASSWORD = "redis/pa55#w@rd"  # with everything that a URL must quote

_LISTENERS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "LOGIN": "SASL_SSL",
    "CLEAR": "SASL_PLAINTEXT",
    "MISADVERTISED": "PLAINTEXT",
}
_MODULES = "org.apache.kafka.common.security"
_PLAIN_LOGIN = f'{_MODULES}.plain.PlainLoginModule required user_{USER}="{KAFKA_PASSWORD}";'
_SCRAM_LOGIN = f"{_MODULES}.scram.ScramLoginModule required;"


class Certificates:
    """PEM files. `ca` signed `server` and `client`; `other_ca` signed nothing."""

    def __init__(self, folder):
        def write(name, blob):
            blob.write_to_path(path := Path(folder, name))
            return path

        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.test")
        self.ca = write("ca.pem", authority.cert_pem)
        self.other_ca = write("other-ca.pem", trustme.CA().cert_pem)
        self.server = write("server.pem", trustme.Blob(_pkcs8(server)))
        self.client = write("client.pem", client.cert_chain_pems[0])
        self.client_key = write("client.key", client.private_key_pem)


def _pkcs8(leaf):
    """The only form of key that Kafka reads from PEM, followed by its certificate."""
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()) + leaf.cert_chain_pems[0].bytes()


@contextmanager
def secured_kafka(folder, certificates, closed_address):
    """Yield addresses by listener. MISADVERTISED sends its clients on to `closed_address`."""
    addresses = {name: f"127.0.0.1:{free_port()}" for name in _LISTENERS}
    advertised = {**addresses, "MISADVERTISED": closed_address}
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **_LISTENERS}
    config = {
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "advertised.listeners": ",".join(map("://".join, advertised.items())),
        "inter.broker.listener.name": "TLS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates.server,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates.ca,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": _PLAIN_LOGIN,
        "listener.name.login.scram-sha-256.sasl.jaas.config": _SCRAM_LOGIN,
        "listener.name.login.scram-sha-512.sasl.jaas.config": _SCRAM_LOGIN,
        "listener.name.clear.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.clear.scram-sha-256.sasl.jaas.config": _SCRAM_LOGIN,
    }
    with Stack(
        folder,
        "kafka",
        *(f"--kafka-listener={name}://{address}" for name, address in addresses.items()),
        *(f"--kafka-config={key}={value}" for key, value in config.items()),
        *(
            f"--kafka-scram=SCRAM-SHA-{bits}=[name={USER},password={KAFKA_PASSWORD}]"
            for bits in (256, 512)
        ),
    ):
        yield addresses


@contextmanager
def secured_redis(folder, certificates, *more_config):
    """Yield the ports without and with TLS. The second wants a client certificate."""
    tls_port = free_port()
    config = [
        f'requirepass "{REDIS_PASSWORD}"',
        f'user {USER} on ">{REDIS_PASSWORD}" ~test-*:* ~[abc] +@all -@dangerous +info',
        f"tls-port {tls_port}",
        f'tls-cert-file "{certificates.server}"',
        f'tls-key-file "{certificates.server}"',
        f'tls-ca-cert-file "{certificates.ca}"',
        *more_config,
    ]
    with Stack(folder, "redis", *(f"--redis-config={line}" for line in config)) as stack:
        yield int(stack.redis.rpartition(":")[2]), tls_port


@contextmanager
def secured_redis_cluster(folder, certificates):
    """Three primaries that speak TLS. Yield each one's ports, as `secured_redis` does."""
    with ExitStack() as running:
        bus_ports = [free_port() for _ in range(3)]
        config = "cluster-enabled yes", "tls-cluster yes", "cluster-announce-ip 127.0.0.1"
        ports = [
            running.enter_context(
                secured_redis(Path(folder, str(bus)), certificates, *config, f"cluster-port {bus}")
            )
            for bus in bus_ports
        ]
        nodes = [
            running.enter_context(redis.Redis("127.0.0.1", port, password=REDIS_PASSWORD))
            for port, _ in ports
        ]
        slots = (0, 5460), (5461, 10922), (10923, 16383)
        for number, node in enumerate(nodes):
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots[number])
            for other in range(number):
                meet = "127.0.0.1", ports[other][1], bus_ports[other]
                node.execute_command("CLUSTER", "MEET", *meet)
        while any(node.cluster("INFO")["cluster_state"] != "ok" for node in nodes):
            time.sleep(0.1)
        yield ports
