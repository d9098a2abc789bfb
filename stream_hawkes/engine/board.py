"""What the dashboard needs of a partition's outputs, in a few bounded tables.

It holds no post's text, author, link or tags, so a deleted post leaves nothing readable behind.
No output depends on these tables.
"""

import math
from collections.abc import Sequence
from itertools import compress
from operator import add
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from stream_hawkes.engine.outputs import Outputs, Score
from stream_hawkes.engine.post_forecasts import PostForecasts
from stream_hawkes.engine.series_forecaster import SeriesForecast
from stream_hawkes.engine.state import Changes, State, Table
from stream_hawkes.messages.alerts import SEVERITIES, Alert, Severity
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.messages.volumes import VolumeEvaluation
from stream_hawkes.models.history import LIFETIME_H

RISING_POSTS, RISING_SERIES, RANKINGS = "board_posts", "board_series", "board_rankings"
ALERTS, ALERT_LOGS, SCORES = "board_alerts", "board_alert_logs", "board_scores"
ALERT_FORECASTS, SERIES_SCORE = "board_alert_forecasts", "board_series_score"

LEADERS = 200
ALERTS_KEPT = 256
_RERANK_EVERY_S = 60.0
# Scores halve on reaching this many forecast hours or bins, so that they follow the recent stream.
_SCORE_MEMORY = 400_000

# (expected growth, id), largest first.
Ranking = list[tuple[float, str]]


class RisingPost(msgspec.Struct, array_like=True, gc=False):
    """A post's latest forecast, as a curve that starts at what was observed."""

    posted_at: float
    age_h: float
    packed_count: bytes  # float64: at `age_h`, and at each whole hour after it

    @classmethod
    def of(cls, forecast: Forecast) -> Self:
        count = np.array([forecast.observed, *forecast.count], float)
        return cls(forecast.posted_at, forecast.age_h, count.tobytes())

    @property
    def ages_h(self) -> list[float]:
        return [self.age_h, *range(int(self.age_h) + 1, LIFETIME_H + 1)]

    @property
    def count(self) -> Sequence[float]:
        return memoryview(self.packed_count).cast("d")

    def growth(self, clock: float) -> float | None:
        """Forwards that the curve still expects. None once the post has finished."""
        age_h = max((clock - self.posted_at) / 3600, self.age_h)
        if age_h >= LIFETIME_H:
            return None
        count, hour = self.count, int(age_h)
        before, start_h = hour - int(self.age_h), max(hour, self.age_h)
        share = (age_h - start_h) / (hour + 1 - start_h)
        return count[-1] - count[before] - share * (count[before + 1] - count[before])


class RisingSeries(msgspec.Struct, array_like=True, gc=False):
    """Counts per hour that a series' latest forecast expects above its usual level."""

    excess: float
    until: float

    @classmethod
    def of(cls, forecast: SeriesForecast) -> Self:
        summary, count = forecast.summary, forecast.lists["count"]
        ahead = count[: window_bins(summary.bin_s)].tolist()
        excess = (sum(ahead) / len(ahead) - summary.usual) * 3600 / summary.bin_s
        return cls(excess, summary.as_of + len(count) * summary.bin_s)

    def growth(self, clock: float) -> float:
        return self.excess if clock <= self.until else min(self.excess, 0.0)


class Episode(msgspec.Struct, array_like=True, gc=False):
    """An episode under way, as of its latest step: alert number `alert`."""

    id: str
    alert: int
    started_at: float
    severity: Severity
    urgency: float


class AlertLog(msgspec.Struct, gc=False):
    """Of one kind. The last ALERTS_KEPT alerts have rows, as has each episode's under way."""

    total: int = 0
    under_way: dict[str, Episode] = {}  # by post or series id, the longest unchanged first


class SeriesScore(msgspec.Struct, array_like=True, gc=False):
    """Sums over the scored bins of series forecasts."""

    bins: float = 0.0
    finished: int = 0
    covered: float = 0.0
    actual: float = 0.0
    published_error: float = 0.0
    repeat_error: float = 0.0


def alert_key(kind: str, number: int) -> str:
    return f"{kind} {number}"


