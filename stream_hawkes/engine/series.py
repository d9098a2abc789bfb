"""Counts per bin in; forecasts, evaluations and spike alerts out.

The rules for a row, which docs/volumes.md spells out:

- A bin that no row names is missing, not zero.
- A row for an earlier bin fills or corrects it while that bin is still kept. Later forecasts and
  evaluations use it; the spike detector sees only each new bin's first count.
- A row with a stimulus and no count plans that bin's stimulus.
- A row that would push most of the history out waits for the next row to confirm it.

Everything is decided row by row, so batch boundaries change nothing.
"""

import math
from collections import defaultdict

import msgspec
import numpy as np

from stream_hawkes.engine import series_grid as grid
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series_expiry import Sweeps, sweep
from stream_hawkes.engine.series_forecaster import SeriesForecaster
from stream_hawkes.engine.series_rows import Bins, Row, Series, Spans, spans_of
from stream_hawkes.engine.spike_alerts import new_watch, observe
from stream_hawkes.engine.state import State
from stream_hawkes.errors import InputError
from stream_hawkes.events import Events
from stream_hawkes.messages.base import reject
from stream_hawkes.messages.volumes import VolumeForecast
from stream_hawkes.models.volume import MIN_OBSERVED_BINS
from stream_hawkes.models.volume_history import HOUR_S, VolumeHistory
from stream_hawkes.models.volume_network import Networks
from stream_hawkes.settings import Settings

_UNBROKEN_GAP_BINS = 12
_PLANS_ANSWERED = (1, 8, 64, 512)
_WIDE_PLANS_ANSWERED = 100


class NotEnoughHistory(InputError):
    """The series cannot be forecast yet."""


