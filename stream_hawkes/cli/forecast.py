"""`stream-hawkes forecast`."""

from pathlib import Path

import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.cli.output_files import OutputFile, beside
from stream_hawkes.cli.progress import progress
from stream_hawkes.errors import InputError
from stream_hawkes.settings import ENGINE_SECTIONS, Settings
from stream_hawkes.settings.input import InputSettings

_TABLE_POSTS, _PLOT_POSTS = 20, 9


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print forecast messages as JSON Lines.")
@click.option("--plot", type=OutputFile(), help="Draw the forecasts in a .png, .svg or .pdf file.")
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
    """Say how big the posts and series in FILES will get, as of the input's end.

    "-" is standard input.
    """
    import msgspec

    from stream_hawkes.analysis import forecast_posts
    from stream_hawkes.events import VOLUME
    from stream_hawkes.formats.tally import Tally

    tally = Tally()
    with progress("Reading") as advance:
        found = forecast_posts.outlooks(files, settings, as_of, advance, tally)
    if tally.skipped or tally.rejected:
        click.echo(tally.summary(), err=True)
    posts = found.chosen(finished)
    if not posts and not tally.kinds[VOLUME]:
        raise InputError(
            "No post is between 0 and 48 h old at that moment, so there is nothing to forecast. "
            "--as-of names another moment."
        )

    if posts:
        shown = [post.forecast for post in posts[: top or (None if as_json else _TABLE_POSTS)]]
        if as_json:
            click.echo(msgspec.json.Encoder().encode_lines(shown), nl=False)
        else:
            click.echo(str(forecast_posts.table(shown)))
            if any(post.partial_history for post in shown):
                click.echo(
                    "* Forwards may be missing: no posted_at, or the input missed some time."
                )
        if len(shown) < len(posts):
            click.echo(f"{len(posts) - len(shown):,} smaller posts: see --top.", err=True)
        if unlisted := len(found.live) + len(found.finished) - len(posts):
            click.echo(f"{unlisted:,} posts are past 48 h: see --finished.", err=True)
        if plot:
            from stream_hawkes.analysis.report_posts import plot_forecasts

            plot_forecasts(posts[: min(len(shown), _PLOT_POSTS)], plot)
            click.echo(f"Wrote {plot}.", err=True)

    if tally.kinds[VOLUME]:
        from stream_hawkes.analysis import forecast_volumes

        series = forecast_volumes.forecasts_of(found.engine)
        if as_json:
            click.echo(msgspec.json.Encoder().encode_lines(series), nl=False)
        else:
            click.echo("\n" * bool(posts) + str(forecast_volumes.table(series)))
        if plot:
            plot = beside(plot, "volumes") if posts else plot
            forecast_volumes.plot(found.engine, series, plot)
            click.echo(f"Wrote {plot}.", err=True)
