"""The ranking of topics, which are tags and volume series, and one series in full."""

import asyncio
import math
from itertools import zip_longest
from typing import Any

import numpy as np

from stream_hawkes.engine.board import RISING_SERIES, window_bins
from stream_hawkes.engine.routing import partition_of
from stream_hawkes.engine.series_forecaster import Record
from stream_hawkes.stores.series import StoredSeries, read_series
from stream_hawkes.web.alerts import Feed
from stream_hawkes.web.reader import Json, NotFound, Reader, Wanted

_SPARKLINE_BINS = 60
_MOST_BINS = 2016


async def rising_topics(reader: Reader, feed: Feed, wanted: Wanted) -> list[Json]:
    spikes = feed.under_way["spike"]
    ranked = await reader.ranked(RISING_SERIES)
    series_ids = [*filter(spikes.__contains__, ranked), *spikes]
    if wanted.only != "alerts":
        series_ids += ranked
        if wanted.search:
            series_ids += [wanted.search, "#" + wanted.search.lstrip("#").lower()]
    series_ids = [
        key for key in dict.fromkeys(series_ids) if not wanted.search or wanted.matches(key)
    ]

    # Series may have expired since they were ranked.
    rows: list[Json] = []
    while series_ids and (room := wanted.limit - len(rows)):
        tried, series_ids = series_ids[:room], series_ids[room:]
        found = await asyncio.gather(*(_find(reader, key, _SPARKLINE_BINS) for key in tried))
        rows += [_topic(key, at[1], feed) for key, at in zip(tried, found, strict=True) if at]
    return sorted(rows, key=_urgency, reverse=True)


def _urgency(row: Json) -> tuple[bool, float]:
    growth = row["expected_growth"]
    return bool(row["alert"]), -math.inf if growth is None else growth / row["window_s"]


async def _find(reader: Reader, series_id: str, bins: int) -> tuple[str, StoredSeries] | None:
    """The series, with the name of the engine that keeps it."""
    partition = partition_of(series_id, reader.partitions)
    for name in ("tags", "volumes") if series_id.startswith("#") else ("volumes",):
        if series := await read_series(reader.store, partition, name, series_id, bins):
            return name, series
    return None


def _end(series: StoredSeries) -> float:
    return series.start + len(series.counts) * series.bin_s


def _summary(series_id: str, series: StoredSeries, feed: Feed) -> tuple[Json, list[float]]:
    """Also returns the forecast counts of the bins that are still to come."""
    forecast, bins = series.forecast, window_bins(series.bin_s)
    elapsed = round((_end(series) - forecast.as_of) / series.bin_s) if forecast else 0
    ahead = forecast.count[elapsed:] if forecast else []
    usual = bins * forecast.usual if forecast else None
    upcoming = bins * sum(ahead[:bins]) / len(ahead[:bins]) if ahead else None
    summary = {
        "series_id": series_id,
        "bin_s": series.bin_s,
        "window_s": bins * series.bin_s,
        "usual": usual,
        "next": upcoming,
        "expected_growth": None if upcoming is None or usual is None else upcoming - usual,
        "alert": feed.severity("spike", series_id),
    }
    return summary, ahead


def _topic(series_id: str, series: StoredSeries, feed: Feed) -> Json:
    summary, ahead = _summary(series_id, series, feed)
    return summary | {"seen": series.counts.tolist(), "expected": ahead[: _SPARKLINE_BINS // 3]}


async def series_detail(reader: Reader, feed: Feed, series_id: str) -> Json:
    found = await _find(reader, series_id, _MOST_BINS)
    if found is None:
        raise NotFound(
            "No series has this id. A tag becomes one when it is mentioned often, and an idle "
            "series is forgotten."
        )
    name, series = found
    records, (alerts, _) = await asyncio.gather(
        reader.rows(f"{name}_trials", Record, [series_id]), feed.about("spike", series_id)
    )
    trials = records[series_id].trials if records else []
    return _summary(series_id, series, feed)[0] | {
        "start": series.start,
        "count": series.counts.tolist(),
        "stimulus": [] if np.isnan(series.stimulus).all() else series.stimulus.tolist(),
        "forecast": series.forecast,
        "earlier": [
            {"as_of": trial.as_of, "count": trial.bounds[1].astype(float).round(3).tolist()}
            for trial in trials
            if series.forecast and trial.as_of < series.forecast.as_of
        ],
        "alerts": alerts,
    }


def series_table(series: Json) -> list[Json]:
    """The observed bins, then the latest forecast's, as rows."""
    curves: list[Any] = [("observed", series["start"], series["count"], series["stimulus"], [], [])]
    if ahead := series["forecast"]:
        curves.append(("forecast", ahead.as_of, ahead.count, ahead.stimulus, ahead.low, ahead.high))
    return [
        {"curve": curve, "time": start + index * series["bin_s"]}
        | dict(zip(("count", "stimulus", "low", "high"), values, strict=True))
        for curve, start, *columns in curves
        for index, values in enumerate(zip_longest(*columns))
    ]
