"""Drive a SeriesEngine with made-up rows."""

import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import SeriesEngine
from stream_hawkes.engine.state import State
from stream_hawkes.events import VOLUME, Events
from stream_hawkes.settings import Settings

DAY = 86400.0
START = 1_717_200_000.0  # 2024-06-01T00:00:00Z


def rows(counts, first=0, *, key="s", width=DAY, start=START, **columns):
    """Consecutive bins from bin `first`, which need not be whole."""
    counts = np.asarray(counts, float)
    times = start + (first + np.arange(len(counts))) * width
    columns.setdefault("bin_s", width)
    return Events.of(len(counts), kind=VOLUME, key=key, time=times, count=counts, **columns)


def in_time_order(*parts):
    events = Events.concat(parts)
    return events[np.argsort(events.time, kind="stable")]


class Stream:
    """An engine, everything it has put out, and what a store would hold."""

    def __init__(self, min_news=0, **settings):
        self.min_news = min_news
        self.settings, self.stored, self.out, self.position = Settings(**settings), {}, Outputs(), 0
        self.restart()

    def restart(self):
        self.state = State(self.stored)
        self.engine = SeriesEngine(
            self.settings, self.state, "volumes", Rules(), None, self.min_news
        )

    def feed(self, *parts):
        """Process and commit. Returns the bytes written."""
        events = Events.concat(parts)
        events.position = self.position + np.arange(len(events))
        self.position += len(events)
        self.engine.process(events, self.out)
        changes = self.state.take_changes()
        for name, (keys, values, deleted) in changes.items():
            table = self.stored.setdefault(name, {})
            table.update(zip(keys, values, strict=True))
            for key in deleted:
                table.pop(key, None)
        return sum(len(value) for table in changes.values() for value in table.values)

    @property
    def reasons(self):
        return [rejected.reason for rejected in self.out.rejected]

    @property
    def stored_bytes(self):
        return sum(len(row) for table in self.stored.values() for row in table.values())

    def counts(self, key="s"):
        return self.engine.history(key).counts

    def forecast(self, key="s"):
        return self.engine.forecast(key)


def fed(*parts, **settings):
    stream = Stream(**settings)
    stream.feed(*parts)
    return stream
