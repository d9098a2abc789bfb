"""How big will these posts get? Answers as of the input's end, from the engine's own code."""

import heapq
import time
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stream_hawkes.analysis.observer import ObservedEngine
from stream_hawkes.analysis.open_bins import OPEN_BIN, OpenBins
from stream_hawkes.analysis.table import Table
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_views import PostView
from stream_hawkes.engine.posts import PAST_LIFETIME
from stream_hawkes.errors import InputError
from stream_hawkes.events import POST, VOLUME, Events
from stream_hawkes.formats.checks import checked
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.refusals import Refusal
from stream_hawkes.formats.tally import Tally
from stream_hawkes.formats.values import Values
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.posts import Forecast, SehpParameters
from stream_hawkes.models.history import LIFETIME_H, Cascade
from stream_hawkes.models.sehp import fit_cascade
from stream_hawkes.runtime import replay
from stream_hawkes.settings import Settings

_KEPT_AGES_H = np.linspace(0, LIFETIME_H, 2 * LIFETIME_H + 1)


class Outlook(NamedTuple):
    forecast: Forecast
    seen: Cascade


class OutlookEngine(ObservedEngine):
    """Feed it and finish it, then ask for `outlooks`.

    With `as_of` it sees nothing later but plans, and takes the input to be whole up to that moment.
    """

    def __init__(self, settings: Settings, as_of: Any = None) -> None:
        super().__init__(settings)
        self.finished_posts: list[Outlook] = []
        self.volume_rows = 0
        self._sizes = sorted(set(settings.sizes))
        self._as_of = None if as_of is None else _seconds("as_of", as_of, settings)
        self._open_bins = OpenBins(time.time() if self._as_of is None else self._as_of)

    @property
    def live(self) -> int:
        return sum(partition.posts.live for partition in self.partitions)

    def process(self, events: Events) -> Outputs:
        if self._as_of is not None:
            is_plan = (events.kind == VOLUME) & np.isnan(events.count)
            events = events[is_plan | ~(events.time > self._as_of)]
        self.volume_rows += int(np.count_nonzero(events.kind == VOLUME))
        return super().process(self._open_bins.passed(events))

    def finish(self) -> Outputs:
        out = Outputs()
        for rows in self._open_bins.released(lambda key: self.owner_of(key).volumes.bin_s_of(key)):
            out.extend(super().process(rows))
        if self._open_bins.left_out:
            out.skipped[OPEN_BIN] = self._open_bins.left_out
        if self._as_of is None:
            out.extend(super().finish())
        else:
            out.extend(self._gather([each.finish(self._as_of) for each in self.partitions]))
        return out

    def outlooks(self, finished: bool, top: int | None = None) -> list[Outlook]:
        """The biggest at 48 h first. Finished posts come in if wanted, or if none is live."""
        live = (
            Outlook(forecast, views[row].cascade)
            for partition in self.partitions
            for views in partition.posts.views()
            for row, forecast in enumerate(partition.posts.forecaster.forecast(views))
        )
        posts = chain(live, self.finished_posts if finished or not self.live else ())
        return heapq.nsmallest(top, posts, _by_size) if top else sorted(posts, key=_by_size)

    def finished(self, view: PostView) -> None:
        fit, final = fit_cascade(view.cascade, LIFETIME_H), [float(view.observed)]
        forecast = Forecast(
            id=output_id("observed", view.post_id, view.posted_at),
            post_id=view.post_id,
            model="observed",
            posted_at=view.posted_at,
            as_of=view.posted_at + LIFETIME_H * 3600,
            age_h=float(LIFETIME_H),
            observed=view.observed,
            partial_history=view.partial,
            ages_h=[LIFETIME_H],
            count=final,
            low=final,
            high=final,
            sehp=SehpParameters(fit.v, fit.alpha, fit.beta, fit.intensity),
            chance_of_passing={str(size): float(view.observed >= size) for size in self._sizes},
        )
        counts = np.diff(view.cascade.count_by(_KEPT_AGES_H), prepend=0)
        self.finished_posts.append(
            Outlook(forecast, Cascade(_KEPT_AGES_H, counts, np.zeros_like(counts)))
        )


