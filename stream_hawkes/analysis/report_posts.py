"""The HTML report of `evaluate` for posts, and the plot of `forecast`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from stream_hawkes.analysis.evaluate_posts import PostEvaluation
from stream_hawkes.analysis.post_scores import (
    MODEL_NAMES,
    TOLERANCE,
    ScoredPosts,
    band_table,
    model_table,
)
from stream_hawkes.analysis.report import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    Section,
    save_figure,
    styled,
    write_page,
)
from stream_hawkes.analysis.table import shortened
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.history import LIFETIME_H, Cascade

_LINES: dict[str, dict] = {
    "adaptive": {"color": BLUE, "linewidth": 2.4, "zorder": 3},
    "sehp": {"color": ORANGE},
    "rpp": {"color": PURPLE},
    "no_growth": {"color": GREY, "linestyle": "--"},
    "constant_ratio": {"color": GREEN, "linestyle": "-."},
}
_EXAMPLE_PERCENTILES = (10, 30, 50, 70, 90, 99)
_POSTS_PER_POINT, _MOST_POINTS = 30, 20


def write_report(path: str | Path, evaluation: PostEvaluation, posts: ScoredPosts) -> None:
    scores = posts.scores()
    with styled():
        sections = [
            Section(
                "Scores",
                "An error is a fraction of the actual count, taken for every post and hour. MAPE "
                "is their mean, accuracy the share within 20%, and coverage the share of counts "
                "inside the 80% interval. The constant ratio is learned from earlier posts.",
                tables=[model_table(scores)],
            ),
            Section(
                "By horizon",
                "The paper's two figures. RPP's mean can be ruled by a few exploding forecasts.",
                figures=[_by_horizon(posts)],
            ),
            Section(
                "Calibration",
                "An honest 80% interval holds 80% of the actual counts, at every horizon and "
                "all through the stream.",
                figures=[_calibration(posts)],
            ),
            Section("MAPE by size", tables=[band_table(scores)]),
            Section(
                "Example posts",
                "Picked by the adaptive model's error, from its best tenth to its worst hundredth.",
                figures=[_examples(posts, evaluation.observe_h)],
            ),
        ]
    title = f"Forecasts of posts at {evaluation.observe_h:g} h"
    write_page(path, title, f"{evaluation.describe()} {evaluation.describe_start()}", sections)


def plot_forecasts(posts: Sequence[tuple[Forecast, Cascade]], path: str | Path) -> None:
    with styled():
        figure, panels = _panels(len(posts))
        for axes, (forecast, seen) in zip(panels, posts, strict=True):
            ages_h = np.linspace(0, forecast.age_h, 400)
            axes.plot(ages_h, seen.count_by(ages_h), color=INK, label="Observed")
            if forecast.age_h < LIFETIME_H:
                curves = forecast.count, forecast.low, forecast.high
                _draw_forecast(axes, forecast.age_h, forecast.observed, forecast.ages_h, *curves)
            title = f"{shortened(forecast.post_id, 20)}: {forecast.count[-1]:,.0f}"
            _finish_panel(axes, title)
        _legend(figure, panels[0])
        save_figure(figure, path)


def _by_horizon(posts: ScoredPosts) -> Figure:
    figure = Figure((9.4, 3.6))
    mape, accuracy = figure.subplots(1, 2)
    errors = {model: posts.errors(model) for model in MODEL_NAMES}
    ceiling = 1.3 * max(errors[model].mean(0).max() for model in ("adaptive", "no_growth")) + 0.04
    for model, error in errors.items():
        label = MODEL_NAMES[model] + " (MAPE runs off the scale)" * int(
            error.mean(0).max() > ceiling
        )
        line = _LINES[model] | {"marker": "o" if len(posts.ages_h) == 1 else ""}
        mape.plot(posts.ages_h, error.mean(0), label=label, **line)
        accuracy.plot(posts.ages_h, (error <= TOLERANCE).mean(0), **line)
    mape.set(title="MAPE: lower is better", ylim=(0, ceiling))
    accuracy.set(title="Accuracy: higher is better", ylim=(0, 1.02))
    for axes in mape, accuracy:
        _label_ages(axes)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend(figure, mape)
    return figure


def _calibration(posts: ScoredPosts) -> Figure:
    figure = Figure((9.4, 3.3))
    by_age, by_order = figure.subplots(1, 2, sharey=True)
    points = min(max(len(posts.ids) // _POSTS_PER_POINT, 1), _MOST_POINTS)
    groups = np.array_split(np.arange(len(posts.ids)), points)
    for label, color, cases in (
        ("Inside the interval", BLUE, posts.covered()),
        ("Above it", ORANGE, posts.actual > posts.high),
        ("Below it", GREEN, posts.actual < posts.low),
    ):
        by_age.plot(posts.ages_h, cases.mean(0), color=color, label=label, marker=".", markersize=3)
        shares = [cases[rows].mean() for rows in groups]
        by_order.plot([rows[-1] + 1 for rows in groups], shares, color=color, marker=".")
    for axes in by_age, by_order:
        axes.axhline(0.8, color=GREY, linestyle=":", label="80%")
    by_age.set(title="By horizon", ylim=(0, 1.02))
    by_age.yaxis.set_major_formatter(PercentFormatter(1))
    _label_ages(by_age)
    by_order.set(title="Through the stream", xlabel="Posts scored", xlim=(0, None))
    by_order.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _legend(figure, by_age)
    return figure


def _examples(posts: ScoredPosts, observe_h: float) -> Figure:
    errors = posts.errors("adaptive").mean(1)
    ranks = np.unique(np.array(_EXAMPLE_PERCENTILES) * len(errors) // 100)
    figure, panels = _panels(len(ranks))
    for axes, row in zip(panels, np.argsort(errors)[ranks], strict=True):
        axes.plot(posts.history[row], color=INK, label="Actual", zorder=4)
        curves = posts.forecasts["adaptive"][row], posts.low[row], posts.high[row]
        _draw_forecast(axes, observe_h, posts.observed[row], posts.ages_h, *curves)
        sehp = np.append(posts.observed[row], posts.forecasts["sehp"][row])
        axes.plot(np.append(observe_h, posts.ages_h), sehp, label="SEHP", **_LINES["sehp"])
        _finish_panel(axes, f"{shortened(posts.ids[row], 20)}: {errors[row]:.0%} off")
    _legend(figure, panels[0])
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure((9.4, 4.5 if count == 1 else 0.4 + 2.7 * rows))
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _draw_forecast(
    axes: Axes, age_h: float, observed: int, ages_h: ArrayLike, *curves: ArrayLike
) -> None:
    ages = np.append(age_h, ages_h)
    count, low, high = (np.append(observed, curve) for curve in curves)
    axes.plot(ages, count, color=BLUE, label="Forecast")
    axes.fill_between(ages, low, high, color=BLUE, alpha=0.15, linewidth=0, label="80% interval")


def _finish_panel(axes: Axes, title: str) -> None:
    axes.set(title=title, xlim=(0, LIFETIME_H), ylim=(0, max(axes.get_ylim()[1], 1)))
    axes.set_ylabel("Forwards")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _label_ages(axes, every_h=12)


def _label_ages(axes: Axes, every_h: int = 6) -> None:
    axes.set_xlabel("Age of the post, in hours")
    axes.xaxis.set_major_locator(MultipleLocator(every_h))


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
