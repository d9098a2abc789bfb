"""The alert feed: one entry for each episode, with post text as it stands in the store now."""

import asyncio
from collections.abc import Sequence
from itertools import chain

from stream_hawkes.engine.board import (
    ALERT_FORECASTS,
    ALERT_LOGS,
    ALERTS,
    ALERTS_KEPT,
    AlertLog,
    alert_key,
)
from stream_hawkes.engine.routing import partition_of
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.web.reader import Json, Reader, described

KINDS = ("spike", "breakout")


class Feed:
    """The alert logs as they stood at the start of one request."""

    def __init__(self, reader: Reader, logs: dict[str, list[AlertLog]]) -> None:
        self._reader, self._logs = reader, logs
        # By kind: post or series id -> its episode under way.
        self.under_way = {
            kind: dict(chain.from_iterable(log.under_way.items() for log in logs[kind]))
            for kind in KINDS
        }

    @classmethod
    async def read(cls, reader: Reader) -> "Feed":
        logs = await asyncio.gather(*(reader.each(ALERT_LOGS, AlertLog, kind) for kind in KINDS))
        filled = ([log or AlertLog() for log in of_kind] for of_kind in logs)
        return cls(reader, dict(zip(KINDS, filled, strict=True)))

    def severity(self, kind: str, subject: str) -> str | None:
        episode = self.under_way[kind].get(subject)
        return episode.severity if episode else None

    async def latest(self, kinds: Sequence[str], limit: int) -> list[Json]:
        """Up to `limit` episodes under way and as many that have ended, the latest first."""
        reads = (
            self._steps(number, kind) for number in range(self._reader.partitions) for kind in kinds
        )
        episodes = _last_steps(list(chain.from_iterable(await asyncio.gather(*reads))))
        under_way = [alert for alert in episodes if self._is_under_way(alert)]
        ended = [alert for alert in episodes if not self._is_under_way(alert)]
        return await self._entries(under_way[:limit] + ended[:limit])

    async def about(self, kind: str, subject: str) -> tuple[list[Json], list[Forecast]]:
        """One post's or series' episodes, and the forecasts that their alerts carried."""
        partition = partition_of(subject, self._reader.partitions)
        steps = [step for step in await self._steps(partition, kind) if _subject(step) == subject]
        return await asyncio.gather(
            self._entries(_last_steps(steps)),
            self._reader.at(partition, ALERT_FORECASTS, Forecast, [step.id for step in steps]),
        )

    async def most_urgent(self, limit: int) -> list[Json]:
        """Episodes under way. The kinds take turns, so that neither crowds out the other."""
        tried, turns = 2 * limit, []  # some may be about posts that have since been deleted
        for kind in KINDS:
            ranked = sorted(
                (
                    (episode.urgency, number, episode.alert)
                    for number, log in enumerate(self._logs[kind])
                    for episode in log.under_way.values()
                ),
                reverse=True,
            )
            turns += [(turn, kind, *place[1:]) for turn, place in enumerate(ranked[:tried])]
        reads = (
            self._reader.at(number, ALERTS, Alert, [alert_key(kind, alert)])
            for _, kind, number, alert in sorted(turns, key=lambda each: each[0])[:tried]
        )
        entries = await self._entries(list(chain.from_iterable(await asyncio.gather(*reads))))
        return [entry for entry in entries if entry["under_way"]][:limit]

    async def _steps(self, partition: int, kind: str) -> list[Alert]:
        """In the order that they were raised."""
        log = self._logs[kind][partition]
        numbers = {*range(max(log.total - ALERTS_KEPT, 0), log.total)}
        numbers.update(episode.alert for episode in log.under_way.values())
        keys = [alert_key(kind, number) for number in sorted(numbers)]
        return await self._reader.at(partition, ALERTS, Alert, keys)

    def _is_under_way(self, alert: Alert) -> bool:
        episode = self.under_way[alert.kind].get(_subject(alert))
        return episode is not None and episode.id == alert.episode

    async def _entries(self, alerts: list[Alert]) -> list[Json]:
        post_ids = [alert.post_id for alert in alerts if alert.post_id]
        post_ids += [driver.post_id for alert in alerts for driver in alert.drivers]
        live, said = await asyncio.gather(
            self._reader.live_posts(post_ids), self._reader.descriptions(post_ids)
        )

        def post(post_id: str) -> Json:
            return {"post_id": post_id, "live": post_id in live, **described(said[post_id])}

        return [
            {
                "id": alert.id,
                "episode": alert.episode,
                "kind": alert.kind,
                "status": alert.status,
                "under_way": self._is_under_way(alert)
                and (not alert.post_id or alert.post_id in live),
                "severity": alert.severity,
                "started_at": alert.time,
                "time": alert.step_time,
                "why": alert.why,
                "observed": alert.observed,
                "expected": alert.expected,
                **(post(alert.post_id) if alert.post_id else {"series_id": alert.series_id}),
                "drivers": [{**post(each.post_id), "count": each.count} for each in alert.drivers],
            }
            for alert in alerts
        ]


def _subject(alert: Alert) -> str:
    return alert.post_id or alert.series_id or ""


def _last_steps(steps: list[Alert]) -> list[Alert]:
    last = {alert.episode: alert for alert in steps}
    return sorted(last.values(), key=lambda alert: (alert.step_time, alert.id), reverse=True)