class SeriesEngine:
    """The series of one partition. Its tables' names start with `name`.

    `networks` stands in for the shipped correction, to score one that has not seen these series.
    With `min_news`, a periodic refit waits until that many counts have come or were forecast.
    """

    def __init__(
        self,
        settings: Settings,
        state: State,
        name: str,
        rules: Rules,
        networks: Networks | None = None,
        min_news: float = 0.0,
    ) -> None:
        self._settings = settings
        self._rules = rules
        self._heads = state.table(name, Series)
        self._bins = Bins(state, name)
        self._forecaster = SeriesForecaster(state, name, self._bins, networks, min_news)
        self._sweeps = state.table(f"{name}_sweeps", Sweeps)
        # Within a batch: each series' newest counts, not yet stored or shown to the detector.
        self._appended: defaultdict[str, list[float]] = defaultdict(list)

    @property
    def series_ids(self) -> list[str]:
        return sorted(self._heads.rows)

    def process(self, events: Events, out: Outputs) -> None:
        """Take VOLUME rows in arrival order."""
        if not len(events):
            return
        sweeps = self._sweeps.put("", self._sweeps.rows.get("") or Sweeps())
        columns = events.time, events.count, events.stimulus, events.bin_s
        rows = zip(*(c.tolist() for c in (*columns, events.source, events.position)), strict=True)
        heads, plain = self._heads.rows, grid.plain_counts(events).tolist()
        for series_id, row, is_plain, received_at in zip(
            events.key.tolist(), rows, plain, events.received_at.tolist(), strict=True
        ):
            series = heads.get(series_id)
            if is_plain and series and series.awaits(row):
                self._append(series_id, series, [row[1]], out)
            elif not (series := self._take_checked(series_id, row, received_at, out)):
                continue
            series.heard_in_sweep, series.heard_at = sweeps.number, sweeps.present
            sweeps.rows_left -= 1
            if not sweeps.rows_left:
                for idle in sorted(sweep(sweeps, heads, self._expiry_s)):
                    self._expire(idle, out)
        for series_id in list(self._appended):
            self._flush(series_id, out)

    def process_run(
        self, series_id: str, time: float, bin_s: float, counts: list[float], out: Outputs
    ) -> None:
        """Take the counts of consecutive bins, for a series that its feeder drops when idle."""
        for at, count in enumerate(counts):
            row = time + at * bin_s, float(count), math.nan, bin_s, "", 0
            if (series := self._heads.rows.get(series_id)) and series.awaits(row):
                self._append(series_id, series, counts[at:], out)
                break
            self._take_checked(series_id, row, math.inf, out)
            # A feeder's own corrections say nothing about the input.
            del out.skipped[grid.REPLACED]
        self._flush(series_id, out)

    def forecast(
        self, series_id: str, planned: np.ndarray | None = None, as_of: float | None = None
    ) -> VolumeForecast:
        """Forecast from the series' newest bin on. Raises NotEnoughHistory. Changes no state.

        `planned` replaces the stored plan and the horizon: a stimulus, or NaN, for each bin.
        `as_of` is the start of a later bin to forecast from. The bins before it are missing.
        """
        history, series = self.history(series_id), self._heads.rows[series_id]
        if (
            as_of is not None
            and (end := round((as_of - series.origin) / series.bin_s)) > series.end
        ):
            series = msgspec.structs.replace(series, end=end)
            history = self._bins.history(series_id, series, self._spans(series))
        if planned is not None:
            history = history._replace(planned=planned)
        return self._forecaster.forecast(series_id, series, history)

    def history(self, series_id: str) -> VolumeHistory:
        """What a forecast would rest on. Raises NotEnoughHistory."""
        series = self._heads.rows.get(series_id, Series())
        if series.held and not series.bin_s:
            raise NotEnoughHistory(
                f"not enough history to tell the bin width: {grid.SAY_THE_WIDTH}"
            )
        if series.observed < MIN_OBSERVED_BINS:
            raise NotEnoughHistory(
                f"not enough history: {series.observed} of the {MIN_OBSERVED_BINS} bins needed"
            )
        return self._bins.history(series_id, series, self._spans(series))

    def note_unforecast(self, out: Outputs) -> None:
        """At the end of the input, count the series that never got a forecast, by reason."""
        for series in self._heads.rows.values():
            if not series.bin_s:
                out.skipped[f"series of unknown bin width: {grid.SAY_THE_WIDTH}"] += 1
            elif series.observed < MIN_OBSERVED_BINS:
                out.skipped["series with not enough history"] += 1

    def bin_s_of(self, series_id: str) -> float:
        """0 until its rows have shown it."""
        return self._heads.rows.get(series_id, Series()).bin_s

    def waiting_rows(self, series_id: str) -> list[Row]:
        """Rows that are neither used nor rejected until the series' next row arrives."""
        return self._heads.rows[series_id].held

    def drop(self, series_id: str) -> None:
        series = self._heads.pop(series_id)
        if series and series.bin_s:
            self._bins.drop(series_id, series, self._spans(series))
            self._forecaster.drop(series_id)

    def _spans(self, series: Series) -> Spans:
        given = self._settings
        return spans_of(series.bin_s, given.horizon, given.series_refit, given.series_expiry)

    def _expiry_s(self, series: Series) -> float:
        if not series.bin_s:
            return max(self._settings.series_expiry, grid.LONGEST_WAIT_FOR_WIDTH_S)
        return self._spans(series).expiry * series.bin_s

    def _expire(self, series_id: str, out: Outputs) -> None:
        self._flush(series_id, out)
        series = self._heads.rows[series_id]
        for row in series.held:
            _reject_held(series_id, series, row, out)
        self.drop(series_id)
        out.skipped["idle series forgotten"] += 1

    def _start(self, series_id: str, bin_s: float, origin: float, out: Outputs) -> Series:
        self._flush(series_id, out)
        self.drop(series_id)
        series = Series(float(bin_s), origin, new_watch(bin_s), unbroken_since=origin)
        return self._heads.put(series_id, series)

    def _take_checked(
        self, series_id: str, row: Row, received_at: float, out: Outputs
    ) -> Series | None:
        """Take any row. Returns its series, unless the row was empty or one was rejected."""
        if fault := grid.fault_in(row, received_at):
            _reject(series_id, row, *fault, out)
            return None
        if math.isnan(row[1]) and math.isnan(row[2]):
            return None
        rejected = len(out.rejected)
        self._take(series_id, row, out)
        self._heads.touch(series_id)
        return self._heads.rows[series_id] if len(out.rejected) == rejected else None

    def _take(self, series_id: str, row: Row, out: Outputs) -> None:
        series = self._heads.rows.get(series_id)
        if series is None or not series.bin_s:
            return self._find_width(series_id, series, row, out)
        time, count, _, bin_s, _, _ = row
        if bin_s != series.bin_s and not math.isnan(bin_s):
            detail = f"bin_s is {bin_s:g}, but the series has bins of {series.bin_s:g} s"
            return _reject(series_id, row, "bin width changed", detail, out)

        spans = self._spans(series)
        index = grid.index_of(series, time)
        counted = not math.isnan(count)
        fits = index is not None and abs(index - series.end) <= spans.recent // 2
        if counted and series.held and self._settle_held(series_id, series, row, fits, out):
            self._take(series_id, row, out)
        elif counted and not fits and _might_be_right(series, spans, time):
            series.held = [row]
        elif index is None:
            _reject_off_grid(series_id, series, row, out)
        else:
            self._store(series_id, series, spans, index, row, out)

    def _find_width(self, series_id: str, series: Series | None, row: Row, out: Outputs) -> None:
        time, _, _, bin_s, _, _ = row
        rows = [*series.held, row] if series else [row]
        stated = self._settings.bin if math.isnan(bin_s) else bin_s
        if found := (stated, time) if stated else grid.find_grid([r[0] for r in rows]):
            self._start(series_id, *found, out)
            for held in rows:
                self._take(series_id, held, out)
            return
        series = self._heads.put(series_id, Series(origin=time, unbroken_since=time, held=rows))
        if len(rows) >= grid.MAX_ROWS_TO_FIND_WIDTH:
            _reject_held(series_id, series, rows.pop(0), out)

    def _settle_held(
        self, series_id: str, series: Series, row: Row, fits: bool, out: Outputs
    ) -> bool:
        """Accept the held row if `row` goes on from it, and say so. Otherwise reject it."""
        held = series.held.pop()
        if fits or row[0] <= held[0] or not grid.on_grid(row[0], held[0], series.bin_s):
            _reject_held(series_id, series, held, out)
            return False
        spans = self._spans(series)
        index = grid.index_of(series, held[0])
        if index is None or not 0 <= index - series.end <= spans.expiry:
            only_row = series.only_row
            series, index = self._start(series_id, series.bin_s, held[0], out), 0
            if only_row:
                _reject_held(series_id, series, only_row, out)
            else:
                out.skipped["series begun afresh after a leap in time"] += 1
        self._store(series_id, series, spans, index, held, out)
        return True

    def _store(
        self, series_id: str, series: Series, spans: Spans, index: int, row: Row, out: Outputs
    ) -> None:
        time, count, stimulus, _, _, _ = row
        if index < series.first:
            if index < series.end - spans.recent:
                detail = f"{grid.as_text(time)} is before the last {spans.recent} bins"
                return _reject(series_id, row, "bin too late", detail, out)
            series.first_block = index // spans.block
            series.first = series.first_block * spans.block
        elif math.isnan(count) and index >= series.end + max(spans.horizon, spans.recent):
            detail = f"plans reach {max(spans.horizon, spans.recent)} bins past the newest count"
            return _reject(series_id, row, "plan too far ahead", detail, out)

        planned = False
        if not math.isnan(stimulus):
            planned = self._bins.stimulus.set(series_id, index, stimulus) != stimulus
            if series.stimulus_end is None or index >= series.stimulus_end:
                series.stimulus_end = index + 1
        if math.isnan(count):
            if planned and 0 <= index - series.end < spans.horizon:
                self._replan(series_id, series, spans, index, out)
            return
        if not series.observed:
            series.end = index
        series.only_row = None if series.observed else row
        if index == series.end and grid.on_grid(time, series.origin, series.bin_s):
            return self._append(series_id, series, [count], out)

        self._flush(series_id, out)
        if index < series.end:
            if math.isnan(earlier := self._bins.counts.set(series_id, index, count)):
                series.observed += 1
            elif earlier != count:
                out.skipped[grid.REPLACED] += 1
            return
        if not grid.on_grid(time, series.origin, series.bin_s):
            grid.follow_clocks(series, index, time)
        if index > series.end + _UNBROKEN_GAP_BINS:
            series.unbroken_since = time
        self._appended[series_id] = [math.nan] * (index - series.end)
        series.end = index
        self._append(series_id, series, [count], out)

    def _append(self, series_id: str, series: Series, counts: list[float], out: Outputs) -> None:
        """Take the counts of the bins from `series.end` on."""
        for count in counts:
            self._appended[series_id].append(count)
            series.end = end = series.end + 1
            series.observed += 1
            series.plans = 0
            series.news_wanted = wanted = series.news_wanted - count
            due = end >= (series.stale_at if wanted > 0 else series.refit_at)
            if (due or count > series.alarm) and series.observed >= MIN_OBSERVED_BINS:
                self._publish(series_id, series, self._spans(series), out)

    def _replan(
        self, series_id: str, series: Series, spans: Spans, index: int, out: Outputs
    ) -> None:
        """Answer a changed plan at once. Where bins are narrow, most changes wait for a count."""
        series.plans += 1
        due = series.plans in _PLANS_ANSWERED or index == series.end + spans.horizon - 1
        due |= series.bin_s > HOUR_S and series.plans <= _WIDE_PLANS_ANSWERED
        if due and series.observed >= MIN_OBSERVED_BINS:
            self._publish(series_id, series, spans, out)
        else:
            series.refit_at = series.stale_at = -math.inf

    def _publish(self, series_id: str, series: Series, spans: Spans, out: Outputs) -> None:
        self._flush(series_id, out)
        self._forecaster.publish(series_id, series, spans, out)

    def _flush(self, series_id: str, out: Outputs) -> None:
        """Store the appended bins, and show them to the detector with what was forecast."""
        if not (appended := self._appended.pop(series_id, None)):
            return
        series, counts = self._heads.rows[series_id], np.array(appended, float)
        start = series.end - len(counts)
        self._bins.counts.write(series_id, start, counts)
        self._heads.touch(series_id)
        starts = series.origin + series.bin_s * np.arange(start, series.end)
        expected = self._forecaster.expected(series_id, start, series.end)
        assert series.watch is not None
        observe(series.watch, series_id, starts, counts, expected, self._rules, out)


