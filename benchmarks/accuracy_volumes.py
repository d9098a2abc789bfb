"""Accuracy of the default volume forecast, with corrections that never saw the scored series.

python benchmarks/accuracy_volumes.py youtube.csv.gz mentions.csv.gz --pyhip youtube_pyhip.csv.gz

The series are dealt into folds. Each fold is forecast, through the engine, with a correction
trained on the other folds. `--shipped` skips the training, for series that it has not seen.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pyarrow.csv

from stream_hawkes.analysis.evaluate_volumes import Comparison
from stream_hawkes.analysis.read_volumes import WholeSeries, read_whole_series
from stream_hawkes.analysis.score_volumes import Case, cases_of, percentage_errors, scores_of
from stream_hawkes.analysis.table import Table
from stream_hawkes.analysis.train_volumes import simulated_examples, train_networks
from stream_hawkes.models.volume_history import DAY_S
from stream_hawkes.models.volume_network import Networks
from stream_hawkes.settings import Settings

OBSERVED_DAYS, FORECAST_DAYS = 90, 30
FIVE_MINUTES_S, HOUR_BINS, DAY_BINS = 300, 12, 288
# Forecasts of mentions start after three days, and this far apart, so at every time of day.
STEP_BINS = 31


def folds_of(series: list[WholeSeries], folds: int) -> Iterator[tuple[list[WholeSeries], Networks]]:
    simulated = simulated_examples()
    for fold in range(folds):
        others = [one for number, one in enumerate(series) if number % folds != fold]
        yield series[fold::folds], train_networks(others, simulated)


def report_videos(cases: list[Case], pyhip_path: str | None) -> None:
    if pyhip_path:
        ids, _, totals = pyarrow.csv.read_csv(pyhip_path).to_pydict().values()
        total_of = dict(zip(ids, totals, strict=True))
        for case in cases:
            case.counts["pyhip, total only"] = np.full(
                FORECAST_DAYS, total_of[case.series.series_id] / FORECAST_DAYS
            )
    show(Comparison(DAY_S, FORECAST_DAYS, cases, scores_of(cases)))


def report_mentions(cases: list[Case]) -> None:
    show(Comparison(FIVE_MINUTES_S, DAY_BINS, cases, scores_of(cases)))
    windows = {
        "first hour": slice(HOUR_BINS),
        "whole day": slice(DAY_BINS),
        "24th hour": slice(DAY_BINS - HOUR_BINS, DAY_BINS),
    }
    rows = []
    for series_id in sorted({case.series.series_id for case in cases}):
        own = [case for case in cases if case.series.series_id == series_id]
        actual = np.array([case.actual for case in own])
        low, high = (
            np.array([getattr(c.ours["default"], b) for c in own]) for b in ("low", "high")
        )
        for name, window in windows.items():
            wrong = [
                np.array([case.counts[model] for case in own])[:, window] - actual[:, window]
                for model in ("default", "last hour's mean", "same as yesterday")
            ]
            per_bin = [np.abs(errors).mean() for errors in wrong]
            total = [np.abs(errors.sum(axis=1)).mean() for errors in wrong]
            ratios = [f"{mae[0] / rival:.2f}" for mae in (per_bin, total) for rival in mae[1:]]
            covered = ((low <= actual) & (actual <= high))[:, window].mean()
            rows.append((series_id, name, *ratios, f"{covered:.1%}"))
    print("\nThe default's mean absolute error, as a multiple of each baseline's")
    header = "Series", "Ahead", "Bin/last hour", "Bin/yesterday", "Sum/last hour", "Sum/yesterday"
    print(Table((*header, "Coverage"), rows))


def show(comparison: Comparison) -> None:
    print(f"\n{comparison.describe()}\n{comparison.table()}")
    for score in comparison.scores:
        errors = percentage_errors(comparison.cases, score.model)
        resampled = np.random.default_rng(0).choice(errors, (200, len(errors)))
        print(f"{score.model}: {np.median(errors):.4f} ± {np.median(resampled, axis=1).std():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="series of 120 days, or of 5-minute bins")
    parser.add_argument("--pyhip", help="per video: id, squared error, forecast total")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--shipped", action="store_true")
    arguments = parser.parse_args()

    series, _ = read_whole_series(arguments.files, Settings())
    videos, mentions = [], []
    for fold, networks in (
        [(series, None)] if arguments.shipped else folds_of(series, arguments.folds)
    ):
        for one in fold:
            if one.bin_s == DAY_S:
                videos += cases_of(one, [OBSERVED_DAYS], FORECAST_DAYS, Settings(), networks)
            elif one.bin_s == FIVE_MINUTES_S:
                moments = range(3 * DAY_BINS, len(one.counts) - DAY_BINS, STEP_BINS)
                mentions += cases_of(one, moments, DAY_BINS, Settings(), networks, with_hip=False)
    if videos:
        report_videos(videos, arguments.pyhip)
    if mentions:
        report_mentions(mentions)


if __name__ == "__main__":
    main()
