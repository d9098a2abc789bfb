import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.cli.progress import progress
from stream_hawkes.settings import Settings
from stream_hawkes.settings.connections import ConnectionSettings
from stream_hawkes.settings.input import InputSettings


@click.command()
@click.argument("sources", nargs=-1, required=True)
@with_settings(InputSettings, ConnectionSettings, also=("partitions", "bin"))
def publish(sources: tuple[str, ...], settings: Settings) -> None:
    """Send SOURCES to the input topics.

    Files go in time order. "-" is standard input as it comes, and "bluesky" is Jetstream.
    """
    import asyncio

    from stream_hawkes.formats.tally import Tally
    from stream_hawkes.runtime.publish import publish

    tally = Tally()
    with progress("Publishing") as advance:
        asyncio.run(publish(sources, settings, tally, advance))
    click.echo(tally.summary())
