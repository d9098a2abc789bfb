"""How well the stream's forecasts have done, over all partitions."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import astuple

from stream_hawkes.engine.board import SCORES, SERIES_SCORE, SeriesScore
from stream_hawkes.engine.outputs import Score
from stream_hawkes.engine.state import row_decoder
from stream_hawkes.web.reader import Json, Reader

Sums = TypeVar("Sums", Score, SeriesScore)


async def accuracy(reader: Reader) -> Json:
    reads = (reader.store.get_all(number, SCORES) for number in range(reader.partitions))
    by_age_s = defaultdict(list)
    for table in await asyncio.gather(*reads):
        for age_s, row in table.items():
            by_age_s[int(age_s)].append(row_decoder(Score)(row))
    series = [score for score in await reader.each(SERIES_SCORE, SeriesScore) if score]
    return {
        "ages": [_means(age_s, _total(scores)) for age_s, scores in sorted(by_age_s.items())],
        "series": _series_means(_total(series)) if any(each.actual for each in series) else None,
    }


def _total(scores: Sequence[Sums]) -> Sums:
    return type(scores[0])(*map(sum, zip(*map(astuple, scores), strict=True)))


def _means(age_s: int, score: Score) -> Json:
    return {
        "age_h": age_s / 3600,
        "finished": score.finished,
        "published_mape": score.published_error / score.hours,
        "sehp_mape": score.sehp_error / score.hours,
        "no_growth_mape": score.no_growth_error / score.hours,
        "published_accuracy": score.published_hits / score.hours,
        "sehp_accuracy": score.sehp_hits / score.hours,
        "no_growth_accuracy": score.no_growth_hits / score.hours,
        "coverage": score.covered / score.hours,
    }


def _series_means(score: SeriesScore) -> Json:
    return {
        "finished": score.finished,
        "published_error": score.published_error / score.actual,
        "repeat_error": score.repeat_error / score.actual,
        "coverage": score.covered / score.bins,
    }
