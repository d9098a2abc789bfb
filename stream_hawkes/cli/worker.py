import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.settings import Settings


@click.command()
@with_settings(*Settings.__bases__)
def worker(settings: Settings) -> None:
    """Forecast from Kafka, with state in Redis. Start more to share the work."""
    import asyncio

    from stream_hawkes.runtime.logs import configure_logging

    configure_logging(settings)
    from stream_hawkes.runtime.worker import run_worker

    asyncio.run(run_worker(settings))