def window_bins(bin_s: float) -> int:
    """How many bins "next" means for a series: an hour's, or one if they are wider."""
    return max(1, round(3600 / bin_s))


class Board:
    def __init__(self, state: State) -> None:
        # First, so that ranking is done before the tables hand over their changes.
        state.collect_from(self._rank)
        rankings = state.table(RANKINGS, Ranking)
        self._posts = _Leaders(RISING_POSTS, state.table(RISING_POSTS, RisingPost), rankings)
        self._series = _Leaders(RISING_SERIES, state.table(RISING_SERIES, RisingSeries), rankings)
        self._alerts = _Alerts(state)
        self._scores = state.table(SCORES, Score)
        self._series_score = state.table(SERIES_SCORE, SeriesScore)
        self._fresh_posts: dict[str, RisingPost] = {}
        self._fresh_series: dict[str, SeriesForecast] = {}
        self._clock = self._series_clock = self._floor = -math.inf

    def observe(self, out: Outputs, clock: float) -> None:
        """Take note of one step's outputs. Ranking waits for the commit."""
        self._clock = clock
        for part in out.forecasts.parts:
            if isinstance(part, PostForecasts):
                self._note_posts(part)
            elif isinstance(part, SeriesForecast):
                self._fresh_series[part.summary.series_id] = part
        for age_s, score in out.scores:
            self._score(str(age_s), score)
        for scored in out.evaluations.parts:
            for evaluation in scored if isinstance(scored, list) else ():
                self._score_series(evaluation)
        for alert in out.alerts:
            self._alerts.add(alert)
            if alert.forecast and alert.forecast.count:
                post_id, curve = alert.forecast.post_id, RisingPost.of(alert.forecast)
                latest = self._fresh_posts.setdefault(post_id, curve)
                if latest.age_h < curve.age_h:
                    self._fresh_posts[post_id] = curve

    def _note_posts(self, forecasts: PostForecasts) -> None:
        leaders, fresh, post_ids = self._posts.growth, self._fresh_posts, forecasts.subjects
        promising = (forecasts.growth() > self._floor).tolist()
        # A later forecast replaces an earlier one, however little it promises.
        noted = {*leaders, *fresh, *compress(post_ids, promising)}
        rows = [row for row, post_id in enumerate(post_ids) if post_id in noted]
        curves = map(RisingPost, *forecasts.curves_at(rows))
        fresh.update(zip([post_ids[row] for row in rows], curves, strict=True))

    def _score(self, key: str, more: Score) -> None:
        sums = map(add, astuple(self._scores.rows.get(key) or Score()), astuple(more))
        if (score := self._scores.put(key, Score(*sums))).hours >= _SCORE_MEMORY:
            _halve(score)

    def _score_series(self, evaluation: VolumeEvaluation) -> None:
        score = self._series_score.put("", self._series_score.rows.get("") or SeriesScore())
        bins = evaluation.scored_bins
        score.bins += bins
        score.finished += 1
        score.covered += bins * evaluation.coverage
        score.actual += evaluation.actual
        score.published_error += bins * evaluation.published.mean_absolute_error
        score.repeat_error += bins * evaluation.repeat.mean_absolute_error
        if score.bins >= _SCORE_MEMORY:
            _halve(score)

    def _rank(self) -> Changes:
        self._posts.admit(self._fresh_posts, self._clock)
        # Leaders fade until the next commit, so those that nearly qualify now are kept for it.
        self._floor = self._posts.floor_at(self._clock) * 0.8
        series = {key: RisingSeries.of(each) for key, each in self._fresh_series.items()}
        made_at = (each.summary.as_of for each in self._fresh_series.values())
        self._series_clock = max([self._series_clock, *made_at])
        self._series.admit(series, self._series_clock)
        self._fresh_posts.clear()
        self._fresh_series.clear()
        self._alerts.close_before("breakout", self._clock - LIFETIME_H * 3600)
        return {}


def _halve(score: Score | SeriesScore) -> None:
    for name in set(score.__struct_fields__) - {"finished"}:
        setattr(score, name, getattr(score, name) / 2)


