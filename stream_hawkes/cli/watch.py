"""`stream-hawkes watch`"""

import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.settings import ENGINE_SECTIONS, Settings
from stream_hawkes.settings.input import InputSettings
from stream_hawkes.settings.web import WebSettings


@click.command()
@click.argument("source")
@click.option(
    "--json", "as_json", is_flag=True, help="Print forecasts, evaluations and alerts as JSON Lines."
)
@click.option(
    "--exit-at-end", is_flag=True, help="Stop once the input has ended and its alerts are sent."
)
@with_settings(InputSettings, *ENGINE_SECTIONS, WebSettings)
def watch(settings: Settings, source: str, as_json: bool, exit_at_end: bool) -> None:
    """Follow a live source on the dashboard. Needs no server.

    SOURCE is - for standard input, bluesky for its public Jetstream, or a file. When the input
    ends, the dashboard stays up until Ctrl-C. Nothing is kept after that.
    """
    from stream_hawkes.cli.live import run_until_stopped

    run_until_stopped(_run(settings, source, as_json, exit_at_end))


async def _run(settings: Settings, source: str, as_json: bool, exit_at_end: bool) -> None:
    import asyncio

    from stream_hawkes.cli.live import Narrator
    from stream_hawkes.runtime.embedded import Embedded
    from stream_hawkes.runtime.sources import BLUESKY, open_source

    async with Embedded(settings) as embedded:
        live = source in ("-", BLUESKY)
        narrator, tally = Narrator(embedded, as_json, live), embedded.tally
        narrator.say(f"Dashboard: {embedded.url}")
        try:
            async for out in embedded.follow(open_source(source, settings), live):
                await narrator.tell(out)
            await narrator.overview()
        except asyncio.CancelledError:
            if tally.rejected or tally.skipped:
                tally.require_usable()
            click.echo(tally.summary(), err=True)
            raise
        click.echo(tally.summary(), err=True)
        if exit_at_end:
            await embedded.webhooks.drain()
        else:
            narrator.say(f"The input has ended. {embedded.url} stays up until Ctrl-C.")
            await asyncio.Event().wait()
