"""Waiting out a server that is away, and saying so."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka.errors import KafkaError
from redis.exceptions import OutOfMemoryError

from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.stores.redis import PASSING_ERRORS

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_LONGEST_PAUSE_S = 2.0
_REMIND_EVERY_S = 15.0


async def patiently(doing: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Repeat `attempt`, which must be safe to repeat, until Kafka and Redis let it succeed."""
    pause_s, remind_at = 0.05, 0.0
    while True:
        try:
            result = await attempt()
        except (KafkaError, OSError, *PASSING_ERRORS) as error:
            if isinstance(error, KafkaError) and hasattr(error, "errno") and not error.retriable:
                raise StreamHawkesError(f"Kafka will not let us {doing}: {error}") from None
            if time.monotonic() >= remind_at:
                remind_at = time.monotonic() + _REMIND_EVERY_S
                log.error("Cannot %s, and will keep trying: %s", doing, _cause(error))
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        else:
            if remind_at:
                log.info("Able to %s again", doing)
            return result


def _cause(error: Exception) -> str:
    if isinstance(error, OutOfMemoryError):
        return "Redis is out of memory. Raise its maxmemory; input waits in Kafka until then."
    return str(error) or type(error).__name__
