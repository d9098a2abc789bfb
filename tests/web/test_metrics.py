from collections import Counter

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.messages.base import reject
from stream_hawkes.web.metrics import STALLED_AFTER_S, Metrics
from tests.engine.forecasting import Driven, fading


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
    metrics, driven = Metrics(), Driven()
    driven.live("whole", fading(300))
    driven.live("partial", fading(500), partial=True)
    metrics.batch(0, 0, driven.out, 0.0)
    assert value(metrics, "refits_total") == 16
    assert value(metrics, "outputs_total", role="evaluations") == 20
    scored = [e for e in driven.out.evaluations if (e.post_id, e.age_h) == ("whole", 6)]

    def summed(mean):
        return pytest.approx(sum(mean(each) * len(each.ages_h) for each in scored))

    assert value(metrics, "scored_ages_total") == 42
    assert value(metrics, "covered_ages_total") == summed(lambda each: each.coverage)
    hits = sum(sum(each.published.within_20) for each in scored)
    assert value(metrics, "within_20_ages_total", model="published") == hits
    for model in ("published", "sehp", "no_growth"):
        error = summed(lambda each, model=model: getattr(each, model).mape)
        assert value(metrics, "relative_error_total", model=model) == error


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