def forecast_posts(
    source: Any, *, as_of: Any = None, finished: bool = False, settings: Settings | None = None
) -> list[Forecast]:
    """Forecast each post that is under 48 h old at `as_of`, by default the last event's time.

    `source` is a DataFrame, a dict of columns, a path or a list of paths, with the columns of
    the input messages. Older posts teach the model on the way. They are returned too, with
    their count at 48 h and the model "observed", if `finished` is set or no post is live.
    """
    settings, tally = settings or Settings(), Tally()
    engine = OutlookEngine(settings, as_of)
    if isinstance(source, str | Path | list | tuple):
        paths = [source] if isinstance(source, str | Path) else source
        if not all(isinstance(path, str | Path) for path in paths):
            raise InputError("Expected a DataFrame, a dict of columns, a path or a list of paths.")
        deque(replay.run(paths, settings, engine, tally=tally), 0)
    else:
        _run(engine, _decoded(source, settings, tally), tally)
    if tally.kinds[VOLUME] == tally.read:
        raise InputError("The input holds only counts per bin. Use forecast_volume for those.")
    if tally.rejected or tally.skipped.keys() - {PAST_LIFETIME}:
        warnings.warn(tally.summary(), stacklevel=2)
    return [outlook.forecast for outlook in engine.outlooks(finished)]


def forecast_post(
    times: Any,
    posted_at: Any,
    as_of: Any = None,
    *,
    followers: Any = None,
    settings: Settings | None = None,
) -> Forecast:
    """Forecast one post from its forwards' `times`, as of `as_of` or else the last of them.

    Times are epoch numbers, datetimes with a zone or RFC 3339 text. They are not ages, because
    the hour of the day matters. `followers` has a count for each forward.
    """
    settings = replace(settings or Settings(), min_forwards=1, partitions=1)
    posted_at = _seconds("posted_at", posted_at, settings)
    if as_of is not None and _seconds("as_of", as_of, settings) < posted_at:
        raise InputError("as_of is before posted_at.")
    events, tally = (
        Events.of(1, kind=POST, key="post", time=posted_at, posted_at=posted_at),
        Tally(),
    )
    if len(times):
        columns = {"post_id": ["post"] * len(times), "posted_at": np.full(len(times), posted_at)}
        columns |= {"time": times} | ({} if followers is None else {"followers": followers})
        events = Events.concat([events, _decoded(columns, settings, tally)])
    if tally.rejected:
        raise InputError(f"Some forwards cannot be used. {tally.summary()}")
    _run(engine := OutlookEngine(settings, as_of), events, tally)
    if not (posts := engine.outlooks(finished=True)):
        raise InputError(f"The post is past {LIFETIME_H} h and had no forward by then.")
    return posts[0].forecast


def table(forecasts: Sequence[Forecast]) -> Table:
    sizes = list(forecasts[0].chance_of_passing)
    rows = [
        [
            forecast.post_id + " *" * forecast.partial_history,
            _age(forecast.age_h),
            f"{forecast.observed:,}",
            f"{forecast.count[-1]:,.0f}",
            f"{forecast.low[-1]:,.0f} to {forecast.high[-1]:,.0f}",
            *(f"{forecast.chance_of_passing[size]:.0%}" for size in sizes),
        ]
        for forecast in forecasts
    ]
    chances = (f"Reaches {int(size):,}" for size in sizes)
    return Table(["Post", "Age", "So far", f"At {LIFETIME_H} h", "80% interval", *chances], rows)


def _decoded(frame: Any, settings: Settings, tally: Tally) -> Events:
    from stream_hawkes.analysis.frames import decode_frame

    tally.add(decoded := decode_frame(frame, settings))
    tally.require_usable()
    return decoded.events


def _run(engine: OutlookEngine, events: Events, tally: Tally) -> None:
    tally.add(engine.process(events[np.argsort(events.time, kind="stable")]))
    engine.finish()


def _seconds(name: str, moment: Any, settings: Settings) -> float:
    if isinstance(moment, np.generic):
        moment = (moment.astype("M8[us]") if isinstance(moment, np.datetime64) else moment).item()
    try:
        row = Events.of(1, time=Values(settings).read("time", moment))
    except Refusal as refusal:
        raise InputError(f"{name}: {refusal.detail.removeprefix('time: ')}") from None
    if not len(in_seconds := checked(Decoded(row), lambda _: None).events):
        raise InputError(f"{name} must be a time, not {moment!r}.")
    return float(in_seconds.time[0])


def _by_size(outlook: Outlook) -> tuple[float, str]:
    return -outlook.forecast.count[-1], outlook.forecast.post_id


def _age(age_h: float) -> str:
    if age_h >= LIFETIME_H:
        return "finished"
    return f"{age_h:.1f} h" if age_h >= 1 else f"{age_h * 60:.0f} min"
