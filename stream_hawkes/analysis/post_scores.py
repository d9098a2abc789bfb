"""Forecasts of posts next to what happened, and the scores that follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream_hawkes.analysis.table import Table

MODEL_NAMES = {
    "adaptive": "Adaptive",
    "sehp": "SEHP",
    "rpp": "RPP",
    "no_growth": "No growth",
    "constant_ratio": "Constant ratio",
}
TOLERANCE = 0.2

# By the count at the forecast: bands of final size would select on the outcome.
_BAND_EDGES = (1, 30, 100, 300, 1000, np.inf)


class Score(NamedTuple):
    """Over every post and hourly horizon. Errors are fractions of the actual count."""

    model: str
    band: str
    posts: int
    mape: float
    median_error: float
    accuracy: float
    coverage: float | None


@dataclass(frozen=True)
class ScoredPosts:
    """A row for each post, in time order, and a column for each of `ages_h`."""

    ids: np.ndarray
    as_of: np.ndarray
    observed: np.ndarray
    history: np.ndarray  # the actual count at every whole hour from 0
    ages_h: np.ndarray
    forecasts: dict[str, np.ndarray]
    low: np.ndarray
    high: np.ndarray

    @property
    def actual(self) -> np.ndarray:
        return self.history[:, self.ages_h]

    def errors(self, model: str) -> np.ndarray:
        return np.abs(self.forecasts[model] - self.actual) / self.actual

    def covered(self) -> np.ndarray:
        return (self.low <= self.actual) & (self.actual <= self.high)

    def scores(self) -> list[Score]:
        """Each model over all posts, as band "all", and then within each band of size."""
        scores = []
        for band, rows in self._bands():
            for model in self.forecasts:
                errors = self.errors(model)[rows]
                coverage = float(self.covered()[rows].mean()) if model == "adaptive" else None
                figures = errors.mean(), np.median(errors), np.mean(errors <= TOLERANCE)
                mape, median, accuracy = map(float, figures)
                scores.append(Score(model, band, len(errors), mape, median, accuracy, coverage))
        return scores

    def _bands(self) -> Iterator[tuple[str, np.ndarray]]:
        yield "all", np.ones(len(self.ids), bool)
        for least, beyond in pairwise(_BAND_EDGES):
            if (rows := (least <= self.observed) & (self.observed < beyond)).any():
                least = self.observed.min() if least == 1 else least
                yield f"{least}-{beyond - 1}" if beyond < np.inf else f"{least}+", rows


def model_table(scores: list[Score]) -> Table:
    rows = [
        [MODEL_NAMES[score.model], *map(_shown, score[3:])]
        for score in scores
        if score.band == "all"
    ]
    return Table(["Model", "MAPE", "Median error", "Accuracy", "Coverage"], rows)


def band_table(scores: list[Score]) -> Table:
    """Each model's MAPE, and the adaptive model's coverage."""
    rows = []
    for ours in (score for score in scores if score.model == "adaptive" and score.band != "all"):
        mapes = (_shown(score.mape) for score in scores if score.band == ours.band)
        rows.append([ours.band, f"{ours.posts:,}", *mapes, _shown(ours.coverage)])
    return Table(["Forwards observed", "Posts", *MODEL_NAMES.values(), "Coverage"], rows)


def _shown(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}" if figure < 100 else f"{figure:,.0f}"
