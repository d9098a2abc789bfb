"""What `demo` and `watch` share: a running summary in the terminal, and a clean end."""

import asyncio
import io
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import click

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.batch import as_json_lines
from stream_hawkes.runtime.embedded import Embedded
from stream_hawkes.web.accuracy import accuracy
from stream_hawkes.web.alerts import Feed
from stream_hawkes.web.posts import rising_posts
from stream_hawkes.web.reader import Json, Wanted
from stream_hawkes.web.series import rising_topics
from stream_hawkes.web.status import stream_status

_SUMMARY_EVERY_S = 10.0
_ALERTS_PER_SUMMARY = 8
_LEADERS = Wanted(limit=5)
_COLOURS = {"notice": "yellow", "warning": "bright_red", "critical": "red"}
# Control and direction characters in a post must not reach the terminal.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def run_until_stopped(main: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C and SIGTERM cancel `main`, and are not errors."""

    async def run() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal can write every post
    asyncio.run(run())
    for thread in threading.enumerate():
        if thread.name.startswith("engine"):
            thread.join(1.0)
            if thread.is_alive():
                # Compiling cannot be interrupted, and nothing in memory is worth the wait.
                sys.stdout.flush()
                os._exit(0)


class Narrator:
    """Says what happens. With `as_json` it does so on stderr, and stdout gets the outputs."""

    def __init__(self, embedded: Embedded, as_json: bool = False, live: bool = True) -> None:
        self._embedded, self._as_json, self._live = embedded, as_json, live
        self._forecasts = self._alerts = self._alerts_lately = self._events_told = 0
        self._summarised_at = time.monotonic()
        self._reasons: set[str] = set()

    def say(self, line: str = "") -> None:
        click.echo(line, err=self._as_json)

    def count(self, out: Outputs) -> None:
        self._forecasts += len(out.forecasts)
        self._alerts += sum(alert.status == "started" for alert in out.alerts)

    async def tell(self, out: Outputs) -> None:
        self.count(out)
        for messages in (out.forecasts, out.evaluations, out.alerts):
            if self._as_json and messages:
                click.echo(as_json_lines(messages), nl=False)
        for rejected in out.rejected:
            if rejected.reason not in self._reasons:
                self._reasons.add(rejected.reason)
                place = f"{rejected.source}:{rejected.position}"
                click.echo(
                    _plain(f"Rejected {place}: {rejected.reason}: {rejected.detail}"), err=True
                )
        for alert in out.alerts:
            if self._live and alert.status != "ended":
                self._alerts_lately += 1
                if self._alerts_lately <= _ALERTS_PER_SUMMARY:
                    self._alert(alert)
        due = time.monotonic() - self._summarised_at >= _SUMMARY_EVERY_S
        if due and self._embedded.tally.read > self._events_told:
            await self._summary()

    async def overview(self) -> None:
        """The dashboard's first page, in short."""
        reader = self._embedded.reader
        feed = await Feed.read(reader)
        posts = await rising_posts(reader, feed, _LEADERS)
        self._section("Rising posts: forwards so far, and still expected", [*map(_post, posts)])
        topics = [row for row in await rising_topics(reader, feed, _LEADERS) if row["next"]]
        self._section("Rising topics: usual count, and the forecast next", [*map(_topic, topics)])
        alerts = [
            _alert_line(each["kind"], each["severity"], _title(each), each["why"])
            for each in await feed.most_urgent(3)
        ]
        self._section("Alerts under way", alerts)
        ages = [row for row in (await accuracy(reader))["ages"] if row["age_h"] in (1, 6)]
        self._section("Mean error of the forecasts so far", [*map(_errors, ages)])
        self.say()
        await self._summary()

    def _section(self, title: str, lines: list[str]) -> None:
        if lines:
            self.say("\n  ".join(["\n" + click.style(title, bold=True), *lines]))

    def _alert(self, alert: Alert) -> None:
        title = alert.series_id or alert.text or f"Post {alert.post_id}"
        self.say(_alert_line(alert.kind, alert.severity, title, alert.why))

    async def _summary(self) -> None:
        status = await stream_status(self._embedded.reader, time.time())
        scored = [
            row for row in (await accuracy(self._embedded.reader))["ages"] if row["age_h"] == 6
        ]
        if (untold := self._alerts_lately - _ALERTS_PER_SUMMARY) > 0:
            self.say(f"Alerts not shown here, but on the dashboard: {untold:,}")
        clock = status["clock"]
        self.say(
            (time.strftime("%d %b %H:%M  ", time.localtime(clock)) if clock else "")
            + f"{status['events']:,} events, {status['live_posts']:,} live posts, "
            f"{self._forecasts:,} forecasts, {self._alerts:,} alerts"
            + "".join(f", {row['published_mape']:.1%} error at 6 h" for row in scored)
        )
        self._summarised_at, self._alerts_lately = time.monotonic(), 0
        self._events_told = self._embedded.tally.read


def _plain(text: str, width: int = 300) -> str:
    text = _UNPRINTABLE.sub(" ", text).strip()
    return text if len(text) <= width else text[: width - 3] + "..."


def _title(row: Json) -> str:
    return row.get("series_id") or row["text"] or f"Post {row['post_id']}"


def _post(row: Json) -> str:
    growth = row["expected_growth"] or 0
    return f"{row['forwards']:>8,} {growth:>+8,.0f}  {_plain(_title(row), 58)}"


def _topic(row: Json) -> str:
    span = f"in {row['window_s'] / 3600:.3g} h"
    return f"{row['usual']:>8,.0f} {row['next']:>8,.0f}  {_plain(_title(row), 45)}, {span}"


def _errors(row: Json) -> str:
    return (
        f"made at {row['age_h']:g} h: {row['published_mape']:.1%}, against {row['sehp_mape']:.1%} "
        f"for SEHP and {row['no_growth_mape']:.1%} for no growth"
    )


def _alert_line(kind: str, severity: str, title: str, why: str) -> str:
    label = click.style(f"{kind.capitalize()} ({severity})", fg=_COLOURS[severity])
    return f"{label}: {_plain(title, 56)}\n    {_plain(why)}"