class _Leaders:
    """The rows with the most expected growth, and their ranking as one small row."""

    def __init__(self, name: str, table: Table[Any], rankings: Table[Ranking]) -> None:
        self._name, self._table, self._rankings = name, table, rankings
        self.growth = {key: growth for growth, key in rankings.rows.get(name, [])}
        self._aged_at = -math.inf
        self._unranked = False

    def floor_at(self, clock: float) -> float:
        """The growth that a newcomer must beat."""
        if clock > self._aged_at + _RERANK_EVERY_S:
            self._aged_at, self._unranked = clock, True
            aged = ((key, row.growth(clock)) for key, row in self._table.rows.items())
            self.growth = {key: growth for key, growth in aged if growth is not None}
        return min(self.growth.values()) if len(self.growth) >= LEADERS else -math.inf

    def admit(self, fresh: dict[str, Any], clock: float) -> None:
        floor = self.floor_at(clock)
        for key, row in fresh.items():
            growth = row.growth(clock)
            if growth is not None and (growth > floor or key in self.growth):
                self.growth[key], self._unranked = growth, True
        if not self._unranked:
            return
        ranking = sorted(zip(self.growth.values(), self.growth, strict=True), reverse=True)
        del ranking[LEADERS:]
        self.growth, self._unranked = {key: growth for growth, key in ranking}, False
        for key in self._table.rows.keys() - self.growth.keys():
            self._table.pop(key)
        for key in fresh.keys() & self.growth.keys():
            self._table.put(key, fresh[key])
        if ranking != self._rankings.rows.get(self._name, []):
            self._rankings.put(self._name, ranking)


class _Alerts:
    def __init__(self, state: State) -> None:
        self._rows = state.table(ALERTS, Alert)
        self._logs = state.table(ALERT_LOGS, AlertLog)
        # By alert id. One made between refits is kept nowhere else, and the feed needs none.
        self._forecasts = state.table(ALERT_FORECASTS, Forecast)

    def add(self, alert: Alert) -> None:
        kind, subject = alert.kind, alert.post_id or alert.series_id or ""
        log = self._logs.put(kind, self._logs.rows.get(kind) or AlertLog())
        earlier = log.under_way.get(subject)
        started_at = earlier.started_at if earlier and earlier.id == alert.episode else alert.time
        bare = replace(
            alert, time=started_at, author=None, text=None, url=None, tags=[], forecast=None
        )
        self._rows.put(alert_key(kind, log.total), bare)
        if alert.forecast and alert.forecast.count:
            self._forecasts.put(alert.id, alert.forecast)
        if earlier:
            self._close(kind, subject)
        if alert.status != "ended":
            log.under_way[subject] = Episode(
                alert.episode, log.total, started_at, alert.severity, _urgency(alert)
            )
        if len(log.under_way) > ALERTS_KEPT:
            self._close(kind, next(iter(log.under_way)))
        if oldest := self._rows.rows.get(key := alert_key(kind, log.total - ALERTS_KEPT)):
            episode = log.under_way.get(oldest.post_id or oldest.series_id or "")
            if not (episode and episode.alert == log.total - ALERTS_KEPT):
                self._forget(key)
        log.total += 1

    def close_before(self, kind: str, time: float) -> None:
        """For episodes that get no end of their own, such as a deleted post's."""
        log = self._logs.rows.get(kind)
        while log and log.under_way:
            subject, episode = next(iter(log.under_way.items()))
            if episode.started_at >= time:
                break
            self._close(kind, subject)

    def _close(self, kind: str, subject: str) -> None:
        log = self._logs.put(kind, self._logs.rows[kind])
        number = log.under_way.pop(subject).alert
        if number < log.total - ALERTS_KEPT:
            self._forget(alert_key(kind, number))

    def _forget(self, key: str) -> None:
        if alert := self._rows.pop(key):
            self._forecasts.pop(alert.id)


def _urgency(alert: Alert) -> float:
    """A step of severity counts as being three hours newer, and twice the excess as one hour."""
    sizes = alert.forecast.count if alert.forecast else []
    excess = max(1.0, max([alert.observed, *sizes[-1:]]) - alert.expected)
    hours = 3 * SEVERITIES.index(alert.severity) + math.log2(excess)
    return (alert.step_time or alert.time) + 3600 * hours
