from collections import Counter

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.messages.base import reject
from stream_hawkes.messages.posts import Errors, Evaluation, MeanErrors
from stream_hawkes.web.metrics import STALLED_AFTER_S, Metrics

EVALUATION = Evaluation(
    id="e",
    forecast_id="f",
    post_id="p",
    model="adaptive",
    as_of=0.0,
    age_h=6.0,
    observed=50,
    partial_history=False,
    final=False,
    ages_h=[7, 8],
    actual=[100, 100],
    published=Errors(0.2, 0.5, [0.1, 0.3], [True, False]),
    sehp=MeanErrors(0.4, 0.0),
    no_growth=MeanErrors(0.5, 0.0),
    coverage=0.5,
)


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"stream_hawkes_{name}", labels)


def test_batches_add_up():
    metrics = Metrics()
    outputs = Outputs(
        rejected=[reject("not JSON", "", "topic", offset) for offset in range(3)],
        skipped=Counter(repeat=2),
    )
    metrics.batch(1, 10, outputs, 0.25)
    metrics.batch(1, 5, outputs, 0.5)
    assert value(metrics, "events_total", partition="1") == 15
    assert value(metrics, "rejected_total", reason="not JSON") == 6
    assert value(metrics, "skipped_total", reason="repeat") == 4
    assert value(metrics, "batch_seconds_sum") == 0.75
    assert value(metrics, "refit_batch_seconds_count") == 0


def test_accuracy_counts_only_6_h_forecasts_of_complete_posts():
    metrics = Metrics()
    others = [
        msgspec.structs.replace(EVALUATION, age_h=1.0),
        msgspec.structs.replace(EVALUATION, partial_history=True),
    ]
    metrics.batch(0, 0, Outputs(evaluations=[EVALUATION, *others]), 0.0)
    assert value(metrics, "outputs_total", role="evaluations") == 3
    assert value(metrics, "scored_ages_total") == 2
    assert value(metrics, "covered_ages_total") == 1
    assert value(metrics, "within_20_ages_total", model="published") == 1
    assert value(metrics, "relative_error_total", model="published") == pytest.approx(0.4)
    assert value(metrics, "relative_error_total", model="no_growth") == pytest.approx(1.0)


def test_a_released_partition_is_no_longer_reported():
    metrics = Metrics()
    for partition in (0, 1):
        metrics.position(partition, lag_messages=7, lag_s=1.5, live_posts=3)
    metrics.released(0)
    metrics.released(5)
    assert value(metrics, "lag_messages", partition="0") is None
    assert value(metrics, "lag_messages", partition="1") == 7


async def test_liveness_fails_only_with_lag_and_no_progress_or_with_no_poll():
    clock = [0.0]
    metrics = Metrics(now=lambda: clock[0])
    app = web.Application()
    app.add_routes(metrics.routes())

    async with TestClient(TestServer(app)) as client:

        async def alive_after_a_while(**poll):
            clock[0] += STALLED_AFTER_S + 1
            if poll:
                metrics.polled(**poll)
            return (await client.get("/healthz")).ok

        assert await alive_after_a_while()  # still starting
        assert await alive_after_a_while(lagging=False, progressed=False)
        assert await alive_after_a_while(lagging=True, progressed=True)
        assert not await alive_after_a_while(lagging=True, progressed=False)
        assert await alive_after_a_while(lagging=True, progressed=True)
        assert not await alive_after_a_while()

        assert (await client.get("/readyz")).status == 503
        metrics.ready = True
        assert (await client.get("/readyz")).status == 200
        assert "stream_hawkes_ready 1.0" in await (await client.get("/metrics")).text()
