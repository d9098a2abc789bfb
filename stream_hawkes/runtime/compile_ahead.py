"""Shorten a first run: a second process compiles the series' kernels into Numba's disk cache
while this one compiles the posts'. Numba compiles one at a time within a process.
"""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import SeriesEngine
from stream_hawkes.engine.state import State
from stream_hawkes.events import Events
from stream_hawkes.models.simulate import firehose
from stream_hawkes.settings import Settings


class _OnFirstCompile(event.Listener):
    def __init__(self) -> None:
        self.helper: subprocess.Popen[bytes] | None = None
        self.once = threading.Lock()

    def on_start(self, started: Any) -> None:
        if self.once.acquire(blocking=False):
            quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            self.helper = subprocess.Popen([sys.executable, "-P", "-m", __name__], **quiet)

    def on_end(self, ended: Any) -> None:
        pass


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Starts nothing when every kernel is cached. If the helper fails, the run is only slower."""
    listener = _OnFirstCompile()
    try:
        with event.install_listener("numba:compile", listener):
            yield
    finally:
        listener.once.acquire(blocking=False)
        if listener.helper:
            listener.helper.kill()
            listener.helper.wait()


if __name__ == "__main__":
    rows = Events.concat(list(firehose(hours=60, posts_per_hour=0, series=1)))
    SeriesEngine(Settings(), State(), "volumes", Rules()).process(rows, Outputs())
