"""`stream-hawkes demo`"""

import click

from stream_hawkes.cli.options import Duration, with_settings
from stream_hawkes.settings import Settings
from stream_hawkes.settings.web import WebSettings


@click.command()
@click.option(
    "--duration", type=Duration(), help="Stop after running live this long, such as 30s or 0s."
)
@click.option(
    "--speed",
    type=click.FloatRange(1, 3600),
    default=20,
    show_default=True,
    help="Simulated seconds in each real second.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks another simulated stream.")
@with_settings(WebSettings)
def demo(settings: Settings, duration: float | None, speed: float, seed: int) -> None:
    """Run a simulated stream with the dashboard. Needs no server."""
    from stream_hawkes.cli.live import run_until_stopped

    # A deployment's other settings stay out, so that simulated alerts never reach its webhooks.
    own = Settings(host=settings.host, port=settings.port, token=settings.token)
    run_until_stopped(_run(own, duration, speed, seed))


async def _run(settings: Settings, duration: float | None, speed: float, seed: int) -> None:
    import asyncio
    import time
    from contextlib import suppress

    from stream_hawkes.cli.live import Narrator
    from stream_hawkes.runtime.compile_ahead import compiling_ahead
    from stream_hawkes.runtime.demo import PAST_H, DemoStream
    from stream_hawkes.runtime.embedded import Embedded

    async with Embedded(settings, simulated=True) as embedded:
        embedded.state = "starting"
        narrator = Narrator(embedded)
        narrator.say(f"Dashboard: {embedded.url}")
        narrator.say(f"All of this is simulated. First, {PAST_H} hours of history...")
        stream = DemoStream(seed, time.time())
        with compiling_ahead():
            for decoded in stream.past():
                narrator.count(await embedded.process(decoded))
        embedded.state = None
        await narrator.overview()
        narrator.say(
            f"\nNow live at {speed:g} times real speed on {embedded.url} (Ctrl-C stops it)"
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(duration):
                async for decoded in stream.live(speed):
                    await narrator.tell(await embedded.process(decoded))
