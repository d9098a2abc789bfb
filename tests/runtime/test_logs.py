import json
import subprocess
import sys

import pytest

PROGRAM = """
import logging, sys
from stream_hawkes.runtime.logs import configure_logging
from stream_hawkes.settings import Settings

settings = Settings.load(
    log_format=sys.argv[1],
    redis="redis://:one%2Fpa55@cache:6379",
    kafka_password='two"pa55',
    token="three pa55",
)
configure_logging(settings)
log = logging.getLogger("stream_hawkes.worker")
log.info("Claimed", extra={"partition": 3, "url": settings.redis})
log.info("%s, %r", settings.redis, settings)
try:
    raise ValueError(f"one/pa55 {settings.kafka_password} ?token=three%20pa55")
except ValueError:
    logging.getLogger("library").exception("Failed")
logging.getLogger("library").info("Chatter")
logging.getLogger("aiokafka").error("GroupCoordinatorNotAvailableError")
for _ in range(100):
    logging.getLogger("aiokafka").error("Broker away")
raise RuntimeError(settings.kafka_password)
"""


def logged(log_format):
    command = [sys.executable, "-c", PROGRAM, log_format]
    return subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_secrets_are_masked_and_libraries_are_quiet(log_format):
    text = logged(log_format)
    assert "pa55" not in text
    assert "redis://:***@cache:6379" in text
    assert "Chatter" not in text
    assert "GroupCoordinator" not in text
    assert text.count("Broker away") == 1


def test_json_lines_carry_extra_fields_and_tracebacks():
    claimed, _, failed, _, crashed = map(json.loads, logged("json").splitlines())
    assert (claimed["level"], claimed["message"], claimed["partition"]) == ("info", "Claimed", 3)
    assert "ValueError" in failed["exception"]
    assert crashed["exception"].endswith("RuntimeError: ***")
