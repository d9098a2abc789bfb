"""`evaluate` on series: the default forecast against the published HIP and naive baselines."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from stream_hawkes.analysis.forecast_volumes import span_text
from stream_hawkes.analysis.read_volumes import WholeSeries, read_whole_series
from stream_hawkes.analysis.score_volumes import Case, Score, cases_of, scores_of
from stream_hawkes.analysis.table import Table
from stream_hawkes.engine.series_rows import spans_of
from stream_hawkes.errors import InputError
from stream_hawkes.formats.tally import Tally
from stream_hawkes.models.volume import MIN_OBSERVED_BINS
from stream_hawkes.models.volume_history import DAY_S, bins_in
from stream_hawkes.settings import Settings

_MOST_MOMENTS = 100
CAUTION = (
    "The shipped correction was trained on the ACTIVE videos and NAB's tweet counts. "
    "Scores on those series are optimistic."
)


class Comparison(NamedTuple):
    """The series of one bin width."""

    bin_s: float
    horizon: int
    cases: list[Case]
    scores: list[Score]

    def describe(self) -> str:
        series = len({case.series.series_id for case in self.cases})
        return (
            f"{series:,} series with bins of {span_text(self.bin_s)}: {len(self.cases):,} "
            f"forecast{'s' * (len(self.cases) != 1)} "
            f"of the next {span_text(self.horizon * self.bin_s)}."
        )

    def table(self) -> Table:
        header = (
            "Model", "Median error of total", "Within 20%", "Error per bin",
            "Bins in 80% interval", "Totals in it",
        )  # fmt: skip
        return Table(header, [(score.model, *map(_percent, score[2:])) for score in self.scores])


def run(
    paths: Sequence[str | Path],
    settings: Settings,
    observe_s: float | None,
    report_path: str | Path | None,
    as_json: bool,
) -> None:
    """Print the scores, and write the report if there is a path for it."""
    tally = Tally()
    series, unused_rows = read_whole_series(paths, settings, tally)
    comparisons = compare(series, settings, observe_s)
    notes = [tally.summary()] if tally.rejected or tally.skipped else []
    if unused_rows:
        notes.append(
            f"Left out {unused_rows:,} rows that are off their grid, far away or unfinished."
        )
    scored = {case.series.series_id for one in comparisons for case in one.cases}
    if len(scored) < len(series):
        notes.append(f"{len(series) - len(scored):,} series have not enough history to score.")
    if not comparisons:
        raise InputError(
            f"Not enough history: no series has {MIN_OBSERVED_BINS} bins to forecast from and a "
            "whole horizon after them. Try a shorter --horizon or --observe."
        )
    print(*notes, CAUTION, sep="\n", file=sys.stderr)
    for one in comparisons:
        if as_json:
            about = {"type": "volume_score", "bin_s": one.bin_s, "horizon_bins": one.horizon}
            for score in one.scores:
                print(msgspec.json.encode(about | score._asdict()).decode())
        else:
            print(f"\n{one.describe()}\n\n{one.table()}")
    if report_path:
        from stream_hawkes.analysis.report_volumes import write_report

        write_report(report_path, comparisons, " ".join([*notes, CAUTION]))
        print(f"Wrote {report_path}.", file=sys.stderr)


def compare(
    series: Sequence[WholeSeries], settings: Settings, observe_s: float | None
) -> list[Comparison]:
    grouped: dict[tuple[float, int], list[Case]] = defaultdict(list)
    for one in series:
        horizon = spans_of(one.bin_s, settings.horizon, None, settings.series_expiry).horizon
        moments = _moments(one, horizon, observe_s)
        grouped[one.bin_s, horizon] += cases_of(one, moments, horizon, settings)
    return [Comparison(*key, cases, scores_of(cases)) for key, cases in grouped.items() if cases]


def _moments(series: WholeSeries, horizon: int, observe_s: float | None) -> list[int]:
    """After `observe_s`, or else a horizon or more apart once three horizons have been seen."""
    last = len(series.counts) - horizon
    if observe_s is not None:
        return [now for now in [bins_in(observe_s, series.bin_s)] if now <= last]
    first = min(3 * max(horizon, bins_in(DAY_S, series.bin_s)), last)
    count = min(1 + (last - first) // horizon, _MOST_MOMENTS)
    return sorted(set(np.linspace(last, first, count).astype(int).tolist())) if last > 0 else []


def _percent(share: float | None) -> str:
    if share is None:
        return ""
    return f"{share:.1%}" if share < 10 else "over 1,000%"
