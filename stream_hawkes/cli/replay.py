from pathlib import Path

import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.cli.output_files import refuse_to_overwrite
from stream_hawkes.cli.progress import progress
from stream_hawkes.settings import ENGINE_SECTIONS, Settings
from stream_hawkes.settings.input import InputSettings


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out",
    show_default=True,
    help="The folder for forecasts.jsonl, evaluations.jsonl, alerts.jsonl and rejected.jsonl.",
)
@with_settings(InputSettings, *ENGINE_SECTIONS)
def replay(files: tuple[str, ...], out: Path, settings: Settings) -> None:
    """Run FILES through the engine as if they were a stream.

    Rows may be in any order. "-" is standard input.
    """
    from stream_hawkes.engine.outputs import ROLES
    from stream_hawkes.formats.tally import Tally
    from stream_hawkes.runtime.replay import run, write

    refuse_to_overwrite(files, *(out / f"{role}.jsonl" for role in ROLES))
    tally = Tally()
    with progress("Replaying") as advance:
        written = write(run(files, settings, advance=advance, tally=tally), out)
    click.echo(tally.summary())
    click.echo(
        f"Wrote {written['forecasts']:,} forecasts, {written['evaluations']:,} evaluations "
        f"and {written['alerts']:,} alerts to {out}."
    )
