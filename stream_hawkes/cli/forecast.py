"""`stream-hawkes forecast`."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.cli.output_files import OutputFile, beside
from stream_hawkes.cli.progress import progress
from stream_hawkes.errors import InputError
from stream_hawkes.settings import ENGINE_SECTIONS, Settings
from stream_hawkes.settings.input import InputSettings

if TYPE_CHECKING:
    from stream_hawkes.analysis.forecast_posts import Outlook, OutlookEngine

_TABLE_POSTS, _PLOT_POSTS = 20, 9


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print forecast messages as JSON Lines.")
@click.option(
    "--plot",
    type=OutputFile(".png", ".svg", ".pdf"),
    help="Draw the forecasts in a .png, .svg or .pdf file.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    help=f"How many posts to show, the biggest first.  [default: {_TABLE_POSTS}; all with --json]",
)
@click.option("--as-of", metavar="TIME", help="Forecast from this moment, not the last event's.")
@click.option("--finished", is_flag=True, help="Also list posts past 48 h, with their count then.")
@with_settings(InputSettings, *ENGINE_SECTIONS)
def forecast(
    files: tuple[str, ...],
    as_json: bool,
    plot: Path | None,
    top: int | None,
    as_of: str | None,
    finished: bool,
    settings: Settings,
) -> None:
    """Say how big the posts and series in FILES will get.

    Forecasts are as of the input's end. "-" is standard input.
    """
    from stream_hawkes.analysis.forecast_posts import OutlookEngine
    from stream_hawkes.formats.tally import Tally
    from stream_hawkes.runtime.replay import run

    engine, tally = OutlookEngine(settings, as_of), Tally()
    with progress("Reading") as advance:
        deque(run(files, settings, engine, advance, tally), 0)
    tally.require_one_count_a_bin(engine.volume_rows)
    if tally.skipped or tally.rejected:
        click.echo(tally.summary(), err=True)
    if posts := engine.outlooks(finished, top or (None if as_json else _TABLE_POSTS)):
        _show_posts(posts, as_json, plot)
        hidden = 0 if finished or not engine.live else len(engine.finished_posts)
        if smaller := engine.live + len(engine.finished_posts) - hidden - len(posts):
            click.echo(f"Smaller posts not shown: {smaller:,} (see --top).", err=True)
        if hidden:
            click.echo(f"Posts past 48 h not shown: {hidden:,} (see --finished).", err=True)
    if engine.volume_rows:
        _show_series(engine, as_json, beside(plot, "volumes") if plot and posts else plot)
    elif not posts:
        raise InputError(
            "No post is between 0 and 48 h old at that moment, and no series has begun, so there "
            "is nothing to forecast. --as-of names another moment."
        )


def _show_posts(posts: list["Outlook"], as_json: bool, plot: Path | None) -> None:
    from stream_hawkes.analysis.forecast_posts import table

    forecasts = [post.forecast for post in posts]
    if as_json:
        _print_json(forecasts)
    else:
        click.echo(str(table(forecasts)))
        if any(post.partial_history for post in forecasts):
            click.echo("* Forwards may be missing: no posted_at, or the input missed some time.")
    if plot:
        from stream_hawkes.analysis.report_posts import plot_forecasts

        plot_forecasts(posts[:_PLOT_POSTS], plot)
        click.echo(f"Wrote {plot}.", err=True)


def _show_series(engine: "OutlookEngine", as_json: bool, plot: Path | None) -> None:
    from stream_hawkes.analysis import forecast_volumes

    forecasts = forecast_volumes.forecasts_of(engine)
    if as_json:
        _print_json(forecasts)
    else:
        click.echo(str(forecast_volumes.table(forecasts)))
    if plot:
        forecast_volumes.plot(engine, forecasts, plot)
        click.echo(f"Wrote {plot}.", err=True)


def _print_json(messages: Sequence[object]) -> None:
    import msgspec

    click.echo(msgspec.json.Encoder().encode_lines(messages), nl=False)
