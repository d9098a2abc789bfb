from pathlib import Path

import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.cli.output_files import OutputFile, refuse_to_overwrite
from stream_hawkes.cli.progress import progress
from stream_hawkes.settings import Settings
from stream_hawkes.settings.input import InputSettings


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--out",
    type=OutputFile(),
    default="starting-model.json",
    show_default=True,
    help="The model file to write.",
)
@with_settings(InputSettings, also=("starting_model", "min_forwards"))
def train(files: tuple[str, ...], out: Path, settings: Settings) -> None:
    """Make a starting model from the history in FILES.

    Pass it to worker, watch, replay, forecast or evaluate with --starting-model.
    """
    from stream_hawkes.analysis.train import train as learn_from
    from stream_hawkes.formats.tally import Tally
    from stream_hawkes.runtime.starting_model import save_starting_model

    refuse_to_overwrite(files, out)
    tally = Tally()
    with progress("Training") as advance:
        model, posts = learn_from(files, settings, advance, tally)
    save_starting_model(model, out, f"Trained on {posts:,} finished posts.")
    click.echo(tally.summary())
    click.echo(f"Learned from {posts:,} finished posts. Use it with --starting-model {out}")
