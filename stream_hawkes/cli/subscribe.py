import click

from stream_hawkes.cli.options import Duration, with_settings
from stream_hawkes.settings import Settings
from stream_hawkes.settings.connections import ConnectionSettings


@click.command()
@click.argument("topic", type=click.Choice(["forecasts", "evaluations", "alerts", "rejected"]))
@click.option("--from-start", is_flag=True, help="Begin with the oldest message that Kafka has.")
@click.option("--idle-exit", type=Duration(), help="Stop after this long without a message.")
@with_settings(ConnectionSettings)
def subscribe(topic: str, from_start: bool, idle_exit: float | None, settings: Settings) -> None:
    """Print an output topic as JSON Lines, each message once."""
    import asyncio
    from contextlib import aclosing

    from stream_hawkes.runtime.subscribe import json_batches

    async def print_all() -> None:
        async with aclosing(json_batches(topic, settings, from_start, idle_exit)) as batches:
            async for batch in batches:
                click.echo(b"".join(value + b"\n" for value in batch), nl=False)

    asyncio.run(print_all())
