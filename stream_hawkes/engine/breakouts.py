"""Breakout alerts: a post is likely to pass a size, or is far ahead of its stream or its author.

Each rule gives a ladder of sizes. An episode starts at the first rung, escalates at each higher
one, and ends when the post has run its course, has fallen far behind, or is 48 h old.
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

_RUNGS = (1, 4, 16)
_SIZE_BEFORE_NORMS = 1000
_SMALLEST_OWN_SIZE = 100
# Where all posts are alike, the largest tenth is no news.
_LEAST_TIMES_NORMAL = 2
_SPENT_GROWTH = 1.05
_FALLEN_BEHIND = 0.5


class _Finding(NamedTuple):
    level: int
    target: float
    why: str
    normal: float  # the size at 48 h that the post was compared with


class Breakouts:
    def __init__(self, state: State, rules: Rules, live: Iterable[Standing]) -> None:
        self._rules = rules
        self._named_sizes = sorted(set(rules.breakout.sizes))
        # A watchlist has already made alerts rare.
        self._capped = not (rules.watch.authors or rules.watch.tags)
        self._norms = Norms(state, rules.breakout.per_day, live)

    def check(
        self,
        view: PostView,
        outlook: Outlook,
        standing: Standing,
        forecast: Callable[[], Forecast],
        out: Outputs,
    ) -> None:
        """Rank the post among the live ones, and take its episode's next step if one is due."""
        size, author = outlook.median_size, _author_of(view)
        author_normal = self._norms.author_normal(author)
        self._norms.leave(standing)
        sizes = self._norms.sizes(_time_of(view))
        finding = None
        if self._rules.watches(author, view.tags):
            finding = self._find(view, outlook, sizes, author_normal, standing.level)
        self._norms.enter(standing, size, author_normal)

        spent = size < view.observed * _SPENT_GROWTH
        had_ended = standing.level and not standing.episode
        if finding and not (had_ended and spent):
            status: Status = "escalated" if standing.episode else "started"
            standing.level, standing.target = finding.level, finding.target
            if not standing.episode:
                standing.episode = output_id(
                    "breakout", view.post_id, view.posted_at, finding.level
                )
            expected = view.observed * finding.normal / size
            out.alerts.append(_alert(view, standing, status, finding.why, expected, forecast()))
        elif standing.episode and (spent or size < standing.target * _FALLEN_BEHIND):
            why = "It has run its course" if spent else "It has fallen behind"
            why += f": {_progress(view)}, heading for about {size:,.0f}."
            _end(view, standing, why, view.observed * sizes.normal / size, forecast(), out)

    def finish(
        self, view: PostView, standing: Standing, forecast: Callable[[], Forecast], out: Outputs
    ) -> None:
        self._norms.leave(standing)
        if standing.episode:
            normal = self._norms.sizes(_time_of(view)).normal
            _end(view, standing, f"It finished with {_progress(view)}.", normal, forecast(), out)

    def learn(self, view: PostView) -> None:
        """A post with a whole history has finished."""
        self._norms.learn(_time_of(view), view.observed, _author_of(view))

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
            claim = f"Likely ({min(chance, 0.99):.0%}) to pass {target:,} forwards within 48 h"
            if view.observed >= target:
                claim = f"Has passed {target:,} forwards"
            why = f"{claim}: {_progress(view)}, heading for about {size:,.0f}."
            finding = _Finding(level, target, why, sizes.normal)

        for whose, normal in (("this stream", sizes.normal), ("its author", author_normal)):
            if not normal or size < normal * rules.times_normal:
                continue
            if whose == "its author" and self._capped:
                rare = normal * self._norms.rare_ratio(_time_of(view))
            bar = max(normal * rules.times_normal, rare)
            if (reached := sum(size >= bar * rung for rung in _RUNGS)) > level:
                level = reached
                why = f"{size / normal:,.0f} times what is normal for {whose} at its age"
                why += f": {_progress(view)}, heading for about {size:,.0f}."
                finding = _Finding(level, bar * _RUNGS[level - 1], why, normal)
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
        why=why,
        observed=view.observed,
        expected=round(expected, 2),
        post_id=view.post_id,
        author=details.author,
        text=details.text,
        url=details.url,
        tags=list(view.tags),
        forecast=forecast,
    )


def _progress(view: PostView) -> str:
    age = f"{view.age_h * 60:.0f} min" if view.age_h < 1 else f"{view.age_h:.3g} h"
    return f"{view.observed:,} forwards in {age}"


def _time_of(view: PostView) -> float:
    return view.posted_at + view.age_h * 3600


def _author_of(view: PostView) -> str | None:
    return view.details.author if view.details else None
