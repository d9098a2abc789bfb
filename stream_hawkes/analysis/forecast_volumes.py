"""Forecasts of series as of their newest bin: from arrays, or from an engine that read a file."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from stream_hawkes.analysis.indexes import from_time, indexed_times, on_times
from stream_hawkes.analysis.table import Table, shortened
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import NotEnoughHistory, SeriesEngine
from stream_hawkes.engine.series_grid import LAST_TIME, MAX_VALUE, REPLACED, as_text, find_grid
from stream_hawkes.engine.series_rows import MAX_HORIZON_BINS, spans_of
from stream_hawkes.engine.state import State
from stream_hawkes.errors import InputError
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.messages.volumes import VolumeForecast
from stream_hawkes.models.hip import as_amounts
from stream_hawkes.models.volume_history import DAY_S
from stream_hawkes.settings import Settings

if TYPE_CHECKING:
    from stream_hawkes.runtime.local import LocalEngine

_log = logging.getLogger("stream_hawkes")
_NEVER_S = 1e12
_MOSTLY_MISSING = 0.4
_MISSING_NOTE = (
    "Many bins have no row and count as missing, not zero. Check --bin, or add the zeros"
)
_DROP_NOTE = "The last bin is far below those before it. If it is unfinished, leave its row out"
_NAMED_IN_NOTES, _PLOTTED = 5, 9


def forecast_volume(
    counts: ArrayLike,
    stimulus: ArrayLike | None = None,
    *,
    planned: ArrayLike | None = None,
    bin: str | timedelta | float | None = None,
    horizon: str | timedelta | int | None = None,
    start: float = 0.0,
) -> VolumeForecast:
    """Forecast the bins after `counts`, as the stream would. NaN is a missing bin.

    `stimulus` has a value for each of `counts`, and `planned` for the first bins to come, with NaN
    where it should be forecast. `bin` is a duration or seconds, `horizon` a duration or a number
    of bins, and `start` the first bin's epoch time. If `counts` has an index of times, that gives
    the bins' starts and width, and a bin that has not ended is left out. Otherwise bins are days
    by default.

    >>> round(forecast_volume([40] * 20, horizon=7).total)
    280
    """
    observed, times = _series(counts, "counts"), indexed_times(counts, "counts")
    if times is not None:
        stimulus = on_times(stimulus, times, "stimulus")
    past = np.full(len(observed), np.nan) if stimulus is None else _series(stimulus, "stimulus")
    if len(past) != len(observed):
        raise InputError(
            f"There are {len(observed)} counts but {len(past)} values of stimulus. "
            "Those of the bins to come go in `planned`."
        )
    if not (isinstance(start, Real) and 0 <= start < LAST_TIME):
        raise InputError(f"start must be a time in epoch seconds, not {start}.")
    if bin is None:
        bin = DAY_S if times is None else _width_of(times)
    settings = only_trials(Settings(bin=cast(float, bin)))
    bin_s = cast(float, settings.bin)
    is_dated = times is not None or start > 0
    if times is None:
        times = start + bin_s * np.arange(len(observed))
    else:
        times, observed, past = (
            each[times + bin_s <= time.time()] for each in (times, observed, past)
        )
    as_of = times.max(initial=start) + bin_s
    planned = from_time(planned, as_of, bin_s) if is_dated else planned
    plan = np.empty(0) if planned is None else _series(planned, "planned")
    if (plan > 0).any() and not (past > 0).any():
        raise InputError("`planned` needs some past `stimulus`, to learn what a unit of it brings.")
    if horizon is not None:
        span = horizon if isinstance(horizon, str | timedelta | np.timedelta64) else horizon * bin_s
        settings = replace(settings, horizon=cast(float, span))
    if horizon is None and len(plan):
        settings = replace(settings, horizon=max(len(plan), _horizon_bins(settings)) * bin_s)
    if settings.horizon is not None and not 1 <= settings.horizon / bin_s <= MAX_HORIZON_BINS:
        raise InputError(f"The horizon must be from 1 to {MAX_HORIZON_BINS:,} bins.")

    engine = SeriesEngine(settings, State(tracked=False), "volumes", Rules())
    rows = Events.of(len(times), kind=VOLUME, key="", time=times, count=observed, stimulus=past)
    engine.process(rows[np.argsort(times)], out := Outputs())
    off_grid = [each.detail for each in out.rejected if each.reason == "bin off the grid"]
    if off_grid or out.skipped[REPLACED]:
        cause = off_grid[0].removeprefix("series : ") if off_grid else "it repeats"
        raise InputError(f"The index of counts must have each bin's start once, but {cause}.")
    ahead = np.full(_horizon_bins(settings), np.nan)
    ahead[: len(plan)] = plan[: len(ahead)]
    return engine.forecast("", ahead, as_of)


def _width_of(times: np.ndarray) -> float:
    if not (grid := find_grid(times.tolist())):
        raise InputError("The index of counts shows no even step of a minute to a day. Pass `bin`.")
    return grid[0]


def only_trials(settings: Settings) -> Settings:
    """Skip the refits that only publish. What a series learns, and so its forecast, is the same."""
    return replace(settings, series_refit=_NEVER_S)


def _horizon_bins(settings: Settings) -> int:
    assert settings.bin
    return spans_of(settings.bin, settings.horizon, None, settings.series_expiry).horizon


def _series(values: ArrayLike, name: str) -> np.ndarray:
    amounts = as_amounts(values, name)
    if amounts.ndim != 1 or (amounts > MAX_VALUE).any():
        raise InputError(f"{name} must be one number for each bin, each at most {MAX_VALUE:g}.")
    return amounts


def forecasts_of(engine: "LocalEngine") -> list[VolumeForecast]:
    """Every series' forecast, by id. What is left out is logged; if all are, that is an error."""
    forecasts, notes = [], defaultdict(list)
    for partition in engine.partitions:
        volumes = partition.volumes
        for series_id in volumes.series_ids:
            try:
                forecasts.append(forecast := volumes.forecast(series_id))
            except NotEnoughHistory as why:
                notes[f"No forecast, {why}"].append(series_id)
                continue
            if volumes.waiting_rows(series_id):
                notes["Left out a last row that is far from the others in time"].append(series_id)
            history = volumes.history(series_id)
            if np.isnan(history.counts).mean() > _MOSTLY_MISSING:
                notes[_MISSING_NOTE].append(series_id)
            if _ends_in_a_drop(history.counts):
                notes[_DROP_NOTE].append(series_id)
            if not forecast.planned_bins and (history.planned > 0).any():
                notes["Ignored the plan, as no past stimulus shows its effect"].append(series_id)
    lines = [f"{note}. Series: {_some_of(ids)}." for note, ids in notes.items()]
    if lines and not forecasts:
        raise NotEnoughHistory("\n".join(lines))
    for line in lines:
        _log.warning("%s", line)
    return sorted(forecasts, key=lambda forecast: forecast.series_id)


