"""Files through the engine, as fast as they can be read."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from stream_hawkes.engine.outputs import ROLES, Outputs
from stream_hawkes.formats.files import read_files
from stream_hawkes.formats.tally import Tally
from stream_hawkes.messages.batch import as_json_lines
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings


def run(
    paths: Sequence[str | Path],
    settings: Settings,
    engine: LocalEngine | None = None,
    advance: Callable[[int], None] | None = None,
    tally: Tally | None = None,
) -> Iterator[Outputs]:
    """Yield the outputs of each step. Raises InputError at the end if nothing was usable."""
    engine, tally = engine or LocalEngine(settings), tally or Tally()
    for decoded in read_files(paths, settings, time.time()):
        tally.add(decoded)
        yield Outputs(rejected=decoded.rejected, skipped=decoded.skipped)
        for events in decoded.events.parts():
            tally.add(out := engine.process(events))
            yield out
            if advance:
                advance(len(events))
    tally.add(out := engine.finish())
    yield out
    tally.require_usable()


def write(steps: Iterator[Outputs], folder: Path) -> dict[str, int]:
    """Write one JSON Lines file for each kind of output, and return their numbers of lines."""
    # An input that cannot be read fails here, before earlier results are overwritten.
    first = next(steps)
    folder.mkdir(parents=True, exist_ok=True)
    written = dict.fromkeys(ROLES, 0)
    with ExitStack() as opened:
        files = {
            role: opened.enter_context((folder / f"{role}.jsonl").open("wb")) for role in ROLES
        }
        for out in chain([first], steps):
            for role, file in files.items():
                file.write(as_json_lines(getattr(out, role)))
                written[role] += len(getattr(out, role))
    return written
