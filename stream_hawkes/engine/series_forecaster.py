"""Publish a series' forecasts, keep some as trials, and score and learn from those."""

import msgspec
import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.series_rows import Bins, Series, Spans
from stream_hawkes.engine.state import State
from stream_hawkes.messages.base import output_id
from stream_hawkes.messages.batch import Batch
from stream_hawkes.messages.columns import encode_decimals
from stream_hawkes.messages.volumes import (
    HipParameters,
    VolumeErrors,
    VolumeEvaluation,
    VolumeForecast,
)
from stream_hawkes.models import volume
from stream_hawkes.models.volume_history import (
    DAY_S,
    VolumeHistory,
    bins_in,
    repeat_last,
    season_bins,
)
from stream_hawkes.models.volume_network import Networks, shipped

MODEL = "adaptive"
_BINS_TO_WATCH_A_SURGE = 2


class SeriesForecast(Batch[VolumeForecast]):
    """One message, as a `summary` whose lists are empty, and their values as arrays."""

    decoder = msgspec.json.Decoder(VolumeForecast)

    def __init__(self, summary: VolumeForecast, **lists: np.ndarray) -> None:
        self.subjects, self.summary, self.lists = [summary.series_id], summary, lists

    def encode(self) -> list[bytes]:
        lists = {name: encode_decimals(values) for name, values in self.lists.items()}
        return [msgspec.json.encode(msgspec.structs.replace(self.summary, **lists))]


class Latest(msgspec.Struct, array_like=True, gc=False):
    start: int
    expected: np.ndarray  # the counts forecast from bin `start` until the next refit
    message: bytes  # the VolumeForecast, as JSON


class Trial(msgspec.Struct, array_like=True, gc=False):
    """A published forecast that waits for its bins to pass."""

    forecast_id: str
    as_of: float
    start: int
    bounds: np.ndarray
    repeat: np.ndarray
    total_bounds: tuple[float, float]  # NaN if only part of the horizon is scored


class Record(msgspec.Struct, array_like=True, gc=False):
    lessons: np.ndarray
    trials: list[Trial]


