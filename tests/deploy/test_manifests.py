"""The deployment files agree with the product. deploy/check runs the tools' own checks."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from stream_hawkes.settings import Settings, variable_of
from stream_hawkes.web.metrics import Metrics

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_sum", "_count"]}


def metrics_named_in(path):
    return set(re.findall(r"\bstream_hawkes_\w+", (ROOT / path).read_text()))


def own_metrics():
    families = Metrics().registry.collect()
    return [family for family in families if family.name.startswith("stream_hawkes_")]


@pytest.mark.parametrize(
    "path", ["deploy/prometheus/alerts.yml", "deploy/grafana/dashboard.json", "docs/deployment.md"]
)
def test_only_metrics_that_exist_are_named(path):
    exposed = {family.name + end for family in own_metrics() for end in SUFFIXES[family.type]}
    assert set() < metrics_named_in(path) <= exposed


def test_every_metric_is_documented():
    names = {family.name + SUFFIXES[family.type][0] for family in own_metrics()}
    assert names <= metrics_named_in("docs/deployment.md")


def test_only_settings_that_exist_are_set():
    paths = [ROOT / "docker-compose.yml", ROOT / "deploy/Dockerfile", ROOT / "docs/deployment.md"]
    text = "".join(path.read_text() for path in [*paths, *ROOT.glob("deploy/kubernetes/*")])
    named = set(re.findall(r"STREAM_HAWKES_\w+", text)) - {"STREAM_HAWKES_STACK"}
    assert set() < named <= {variable_of(field.name) for field in fields(Settings)}


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_probes_ask_for_routes_that_exist():
    workers = yaml.safe_load((ROOT / "deploy/kubernetes/workers.yaml").read_text())
    [container] = workers["spec"]["template"]["spec"]["containers"]
    probed = {value["httpGet"]["path"] for key, value in container.items() if key.endswith("Probe")}
    assert probed == {route.path for route in Metrics().routes()} - {"/metrics"}
