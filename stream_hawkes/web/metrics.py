"""A worker's Prometheus metrics, readiness and liveness."""

import time
from collections import Counter as Tally
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from stream_hawkes.engine.outputs import Outputs, Score
from stream_hawkes.engine.post_forecasts import PostForecasts
from stream_hawkes.settings.stream import MAIN_REFIT_S

STALLED_AFTER_S = 60.0
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_COMPARED = ("published", "sehp", "no_growth")


class Metrics:
    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self.ready = False
        self.registry = CollectorRegistry()
        self._now = now
        self._healthy_at: float | None = None
        ProcessCollector(registry=self.registry)

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"stream_hawkes_{name}", help, labels, registry=self.registry)

        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"stream_hawkes_{name}", help, labels, registry=self.registry)

        def timer(name: str, help: str) -> Histogram:
            return Histogram(
                f"stream_hawkes_{name}", help, buckets=_SECONDS, registry=self.registry
            )

        self._events = counter("events", "Events processed.", "partition")
        self._outputs = counter("outputs", "Forecasts, evaluations and alerts made.", "role")
        self._rejected = counter("rejected", "Messages that could not be used.", "reason")
        self._skipped = counter("skipped", "Messages left out, such as repeats.", "reason")
        self._refits = counter("refits", "Refits of posts.")
        self._refit_seconds = timer("refit_batch_seconds", "Engine time of batches with refits.")
        self._batch_seconds = timer("batch_seconds", "Engine time of every batch.")
        self._scored = counter("scored_ages", "Ages of 6 h forecasts that have been scored.")
        self._covered = counter("covered_ages", "Scored ages inside the 80% interval.")
        self._within_20 = counter("within_20_ages", "Scored ages within 20%.", "model")
        self._error = counter("relative_error", "Sum of the scored ages' errors.", "model")
        self._lag_messages = gauge("lag_messages", "Input not yet processed.", "partition")
        self._lag_seconds = gauge("lag_seconds", "How far behind its input.", "partition")
        self._live_posts = gauge("live_posts", "Posts that are being followed.", "partition")
        gauge("ready", "1 when /readyz passes.").set_function(lambda: self.ready)
        gauge(
            "stalled_seconds", "Time with lag and no progress, or with no poll of Kafka."
        ).set_function(self.stalled_s)

        # A series that first appears above zero shows no increase.
        for role in ("forecasts", "evaluations", "alerts"):
            self._outputs.labels(role)

    def batch(self, partition: int, events: int, outputs: Outputs, engine_seconds: float) -> None:
        self._events.labels(partition).inc(events)
        self._batch_seconds.observe(engine_seconds)
        for role in ("forecasts", "evaluations", "alerts"):
            self._outputs.labels(role).inc(len(getattr(outputs, role)))
        for reason, count in Tally(rejected.reason for rejected in outputs.rejected).items():
            self._rejected.labels(reason).inc(count)
        for reason, count in outputs.skipped.items():
            self._skipped.labels(reason).inc(count)
        batches = (part for part in outputs.forecasts.parts if isinstance(part, PostForecasts))
        if refits := sum(map(len, batches)):
            self._refits.inc(refits)
            self._refit_seconds.observe(engine_seconds)
        for age_s, score in outputs.scores:
            if age_s == MAIN_REFIT_S:
                self._score(score)

    def _score(self, score: Score) -> None:
        self._scored.inc(score.hours)
        self._covered.inc(score.covered)
        for model in _COMPARED:
            self._within_20.labels(model).inc(round(getattr(score, f"{model}_hits")))
            self._error.labels(model).inc(getattr(score, f"{model}_error"))

    def position(self, partition: int, lag_messages: int, lag_s: float, live_posts: int) -> None:
        self._lag_messages.labels(partition).set(lag_messages)
        self._lag_seconds.labels(partition).set(lag_s)
        self._live_posts.labels(partition).set(live_posts)

    def released(self, partition: int) -> None:
        """Its next owner reports it from here on."""
        for gauge in (self._lag_messages, self._lag_seconds, self._live_posts):
            with suppress(KeyError):
                gauge.remove(partition)

    def polled(self, lagging: bool, progressed: bool) -> None:
        """Call on every turn of the worker's loop, also when it had nothing to do."""
        if progressed or not lagging or self._healthy_at is None:
            self._healthy_at = self._now()

    def stalled_s(self) -> float:
        """Zero until the first poll: a slow start is a matter for readiness."""
        return 0.0 if self._healthy_at is None else self._now() - self._healthy_at

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/metrics", self._exposition),
            web.get("/healthz", self._liveness),
            web.get("/readyz", self._readiness),
        ]

    async def _exposition(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(self.registry), headers=headers)

    async def _liveness(self, _: web.Request) -> web.Response:
        if (stalled_s := self.stalled_s()) > STALLED_AFTER_S:
            return web.Response(status=503, text=f"no progress for {stalled_s:.0f} s\n")
        return web.Response(text="ok\n")

    async def _readiness(self, _: web.Request) -> web.Response:
        if not self.ready:
            return web.Response(status=503, text="not ready\n")
        return web.Response(text="ok\n")