class SeriesForecaster:
    def __init__(
        self, state: State, name: str, bins: Bins, networks: Networks | None, min_news: float
    ) -> None:
        self._min_news = float(min_news)
        self._networks = networks
        self._name = name
        self._bins = bins
        self._tracked = state.tracked
        self._latest = state.table(f"{name}_latest", Latest)
        self._records = state.table(f"{name}_trials", Record)

    def forecast(self, series_id: str, series: Series, history: VolumeHistory) -> VolumeForecast:
        record = self._records.rows.get(series_id)
        lessons = record.lessons if record else volume.blank_lessons()
        prediction = volume.predict(history, lessons, self._networks or shipped())
        return self._message(series_id, series, history, prediction)[0]

    def publish(self, series_id: str, series: Series, spans: Spans, out: Outputs) -> None:
        """Refit, and set when the next refit is due. A trial starts every `spans.trial` bins."""
        end = series.end
        record = self._records.rows.get(series_id)
        record = record or self._records.put(series_id, Record(volume.blank_lessons(), []))
        newest = record.trials[-1].start if record.trials else None
        starts_trial = newest is None or end // spans.trial > newest // spans.trial
        if starts_trial:
            self._score_elapsed(series_id, series, record, out)
            self._bins.trim(series_id, series, spans)

        history = self._bins.history(series_id, series, spans)
        prediction = volume.predict(history, record.lessons, self._networks or shipped())
        out.forecasts.extend(message := self._message(series_id, series, history, prediction))
        forecast = message.summary
        if starts_trial:
            repeat = repeat_last(history.counts, season_bins(series.bin_s), spans.scored)
            bounds = prediction.bounds[:, : spans.scored].astype(np.float32)
            whole = spans.scored == spans.horizon
            totals = (forecast.total_low, forecast.total_high) if whole else (np.nan, np.nan)
            trial = Trial(
                forecast.id, forecast.as_of, end, bounds, repeat.astype(np.float32), totals
            )
            record.trials.append(trial)
            self._records.touch(series_id)

        until_trial = spans.trial - end % spans.trial
        soonest = min(spans.refit - end % spans.refit, until_trial)
        series.news_wanted = self._min_news
        if history.counts[-1] > series.alarm:
            soonest, series.news_wanted = min(soonest, _BINS_TO_WATCH_A_SURGE), 0.0
        expected = prediction.bounds[1, :until_trial]
        foreseen = int(expected.cumsum().searchsorted(series.news_wanted)) + 1
        latest = min(max(soonest, foreseen), until_trial)
        series.refit_at, series.stale_at = float(end + soonest), float(end + latest)
        series.alarm = 1.5 * float(message.lists["high"][:latest].max()) + 10
        packed = message.json[0] if self._tracked else b""
        self._latest.put(series_id, Latest(end, expected[:latest].copy(), packed))

    def expected(self, series_id: str, start: int, end: int) -> np.ndarray:
        """What the latest forecast said about these bins, NaN where it does not reach."""
        latest = self._latest.rows.get(series_id)
        said = latest.expected[start - latest.start : end - latest.start] if latest else np.empty(0)
        if len(said) == end - start:
            return said
        return np.concatenate([said, np.full(end - start - len(said), np.nan)])

    def drop(self, series_id: str) -> None:
        self._latest.pop(series_id)
        self._records.pop(series_id)

    def _message(
        self, series_id: str, series: Series, history: VolumeHistory, prediction: volume.Prediction
    ) -> SeriesForecast:
        as_of = series.start_of(series.end)
        low, count, high = prediction.bounds.round(3)
        last_day = history.counts[history.counts >= 0][-max(7, bins_in(DAY_S, series.bin_s)) :]
        total = round(float(count.sum()), 3)
        summary = VolumeForecast(
            id=output_id("volume_forecast", self._name, series_id, as_of, series.plans),
            series_id=series_id,
            model=MODEL,
            as_of=as_of,
            bin_s=series.bin_s,
            count=[],
            low=[],
            high=[],
            total=total,
            total_low=min(total, round(float(prediction.total_low), 3)),
            total_high=max(total, round(float(prediction.total_high), 3)),
            usual=float(last_day.sum()) / len(last_day),
            stimulus=[],
            planned_bins=prediction.planned_bins,
            hip=HipParameters(*prediction.hip),
        )
        stimulus = prediction.stimulus.round(3)
        return SeriesForecast(summary, count=count, low=low, high=high, stimulus=stimulus)

    def _score_elapsed(self, series_id: str, series: Series, record: Record, out: Outputs) -> None:
        while record.trials:
            trial = record.trials[0]
            end = trial.start + len(trial.repeat)
            if end > series.end:
                return
            del record.trials[0]
            actual = self._bins.counts.read(series_id, trial.start, end)
            if not np.isnan(actual).all():
                volume.learn(record.lessons, trial.bounds, *trial.total_bounds, actual)
                out.evaluations.append(_evaluation(series_id, series, trial, actual))


def _evaluation(
    series_id: str, series: Series, trial: Trial, actual: np.ndarray
) -> VolumeEvaluation:
    seen = ~np.isnan(actual)
    happened = actual[seen]
    low, count, high = trial.bounds[:, seen]
    return VolumeEvaluation(
        id=output_id("volume_evaluation", trial.forecast_id),
        forecast_id=trial.forecast_id,
        series_id=series_id,
        model=MODEL,
        as_of=trial.as_of,
        bin_s=series.bin_s,
        scored_bins=len(happened),
        missing_bins=len(actual) - len(happened),
        actual=float(happened.sum()),
        published=_errors(count, happened),
        repeat=_errors(trial.repeat[seen], happened),
        coverage=int(np.count_nonzero((low <= happened) & (happened <= high))) / len(happened),
    )


def _errors(forecast: np.ndarray, actual: np.ndarray) -> VolumeErrors:
    total, actual_total = float(forecast.sum(dtype=np.float64)), float(actual.sum())
    return VolumeErrors(
        total=round(total, 3),
        percentage_error=abs(total - actual_total) / actual_total if actual_total else None,
        mean_absolute_error=float(np.abs(forecast - actual).sum()) / len(actual),
    )
