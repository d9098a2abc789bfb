import os
from uuid import uuid4

import pytest

from tests.servers import Stack


@pytest.fixture(scope="session")
def _named_servers():
    """Servers named in the environment serve the tests, but are not every test's settings."""
    named = {
        name: os.environ.pop(name) for name in list(os.environ) if name.startswith("STREAM_HAWKES_")
    }
    yield named
    os.environ.update(named)


@pytest.fixture(autouse=True)
def _clean_environment(_named_servers):
    pass


def _server(server, named, tmp_path_factory):
    if address := named.get(f"STREAM_HAWKES_{server.upper()}"):
        yield address
        return
    with Stack(tmp_path_factory.mktemp(server), server) as stack:
        yield getattr(stack, server)


@pytest.fixture(scope="session")
def redis_url(_named_servers, tmp_path_factory):
    yield from _server("redis", _named_servers, tmp_path_factory)


@pytest.fixture(scope="session")
def kafka_address(_named_servers, tmp_path_factory):
    yield from _server("kafka", _named_servers, tmp_path_factory)


@pytest.fixture
def name():
    """A deployment's name that no other test uses."""
    return f"test-{uuid4().hex[:12]}"
