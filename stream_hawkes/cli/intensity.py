import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.settings import Settings
from stream_hawkes.settings.connections import ConnectionSettings


@click.command()
@click.argument("post_ids", nargs=-1, required=True)
@with_settings(ConnectionSettings)
def intensity(post_ids: tuple[str, ...], settings: Settings) -> None:
    """Read live posts' current forwards per hour from Redis."""
    import asyncio

    import msgspec

    from stream_hawkes.runtime.intensity import read_intensities

    found = asyncio.run(read_intensities(post_ids, settings))
    click.echo(msgspec.json.Encoder().encode_lines(found.values()), nl=False)
    if missing := [post_id for post_id in post_ids if post_id not in found]:
        raise StreamHawkesError(f"Not live (never seen, or past 48 h): {', '.join(missing)}")
