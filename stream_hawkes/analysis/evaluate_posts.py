"""The paper's protocol, run in time order through the engine, for five models side by side."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_hawkes.analysis.observer import ObservedEngine
from stream_hawkes.analysis.post_scores import ScoredPosts
from stream_hawkes.engine.clock import START_SLACK_S
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_views import PostView
from stream_hawkes.errors import InputError
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.formats.tally import Tally
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.history import LIFETIME_H, Cascade
from stream_hawkes.models.rpp import fit_rpp
from stream_hawkes.models.sehp import fit_cascade
from stream_hawkes.runtime import replay
from stream_hawkes.settings import Settings
from stream_hawkes.settings.stream import MAIN_REFIT_S

# The paper scores posts with more than these many forwards in their first hour and in 48 h.
_FIRST_HOUR_FORWARDS, _FINAL_FORWARDS = 10, 100
_UNSELECTED = "outside the paper's selection (--all-posts scores them)"


@dataclass(frozen=True)
class PostEvaluation:
    posts: ScoredPosts | None  # None if no post could be scored
    observe_h: float
    all_posts: bool
    left_out: Counter[str]  # posts that were forecast but not scored, by reason
    partial: int  # scored posts whose history may have gaps
    settings: Settings

    def describe(self) -> str:
        """What was scored and what was not, in a few sentences."""
        enough = f"at least {self.settings.min_forwards} forwards by {self.observe_h:g} h"
        selection = (
            enough
            if self.all_posts
            else f"over {_FIRST_HOUR_FORWARDS} forwards in the first hour "
            f"and over {_FINAL_FORWARDS} in {LIFETIME_H} h"
        )
        reasons = "; ".join(f"{n:,} {reason}" for reason, n in self.left_out.most_common())
        left_out = f" Left out: {reasons}." if reasons else ""
        if self.posts is None:
            unforecast = f" None is {self.observe_h:g} h old when the input ends and has {enough}."
            return f"No post can be scored.{left_out or unforecast}"
        caveat = (
            f" {self.partial:,} of them lack a posted_at or lived through a silence in the input, "
            "so their counts may be low (--complete-only leaves them out)."
        )
        return (
            f"Scored {len(self.posts.ids):,} posts with {selection}. Each was observed for "
            f"{self.observe_h:g} h and forecast for every hour up to {LIFETIME_H}."
            f"{caveat if self.partial else ''}{left_out}"
        )

    def describe_start(self) -> str:
        if path := self.settings.starting_model:
            return f"The adaptive model started from {path}, which must not have seen these posts."
        return (
            "The adaptive model started from the shipped coefficients. They were trained on the "
            "CED Weibo and SEISMIC Twitter sets: to score those, give --starting-model another."
        )


def evaluate_posts(
    paths: Sequence[str | Path],
    settings: Settings,
    observe_s: float | None = None,
    *,
    all_posts: bool = False,
    complete_only: bool = False,
    advance: Callable[[int], None] | None = None,
    tally: Tally | None = None,
) -> PostEvaluation:
    """Score the forecasts made at age `observe_s`. Volume rows are counted and passed over."""
    observe_s = MAIN_REFIT_S if observe_s is None else observe_s
    # An age that no refit can have is only a fault if the input turns out to hold posts.
    possible = observe_s % 60 == 0 and 0 < observe_s <= (LIFETIME_H - 1) * 3600
    refit_ages = (*settings.refit_ages, observe_s) if possible else settings.refit_ages
    settings = replace(settings, model="adaptive", refit_ages=refit_ages)
    observe_h = observe_s / 3600
    scorer = _Scorer(settings, observe_h, all_posts, complete_only)
    deque(replay.run(paths, settings, scorer, advance, tally), 0)
    if scorer.starts_at < math.inf and not possible:
        raise InputError("For posts, --observe takes whole minutes from 1m to 47h.")
    return PostEvaluation(
        scorer.scored(), observe_h, all_posts, scorer.left_out(), scorer.partial, settings
    )


class _Pending(NamedTuple):
    forecast: Forecast
    seen: Cascade
    sehp: np.ndarray
    constant_ratio: np.ndarray


class _Scorer(ObservedEngine):
    """Keeps each forecast made at `observe_h` until its post's 48 h are over."""

    def __init__(
        self, settings: Settings, observe_h: float, all_posts: bool, complete_only: bool
    ) -> None:
        super().__init__(settings)
        self.partial, self.starts_at = 0, math.inf
        self._observe_h = observe_h
        self._all_posts, self._complete_only = all_posts, complete_only
        self._ages_h = np.arange(math.floor(observe_h) + 1, LIFETIME_H + 1)
        self._pending: dict[str, _Pending] = {}
        self._refused: Counter[str] = Counter()
        self._posts: list[tuple[str, float, int, np.ndarray, np.ndarray]] = []
        # With x = observed/actual, Σx/Σx² is the ratio with the least squared relative error.
        self._shares, self._squared_shares = np.ones((2, len(self._ages_h)))

    def process(self, events: Events) -> Outputs:
        posts = events[events.kind != VOLUME] if (events.kind == VOLUME).any() else events
        self.starts_at = np.fmin.reduce(posts.time, initial=self.starts_at)
        return super().process(posts)

    def refitted(self, view: PostView, forecast: Forecast) -> None:
        if math.isclose(view.age_h, self._observe_h):
            by_ratio = view.observed * self._shares / self._squared_shares
            sehp = fit_cascade(view.cascade, view.age_h).forecast(self._ages_h)
            self._pending[view.post_id] = _Pending(forecast, view.cascade, sehp, by_ratio)

    def finished(self, view: PostView) -> None:
        if (pending := self._pending.pop(view.post_id, None)) is None:
            return
        forecast, history = pending.forecast, view.cascade.count_by(np.arange(LIFETIME_H + 1))
        if reason := self._why_not(view, history):
            self._refused[reason] += 1
            return
        rpp = fit_rpp(pending.seen, self._observe_h).forecast(self._ages_h)
        curves = np.array(
            [forecast.count, forecast.low, forecast.high, pending.sehp, rpp, pending.constant_ratio]
        )
        self._posts.append((view.post_id, forecast.as_of, forecast.observed, history, curves))
        self.partial += view.partial
        share = forecast.observed / history[self._ages_h]
        self._shares += share
        self._squared_shares += share**2

    def _why_not(self, view: PostView, history: np.ndarray) -> str | None:
        if view.partial and view.posted_at < self.starts_at - START_SLACK_S:
            return "created before the input begins"
        if view.partial and self._complete_only:
            return "with a partial history"
        selected = history[1] > _FIRST_HOUR_FORWARDS and history[-1] > _FINAL_FORWARDS
        return None if selected or self._all_posts else _UNSELECTED

    def left_out(self) -> Counter[str]:
        return self._refused + Counter({"not 48 h old when the input ends": len(self._pending)})

    def scored(self) -> ScoredPosts | None:
        if not self._posts:
            return None
        ids, as_of, observed, history, curves = map(np.array, zip(*self._posts, strict=True))
        adaptive, low, high, sehp, rpp, constant_ratio = curves.swapaxes(0, 1)
        forecasts = {
            "adaptive": adaptive,
            "sehp": sehp,
            "rpp": rpp,
            "no_growth": np.broadcast_to(observed[:, None], sehp.shape),
            "constant_ratio": constant_ratio,
        }
        return ScoredPosts(ids, as_of, observed, history, self._ages_h, forecasts, low, high)
