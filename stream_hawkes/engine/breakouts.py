"""Breakout alerts: a post is likely to pass a size, or is far ahead of its stream or its author.

Each rule gives a ladder of sizes. An episode starts at the first rung, escalates at each higher
one, and ends at the refit that finds the post spent or far below the first rung, or at 48 h.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_norms import Norms, Sizes
from stream_hawkes.engine.post_records import Standing
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.events import Details
from stream_hawkes.messages.alerts import SEVERITIES, Alert, Status
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.adaptive import Outlook
from stream_hawkes.models.history import LIFETIME_H

_RUNGS = (1, 4, 16)
_SIZE_BEFORE_NORMS = 1000
_SMALLEST_OWN_SIZE = 100
# Where all posts are alike, the largest tenth is no news.
_LEAST_TIMES_NORMAL = 2
_BIN_ROUNDING = 0.9  # a normal size, read from its bin, is at least this share of the true one
_SPENT_GROWTH = 1.05
_FALLEN_BEHIND = 0.5


class _Finding(NamedTuple):
    level: int
    first_target: float
    why: str
    normal: float  # the size at 48 h that the post was compared with


class Breakouts:
    def __init__(self, state: State, rules: Rules, live: Iterable[Standing], smallest: int) -> None:
        """No post with fewer than `smallest` forwards is checked."""
        self._rules = rules
        self._named_sizes = sorted(set(rules.breakout.sizes))
        # A watchlist has already made alerts rare.
        self._capped = not (rules.watch.authors or rules.watch.tags)
        self._lowest_rung = min(self._named_sizes, default=_SMALLEST_OWN_SIZE)
        self._least_far_ahead = rules.breakout.times_normal * smallest * _BIN_ROUNDING
        self._norms = Norms(state, rules.breakout.per_day, live)

    def check(
        self,
        view: PostView,
        outlook: Outlook,
        standing: Standing,
        forecast: Callable[[], Forecast],
        out: Outputs,
        may_end: bool = False,
    ) -> None:
        """Rank the post among the live ones, and take its episode's next step if one is due."""
        size, author = outlook.median_size, _author_of(view)
        author_normal = self._norms.author_normal(author)
        self._norms.leave(standing)
        if not standing.episode and self._is_ordinary(size, outlook):
            self._norms.enter(standing, size, author_normal, _time_of(view))
            return
        sizes = self._norms.sizes(_time_of(view))
        finding = None
        if self._rules.watches(author, view.tags):
            finding = self._find(view, outlook, sizes, author_normal, standing.level)
        self._norms.enter(standing, size, author_normal, _time_of(view))

        spent = size < view.observed * _SPENT_GROWTH
        had_ended = standing.level and not standing.episode
        if finding and not (had_ended and spent):
            status: Status = "escalated" if standing.episode else "started"
            standing.level = finding.level
            if not standing.episode:
                standing.episode = output_id("breakout", view.post_id, view.posted_at, view.age_h)
                standing.first_target = finding.first_target
            expected = view.observed * finding.normal / size
            out.alerts.append(_alert(view, standing, status, finding.why, expected, forecast()))
        elif may_end and standing.episode:
            behind = size < standing.first_target * _FALLEN_BEHIND
            if spent or behind:
                why = "It has fallen behind" if behind else "It has run its course"
                _end(view, standing, why, view.observed * sizes.normal / size, forecast(), out)
            if behind:
                standing.level = 0

    def finish(
        self, view: PostView, standing: Standing, forecast: Callable[[], Forecast], out: Outputs
    ) -> None:
        self._norms.leave(standing)
        if standing.episode:
            normal = self._norms.sizes(_time_of(view)).normal
            _end(view, standing, "It has finished", normal, forecast(), out)

    def learn(self, view: PostView) -> None:
        """A post with a whole history has finished."""
        self._norms.learn(_time_of(view), view.observed, _author_of(view))

    def _is_ordinary(self, size: float, outlook: Outlook) -> bool:
        """Whether no rule can fire, whatever is normal. That is most posts, so it saves time."""
        if size >= min(self._least_far_ahead, self._lowest_rung - 1):
            return False
        chance = self._rules.breakout.chance
        return chance >= 0.5 or outlook.chance_of_reaching(self._lowest_rung) < chance

    def _find(
        self,
        view: PostView,
        outlook: Outlook,
        sizes: Sizes,
        author_normal: float | None,
        level: int,
    ) -> _Finding | None:
        """The rule that takes the post highest above `level`, if any does."""
        rules, size, finding = self._rules.breakout, outlook.median_size, None
        rare = sizes.rare if self._capped else 0.0

        ladder = self._named_sizes or _own_ladder(sizes, rare)
        for target in ladder[level:]:
            if (chance := outlook.chance_of_reaching(target)) < rules.chance:
                break
            level += 1
            why = f"Likely ({min(chance, 0.99):.0%}) to pass {target:,} forwards within 48 h"
            if view.observed >= target:
                why = f"Has passed {target:,} forwards"
            finding = _Finding(level, ladder[0], why, sizes.normal)

        for whose, normal in (("this stream", sizes.normal), ("its author", author_normal)):
            if not normal or size < normal * rules.times_normal:
                continue
            if whose == "its author" and self._capped:
                rare = normal * self._norms.rare_ratio(_time_of(view))
            bar = max(normal * rules.times_normal, rare)
            if (reached := sum(size >= bar * rung for rung in _RUNGS)) > level:
                level = reached
                why = f"{size / normal:,.0f} times what is normal for {whose} at its age"
                finding = _Finding(level, bar, why, normal)
        return finding


def _own_ladder(sizes: Sizes, rare: float) -> list[int]:
    bar = max(sizes.large, rare, sizes.normal * _LEAST_TIMES_NORMAL, _SMALLEST_OWN_SIZE)
    size = round(bar) if sizes.normal else _SIZE_BEFORE_NORMS
    return [size * rung for rung in _RUNGS]


def _end(
    view: PostView, standing: Standing, why: str, expected: float, forecast: Forecast, out: Outputs
) -> None:
    out.alerts.append(_alert(view, standing, "ended", why, expected, forecast))
    standing.episode = None


def _alert(
    view: PostView,
    standing: Standing,
    status: Status,
    why: str,
    expected: float,
    forecast: Forecast,
) -> Alert:
    assert standing.episode
    details = view.details or Details()
    return Alert(
        id=output_id("alert", standing.episode, status, standing.level),
        kind="breakout",
        episode=standing.episode,
        status=status,
        severity=SEVERITIES[min(standing.level, len(SEVERITIES)) - 1],
        time=_time_of(view),
        why=f"{why}: {_progress(view, forecast)}.",
        observed=view.observed,
        expected=round(expected, 2),
        post_id=view.post_id,
        author=details.author,
        text=details.text,
        url=details.url,
        tags=list(view.tags),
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


def _time_of(view: PostView) -> float:
    return view.posted_at + view.age_h * 3600


def _author_of(view: PostView) -> str | None:
    return view.details.author if view.details else None
