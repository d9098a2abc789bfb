"""Turn a series' closed bins into spike episodes: a start, at most two escalations, and an end."""

import math

import msgspec
import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.messages.alerts import SEVERITIES, Alert, Status
from stream_hawkes.messages.base import output_id
from stream_hawkes.models.spikes import SpikeHistory, new_history, score_bins

# The strength that each severity needs, in thresholds.
_SEVERITY_STRENGTHS = (1.0, 3.0, 10.0)
# An episode ends once the strength has stayed below CALM for this long, and for two bins.
_CALM = 0.5
_CALM_S = 4 * 3600


class Episode(msgspec.Struct, array_like=True, gc=False):
    start: float
    severity: int
    peak: float
    last_raised: float


class SpikeWatch(msgspec.Struct, array_like=True, gc=False):
    bin_s: float
    history: SpikeHistory
    episode: Episode | None = None


def new_watch(bin_s: float) -> SpikeWatch:
    return SpikeWatch(float(bin_s), new_history())


def observe(
    watch: SpikeWatch,
    series_id: str,
    bin_starts: np.ndarray,
    counts: np.ndarray,
    expected: np.ndarray,
    rules: Rules,
    out: Outputs,
) -> None:
    """Take newly closed bins in order. A NaN count is missing; a NaN forecast was never made."""
    threshold = rules.spike.threshold
    scores = score_bins(
        watch.history, watch.bin_s, bin_starts, counts, expected, rules.spike.min_excess / threshold
    )
    if not (watch.episode or (scores[:, 0] > threshold).any()):
        return
    for row, (strength, usual, span) in enumerate(scores.tolist()):
        starts = strength > threshold and rules.watch.covers_series(series_id)
        if starts or (watch.episode and not math.isnan(strength)):
            time, count = float(bin_starts[row]), float(counts[row])
            if step := _step(watch, time, count, strength / threshold):
                out.alerts.append(_alert(series_id, watch.bin_s, *step, time, count, usual, span))


def _step(
    watch: SpikeWatch, time: float, count: float, strength: float
) -> tuple[Episode, Status] | None:
    severity = sum(strength > needed for needed in _SEVERITY_STRENGTHS[1:])
    episode = watch.episode
    if episode is None:
        watch.episode = Episode(time, severity, count, time)
        return watch.episode, "started"

    episode.peak = max(episode.peak, count)
    if strength > _CALM:
        episode.last_raised = time
    if severity > episode.severity:
        episode.severity = severity
        return episode, "escalated"
    if time - episode.last_raised >= max(_CALM_S, 2 * watch.bin_s):
        watch.episode = None
        return episode, "ended"
    return None


def _alert(
    series_id: str,
    bin_s: float,
    episode: Episode,
    status: Status,
    time: float,
    count: float,
    expected: float,
    span_bins: float,
) -> Alert:
    why = f"{_number(count)} in {_duration(bin_s)}, against {_number(expected)} expected"
    if status == "ended":
        lasted = _duration(episode.last_raised + bin_s - episode.start)
        why = f"Calm again: {why}. It lasted {lasted} and peaked at {_number(episode.peak)}"
    elif span_bins > 1:
        why += f", and far above its rhythm over the last {_duration(span_bins * bin_s)}"
    severity = SEVERITIES[episode.severity]
    return Alert(
        id=output_id("spike", series_id, episode.start, status, severity),
        kind="spike",
        episode=output_id("spike", series_id, episode.start),
        status=status,
        severity=severity,
        time=episode.start,
        step_time=time,
        why=why + ".",
        observed=count,
        expected=round(expected, 3),
        series_id=series_id,
        bin_s=bin_s,
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 1):g}"


def _duration(seconds: float) -> str:
    if seconds >= 86400:
        return f"{round(seconds / 86400, 1):g} d"
    return f"{round(seconds / 3600, 1):g} h" if seconds >= 3600 else f"{seconds / 60:.0f} min"