def _might_be_right(series: Series, spans: Spans, time: float) -> bool:
    """A leap ahead may be real, and a series' only row so far may be the wrong one."""
    return series.observed <= 1 or time > series.start_of(series.end + spans.recent // 2)


def _reject(series_id: str, row: Row, reason: str, detail: str, out: Outputs) -> None:
    out.rejected.append(reject(reason, f"series {series_id}: {detail}", *row[4:]))


def _reject_off_grid(series_id: str, series: Series, row: Row, out: Outputs) -> None:
    detail = (
        f"{grid.as_text(row[0])} is not a whole number of {series.bin_s:g} s bins "
        f"from {grid.as_text(series.origin)}. Give each count its bin's start as its time"
    )
    _reject(series_id, row, "bin off the grid", detail, out)


def _reject_held(series_id: str, series: Series, row: Row, out: Outputs) -> None:
    if not series.bin_s:
        detail = f"its rows are not evenly spaced: {grid.SAY_THE_WIDTH}"
        _reject(series_id, row, "unknown bin width", detail, out)
    elif grid.index_of(series, row[0]) is None:
        _reject_off_grid(series_id, series, row, out)
    else:
        detail = f"{grid.as_text(row[0])} is far from its other bins, and no row went on from it"
        _reject(series_id, row, "bin far from the others", detail, out)