def _ends_in_a_drop(counts: np.ndarray) -> bool:
    """To under half of each of the last seven bins, and by more than noise."""
    lowest = counts[counts >= 0][-8:-1].min()
    return counts[-1] < min(lowest / 2, lowest - 4 * lowest**0.5)


def _some_of(ids: list[str]) -> str:
    named = ", ".join(shortened(series_id, 40) for series_id in ids[:_NAMED_IN_NOTES])
    more = len(ids) - _NAMED_IN_NOTES
    return f"{named} and {more:,} more" if more > 0 else named


def table(forecasts: Sequence[VolumeForecast]) -> Table:
    """A row for each series, the biggest first."""
    header = "Series", "From", "Bins", "Total", "80% interval", "Against usual", "Planned bins"
    rows = [
        (
            shortened(one.series_id, 40),
            as_text(one.as_of),
            f"{len(one.count)} × {span_text(one.bin_s)}",
            f"{one.total:,.0f}",
            f"{one.total_low:,.0f} to {one.total_high:,.0f}",
            f"{one.total / len(one.count) / one.usual - 1:+.0%}" if one.usual else "",
            str(one.planned_bins),
        )
        for one in _biggest_first(forecasts)
    ]
    return Table(header, rows)


def span_text(seconds: float) -> str:
    for unit_s, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds % unit_s == 0:
            return f"{seconds / unit_s:g} {unit}"
    return f"{seconds:g} s"


def _biggest_first(forecasts: Sequence[VolumeForecast]) -> list[VolumeForecast]:
    return sorted(forecasts, key=lambda forecast: -forecast.total)


def plot(engine: "LocalEngine", forecasts: Sequence[VolumeForecast], path: str | Path) -> None:
    """Draw the biggest series' recent counts and forecasts."""
    from stream_hawkes.analysis.report import save_figure
    from stream_hawkes.analysis.report_volumes import Panel, series_figure

    panels = []
    for forecast in _biggest_first(forecasts)[:_PLOTTED]:
        history = engine.owner_of(forecast.series_id).volumes.history(forecast.series_id)
        panels.append(Panel(forecast, history.counts))
    save_figure(series_figure(panels), path)
