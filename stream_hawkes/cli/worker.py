import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.settings import Settings


@click.command()
@with_settings(*Settings.__bases__)
def worker(settings: Settings) -> None:
    """Forecast from Kafka, with state in Redis. Start more to share the work."""
    import asyncio
    import faulthandler
    import logging

    from stream_hawkes.runtime.logs import configure_logging

    configure_logging(settings)
    # A crash in compiled code would otherwise leave nothing in the log.
    faulthandler.enable(2)
    from stream_hawkes.runtime.worker import run_worker

    try:
        asyncio.run(run_worker(settings))
    except StreamHawkesError as error:
        logging.getLogger("stream_hawkes").critical("%s", error)
        raise SystemExit(1) from None
