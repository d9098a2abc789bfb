"""Forecast series from moments in their past, by our model and its rivals, and score them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_hawkes.analysis.forecast_volumes import only_trials
from stream_hawkes.analysis.read_volumes import WholeSeries
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import NotEnoughHistory, SeriesEngine
from stream_hawkes.engine.state import State
from stream_hawkes.messages.volumes import VolumeForecast
from stream_hawkes.models import hip
from stream_hawkes.models.volume_history import HOUR_S, block_bins, repeat_last, season_bins
from stream_hawkes.models.volume_network import Networks
from stream_hawkes.settings import Settings

DEFAULT, DEFAULT_PLANNED, PUBLISHED_HIP = "default", "default, stimulus known", "published HIP"
# The published fit's time grows with the square of its bins.
HIP_BINS = 400


class Case(NamedTuple):
    """Every model's forecast of one series from bin `now`."""

    series: WholeSeries
    now: int
    actual: np.ndarray
    counts: dict[str, np.ndarray]
    ours: dict[str, VolumeForecast]
    hip_fit: hip.HipFit | None


class Score(NamedTuple):
    model: str
    forecasts: int
    median_percentage_error: float  # of the total
    within_20: float
    bin_error: float  # absolute error per bin over the actual count, for the median series
    coverage: float | None
    total_coverage: float | None


def cases_of(
    series: WholeSeries,
    moments: Sequence[int],
    horizon: int,
    settings: Settings,
    networks: Networks | None = None,
    with_hip: bool = True,
) -> Iterator[Case]:
    """Run the engine up to each moment in turn, so that it learns from the past alone."""
    engine = SeriesEngine(only_trials(settings), State(tracked=False), "volumes", Rules(), networks)
    fed = 0
    for now in moments:
        engine.process(series.events(fed, now), Outputs())
        fed, past, ahead = now, series.counts[:now], slice(now, now + horizon)
        actual, plan = series.counts[ahead], series.stimulus[ahead]
        plans = {DEFAULT: np.full(len(actual), np.nan)}
        if (plan >= 0).any():
            plans[DEFAULT_PLANNED] = plan
        as_of = series.start + now * series.bin_s
        try:
            ours = {name: engine.forecast(series.series_id, plans[name], as_of) for name in plans}
        except NotEnoughHistory:
            continue
        if np.isnan(actual).all():
            continue
        counts = {name: np.array(forecast.count) for name, forecast in ours.items()}
        fit = _published_fit(series, now) if with_hip else None
        if fit:
            counts[PUBLISHED_HIP] = fit.forecast(stimulus=np.nan_to_num(plan))
        yield Case(series, now, actual, counts | _naive(past, series.bin_s, len(actual)), ours, fit)


def _published_fit(series: WholeSeries, now: int) -> hip.HipFit | None:
    recent = slice(max(0, now - HIP_BINS), now)
    if np.count_nonzero(series.counts[recent] >= 0) < hip.MIN_BINS:
        return None
    return hip.fit_hip(series.counts[recent], np.nan_to_num(series.stimulus[recent]))


def _naive(past: np.ndarray, bin_s: float, horizon: int) -> dict[str, np.ndarray]:
    season = season_bins(bin_s)
    if bin_s <= HOUR_S:
        flat, repeated, recent = "last hour's mean", "same as yesterday", block_bins(bin_s)
    else:
        flat, repeated, recent = "last week's mean", "same as last week", season
    level = past[past >= 0][-recent:].mean()
    return {flat: np.full(horizon, level), repeated: repeat_last(past, season, horizon)}


def percentage_errors(cases: Sequence[Case], model: str) -> np.ndarray:
    """The error of each total. Where nothing happened it is 0 for a forecast of 0, else inf."""
    totals = [
        (case.counts[model][case.actual >= 0].sum(), np.nansum(case.actual))
        for case in cases
        if model in case.counts
    ]
    said, happened = np.array(totals).T
    with np.errstate(all="ignore"):
        return np.where(happened > 0, np.abs(said / happened - 1), np.where(said < 0.5, 0, np.inf))


def scores_of(cases: Sequence[Case]) -> list[Score]:
    models = dict.fromkeys(model for case in cases for model in case.counts)
    return [_score([case for case in cases if model in case.counts], model) for model in models]


def _score(cases: Sequence[Case], model: str) -> Score:
    errors = percentage_errors(cases, model)
    by_series: dict[str, np.ndarray] = {}
    covered, totals_covered = [], []
    for case in cases:
        seen = case.actual >= 0
        actual = case.actual[seen]
        sums = by_series.setdefault(case.series.series_id, np.zeros(2))
        sums += np.abs(case.counts[model][seen] - actual).sum(), actual.sum()
        if ours := case.ours.get(model):
            covered.append(((ours.low <= case.actual) & (case.actual <= ours.high))[seen])
            if seen.all():
                totals_covered.append(ours.total_low <= actual.sum() <= ours.total_high)
    return Score(
        model,
        len(cases),
        float(np.median(errors)),
        float(np.mean(errors <= 0.2)),
        float(np.median([wrong / max(total, 1) for wrong, total in by_series.values()])),
        float(np.concatenate(covered).mean()) if covered else None,
        float(np.mean(totals_covered)) if totals_covered else None,
    )
