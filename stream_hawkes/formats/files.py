"""Files and standard input, merged in time order."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from stream_hawkes.errors import InputError
from stream_hawkes.events import DELETE, VOLUME
from stream_hawkes.formats import refusals
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.formats.ordering import in_time_order
from stream_hawkes.formats.streams import read_stream
from stream_hawkes.settings.input import InputSettings

STANDARD_INPUT = "stdin"


def read_files(
    paths: Sequence[str | Path], settings: InputSettings, now: float
) -> Iterator[Decoded]:
    """Every row of `paths` in time order, in chunks. "-" is standard input.

    All input is read once before the first chunk, so a file that cannot be used raises
    InputError before anything else has happened. Some chunks hold rejects and no events.
    """
    with ExitStack() as copies:
        readers = []
        for path in map(str, paths):
            name = STANDARD_INPUT if path == "-" else os.fsencode(path).decode(errors="replace")
            readers.append(partial(_read_file, rereadable(path, copies), name, settings, now))
        yield from in_time_order(readers)


def rereadable(path: str, copies: ExitStack) -> str:
    """The path itself, or that of a temporary copy of a pipe."""
    if path != "-" and os.path.isfile(path):
        return path
    try:
        pipe = sys.stdin.buffer if path == "-" else copies.enter_context(Path(path).open("rb"))  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from None
    copy = Path(copies.enter_context(tempfile.TemporaryDirectory())) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return str(copy)


def _read_file(path: str, name: str, settings: InputSettings, now: float) -> Iterator[Decoded]:
    latest = np.nan
    with open(path, "rb") as stream:
        for decoded in read_stream(stream, name, settings, lambda: now):
            events = decoded.events
            for rejected in decoded.rejected:
                # The rows that happen to be unambiguous would be a biased sample.
                if rejected.reason == refusals.AMBIGUOUS or (
                    rejected.reason == refusals.NO_ZONE and len(decoded.rejected) > len(events)
                ):
                    raise InputError(f"{name}, line {rejected.position}: {rejected.detail}.")
            times = np.where(events.kind == VOLUME, np.nan, events.time)
            if (untimed := (events.kind == DELETE) & np.isnan(times)).any():
                # A delete with no time follows the posts and forwards above it.
                events.time[untimed] = np.fmax(np.fmax.accumulate(times), latest)[untimed]
            latest = np.fmax.reduce(times, initial=latest)
            yield decoded
