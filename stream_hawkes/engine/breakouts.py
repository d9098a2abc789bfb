"""Breakout alerts: a post is likely to pass a size, or is far ahead of its stream or its author.

Each rule gives a ladder of sizes. An episode starts at the first rung, escalates at each higher
one, and ends at the refit that finds the post spent or far below the first rung, or at 48 h.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecasts import chance_of_reaching, median_size
from stream_hawkes.engine.post_norms import Comparison
from stream_hawkes.engine.post_views import REFIT, REVIEW, PostView
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.messages.alerts import SEVERITIES, Alert, Status
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.history import LIFETIME_H

_RUNGS = (1, 4, 16)
_SPENT_GROWTH = 1.05
_FALLEN_BEHIND = 0.5


class _Breakout(msgspec.Struct, array_like=True, gc=False):
    """A row of table "breakouts", for a post that has had an alert."""

    level: int = 0
    episode: str | None = None  # while one is open
    first_target: float = 0.0  # the lowest rung of the rule that started it


class _Finding(NamedTuple):
    level: int
    first_target: float
    why: str
    normal: float  # the size at 48 h that the post was compared with


class Breakouts:
    def __init__(self, state: State, rules: Rules) -> None:
        self._rules = rules
        self._named_sizes = sorted(set(rules.breakout.sizes))
        self._breakouts = state.table("breakouts", _Breakout)

    def check(
        self,
        view: PostView,
        purpose: int,
        outlook: Any,
        comparison: Comparison,
        forecast: Callable[[], Forecast],
        out: Outputs,
    ) -> None:
        """Take the next step of the post's episode, if one is due. `outlook` is a FORECAST."""
        breakout = self._breakouts.rows.get(view.post_id) or _Breakout()
        normal = comparison.stream_normal
        if purpose == REVIEW:
            if breakout.episode:
                _end(view, breakout, "It has finished", normal, forecast(), out)
            self._breakouts.pop(view.post_id)
            return

        size, finding = median_size(outlook), None
        if self._rules.watches(view.said.author, view.said.tags):
            finding = self._find(view, outlook, size, comparison, breakout.level)
        spent = size < view.observed * _SPENT_GROWTH
        behind = size < breakout.first_target * _FALLEN_BEHIND
        had_ended = breakout.level and not breakout.episode
        if finding and not (had_ended and spent):
            status: Status = "escalated" if breakout.episode else "started"
            breakout.level = finding.level
            if not breakout.episode:
                breakout.episode = output_id("breakout", view.post_id, view.posted_at, view.age_h)
                breakout.first_target = finding.first_target
            expected = view.observed * finding.normal / size
            out.alerts.append(_alert(view, breakout, status, finding.why, expected, forecast()))
            self._breakouts.put(view.post_id, breakout)
        elif purpose == REFIT and breakout.episode and (spent or behind):
            why = "It has fallen behind" if behind else "It has run its course"
            _end(view, breakout, why, view.observed * normal / size, forecast(), out)
            if behind:
                breakout.level = 0
            self._breakouts.touch(view.post_id)

    def _find(
        self, view: PostView, outlook: Any, size: float, comparison: Comparison, level: int
    ) -> _Finding | None:
        """The rule that takes the post highest above `level`, if any does."""
        finding = None
        ladder = self._named_sizes or [round(comparison.first_size) * rung for rung in _RUNGS]
        for target in ladder[level:]:
            if (chance := chance_of_reaching(outlook, float(target))) < self._rules.breakout.chance:
                break
            level += 1
            why = f"Likely ({min(chance, 0.99):.0%}) to pass {target:,} forwards within 48 h"
            if view.observed >= target:
                why = f"Has passed {target:,} forwards"
            finding = _Finding(level, ladder[0], why, comparison.stream_normal)

        for whose, normal, bar in (
            ("this stream", comparison.stream_normal, comparison.stream_bar),
            ("its author", comparison.author_normal, comparison.author_bar),
        ):
            if normal and (reached := sum(size >= bar * rung for rung in _RUNGS)) > level:
                level = reached
                why = f"{size / normal:,.0f} times what is normal for {whose} at its age"
                finding = _Finding(level, bar, why, normal)
        return finding


def _end(
    view: PostView, breakout: _Breakout, why: str, expected: float, forecast: Forecast, out: Outputs
) -> None:
    out.alerts.append(_alert(view, breakout, "ended", why, expected, forecast))
    breakout.episode = None


def _alert(
    view: PostView,
    breakout: _Breakout,
    status: Status,
    why: str,
    expected: float,
    forecast: Forecast,
) -> Alert:
    assert breakout.episode
    return Alert(
        id=output_id("alert", breakout.episode, status, breakout.level),
        kind="breakout",
        episode=breakout.episode,
        status=status,
        severity=SEVERITIES[min(breakout.level, len(SEVERITIES)) - 1],
        time=view.posted_at + view.age_h * 3600,
        why=f"{why}: {_progress(view, forecast)}.",
        observed=view.observed,
        expected=round(expected, 2),
        post_id=view.post_id,
        author=view.said.author,
        text=view.said.text,
        url=view.said.url,
        tags=list(view.said.tags),
        forecast=forecast,
    )


def _progress(view: PostView, forecast: Forecast) -> str:
    per_hour, unit = (
        (1, "h") if view.age_h >= 1 else (60, "min") if view.age_h >= 1 / 60 else (3600, "s")
    )
    so_far = f"{view.observed:,} forwards in {round(view.age_h * per_hour, 1):g} {unit}"
    if view.age_h >= LIFETIME_H:
        return so_far
    return f"{so_far}, heading for {forecast.low[-1]:,.0f} to {forecast.high[-1]:,.0f}"
