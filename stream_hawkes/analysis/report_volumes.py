"""Figures of series' forecasts, and the page that `evaluate --report` writes."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, PercentFormatter

from stream_hawkes.analysis import report
from stream_hawkes.analysis.forecast_volumes import span_text
from stream_hawkes.analysis.report import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, Section
from stream_hawkes.analysis.score_volumes import (
    DEFAULT,
    DEFAULT_PLANNED,
    HIP_BINS,
    PUBLISHED_HIP,
    Case,
    percentage_errors,
)
from stream_hawkes.analysis.table import shortened
from stream_hawkes.messages.volumes import VolumeForecast
from stream_hawkes.models.volume_history import DAY_S, HOUR_S

if TYPE_CHECKING:
    from stream_hawkes.analysis.evaluate_volumes import Comparison

_COLOURS = {DEFAULT: BLUE, DEFAULT_PLANNED: GREEN, PUBLISHED_HIP: ORANGE}
_EXAMPLE_PERCENTILES = (10, 25, 45, 55, 75, 90)
_MOST_ON_MAP = 400


class Panel(NamedTuple):
    forecast: VolumeForecast
    past: np.ndarray
    actual: np.ndarray | None = None
    hip: np.ndarray | None = None  # its fit and then its forecast, ending with the horizon


def write_report(path: str | Path, comparisons: Sequence["Comparison"], notes: str) -> None:
    sections = [section for one in comparisons for section in _sections(one)]
    lead = f"Each forecast saw only its series' past. {notes}"
    report.write_page(path, "Forecasts of volume series", lead, sections)


def _sections(comparison: "Comparison") -> list[Section]:
    width, cases = span_text(comparison.bin_s), comparison.cases
    sections = [
        Section(
            f"Accuracy, {width} bins",
            f"{comparison.describe()} The published HIP is fitted to at most the last {HIP_BINS} "
            "bins, and is given the future stimulus if there is one. Error per bin is the absolute "
            "error as a share of the actual count, for the median series.",
            tables=[comparison.table()],
            figures=[_accuracy_figure(cases, [score.model for score in comparison.scores])],
        ),
        Section(
            f"Fit and forecast, {width} bins",
            "Examples from the default's better forecasts to its worse ones.",
            figures=[series_figure([_panel(case) for case in _examples(cases)])],
        ),
    ]
    return [*sections, _map_section(cases, width)]


def _accuracy_figure(cases: Sequence[Case], models: Sequence[str]) -> Figure:
    with report.styled():
        figure = Figure(figsize=(9.5, 3.6))
        axes = figure.subplots()
        limits, naive_colours = np.linspace(0, 1, 101), iter((GREY, PURPLE))
        for model in models:
            within = (percentage_errors(cases, model)[:, None] <= limits).mean(axis=0)
            axes.plot(limits, within, color=_COLOURS.get(model) or next(naive_colours), label=model)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Error of the total")
        axes.set_title("Share of forecasts within an error (higher is better)")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right")
    return figure


def _examples(cases: Sequence[Case]) -> list[Case]:
    order = np.argsort(percentage_errors(cases, DEFAULT))
    ranks = dict.fromkeys(len(order) * percentile // 100 for percentile in _EXAMPLE_PERCENTILES)
    return [cases[order[rank]] for rank in ranks]


def _panel(case: Case) -> Panel:
    hip = np.append(case.hip_fit.fitted, case.counts[PUBLISHED_HIP]) if case.hip_fit else None
    return Panel(case.ours[DEFAULT], case.series.counts[: case.now], case.actual, hip)


def series_figure(panels: Sequence[Panel]) -> Figure:
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    rows = math.ceil(len(panels) / columns)
    with report.styled():
        figure = Figure(figsize=(9.5, 0.5 + (2.6 if columns > 1 else 3.6) * rows))
        for number, panel in enumerate(panels):
            _draw_series(figure.add_subplot(rows, columns, number + 1), panel)
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=4
        )
    return figure


def _draw_series(axes: Axes, panel: Panel) -> None:
    forecast, horizon = panel.forecast, len(panel.forecast.count)
    past = panel.past[-max(3 * horizon if forecast.bin_s > HOUR_S else horizon, 60) :]
    unit_s, unit = (DAY_S, "Days") if horizon * forecast.bin_s > 2 * DAY_S else (HOUR_S, "Hours")
    times = np.arange(-len(past), horizon) * forecast.bin_s / unit_s
    ahead = times[len(past) :]
    seen = past if panel.actual is None else np.append(past, panel.actual)
    axes.plot(times[: len(seen)], seen, color=INK, lw=0.7, alpha=0.55, label="Actual")
    if panel.hip is not None:
        hip = np.minimum(panel.hip[-len(times) :], 1e100)
        axes.plot(times[-len(hip) :], hip, color=ORANGE, lw=1.2, label="Published HIP")
    axes.plot(ahead, forecast.count, color=BLUE, label="Default forecast", zorder=4)
    axes.fill_between(
        ahead, forecast.low, forecast.high, color=BLUE, alpha=0.18, lw=0, label="80% interval"
    )
    axes.axvline(0, color=GREY, lw=0.8, ls=":")
    top = max(np.nanmax(seen), *forecast.high, 1.0)
    if top > 15 * max(np.median(forecast.high), 3.0):
        axes.set_yscale("symlog", linthresh=1)
        axes.set_ylim(min(np.nanmin(seen), *forecast.low) / 2, 2 * top)
    else:
        axes.set_ylim(0, 1.08 * top)
    axes.yaxis.set_major_formatter(FuncFormatter(_count_text))
    axes.set(title=shortened(forecast.series_id, 32), xlabel=f"{unit} from the forecast")


def _count_text(value: float, _: object = None) -> str:
    return EngFormatter(sep="")(value) if value >= 1000 else f"{value:g}"


def _map_section(cases: Sequence[Case], width: str) -> Section:
    title = f"Endo-exo map, {width} bins"
    latest = {case.series.series_id: case.hip_fit for case in cases if case.hip_fit}
    driven = [(name, fit) for name, fit in latest.items() if np.all(np.greater(fit.mu, 0))]
    sampled = driven[:: max(1, math.ceil(len(driven) / _MOST_ON_MAP))]
    shown = [(name, fit) for name, fit in sampled if not fit.supercritical]
    if not shown:
        why = "Every fit is supercritical." if driven else "No series responds to a stimulus."
        return Section(title, f"There is nothing to place on it. {why}")

    response, mu, size = np.array(
        [(fit.endogenous_response, fit.mu, np.nansum(fit.counts)) for _, fit in shown]
    ).T
    with report.styled():
        figure = Figure(figsize=(9.5, 5))
        axes = figure.subplots()
        dots = axes.scatter(response, mu, c=size, norm="log", cmap="viridis", s=22, alpha=0.8, lw=0)
        axes.set(xscale="log", yscale="log", xlabel="Endogenous response")
        axes.set_ylabel("μ: counts per unit of stimulus")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(_count_text))
            axis.set_minor_formatter(FuncFormatter(_minor_text(axis.get_view_interval())))
        figure.colorbar(dots, label="Counts fitted", format=FuncFormatter(_count_text))
        for row in np.argsort(-response * mu)[:3]:
            label, place = shortened(shown[row][0], 20), (response[row], mu[row])
            axes.annotate(label, place, xytext=(5, 3), textcoords="offset points", fontsize=8)
    text = (
        f"The published HIP's fit of {len(shown):,} series. Viral potential is the product of the "
        "two axes, so promotion pays most at the top right. Not shown: "
        f"{len(latest) - len(driven):,} with μ = 0, {len(sampled) - len(shown):,} supercritical "
        f"fits, whose response has no end, and {len(driven) - len(sampled):,} to keep it readable."
    )
    return Section(title, text, figures=[figure])


def _minor_text(limits: Sequence[float]) -> Callable[[float, object], str]:
    """A log axis of under a decade needs its minor ticks named."""
    return _count_text if limits[1] < 10 * limits[0] else lambda *_: ""
