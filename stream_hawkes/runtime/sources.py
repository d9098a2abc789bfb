"""Input for commands that run on an event loop: a pipe, a file or Bluesky."""

import asyncio
import sys
import threading
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress

from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.files import STANDARD_INPUT, read_files
from stream_hawkes.formats.streams import read_stream
from stream_hawkes.settings.input import InputSettings

BLUESKY = "bluesky"


def open_source(
    name: str, settings: InputSettings, cursor_us: int | None = None
) -> AsyncGenerator[Decoded, None]:
    """Batches from "-" (standard input, as it comes), "bluesky", or a file (in time order).

    Reading never blocks the loop, and waits for a slow consumer. `cursor_us` resumes "bluesky"
    from a little before a row's position.
    """
    if name == BLUESKY:
        from stream_hawkes.runtime.jetstream import follow_jetstream

        return follow_jetstream(settings, cursor_us)
    if name == "-":
        return _from_thread(_standard_input(settings))
    return _from_thread(read_files([name], settings, time.time()))


def _standard_input(settings: InputSettings) -> Iterator[Decoded]:
    # A thread that waits on sys.stdin itself holds a lock that Python needs in order to exit.
    with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
        yield from read_stream(stream, STANDARD_INPUT, settings, time.time, live=True)


async def _from_thread(batches: Iterator[Decoded]) -> AsyncGenerator[Decoded, None]:
    """A daemon thread, because an executor would wait at exit for a pipe that stays silent."""
    loop = asyncio.get_running_loop()
    ready: asyncio.Queue[Decoded | Exception | None] = asyncio.Queue()
    room, abandoned = threading.Semaphore(2), threading.Event()

    def hand_over(item: Decoded | Exception | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ready.put_nowait, item)

    def read() -> None:
        try:
            for decoded in batches:
                room.acquire()
                if abandoned.is_set():
                    return
                hand_over(decoded)
            hand_over(None)
        except Exception as error:
            hand_over(error)

    threading.Thread(target=read, name="source", daemon=True).start()
    try:
        while (item := await ready.get()) is not None:
            if isinstance(item, Exception):
                raise item
            room.release()
            yield item
    finally:
        abandoned.set()
        room.release()
