"""Progress on standard error, so that standard output stays data."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_LOG_EVERY_S = 5.0


@contextmanager
def progress(doing: str, unit: str = "events") -> Iterator[Callable[[int], None]]:
    """Yield a function that takes how many more are done. Short runs print nothing."""
    stderr = click.get_text_stream("stderr")
    terminal = stderr.isatty()
    every_s = 0.2 if terminal else _LOG_EVERY_S
    shown_at, shown, done = 0.0, 0, 0

    def advance(more: int) -> None:
        nonlocal shown_at, shown, done
        now, done = time.monotonic(), done + more
        if not shown:
            # The first step includes start-up, which says nothing about the rate.
            shown_at, shown = now, done
        elif now - shown_at >= every_s:
            line = f"{doing}: {done:,} {unit}, {(done - shown) / (now - shown_at):,.0f} a second"
            shown_at, shown = now, done
            click.echo(f"\r\x1b[K{line}" if terminal else line, stderr, nl=not terminal)

    try:
        yield advance
    finally:
        if terminal:
            click.echo("\r\x1b[K", stderr, nl=False)
