"""Small streams, and ways to run them through the engine."""

import asyncio
import math

import msgspec
import numpy as np

from stream_hawkes.engine.outputs import ROLES, Outputs
from stream_hawkes.engine.partition import Partition
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.events import DELETE, POST, Events
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.posts import read_live_post

T0 = 1_700_000_000.0
HOUR = 3600.0


def forwards(post_id, ages_s, posted_at=T0, stated=True, **columns):
    times = posted_at + np.asarray(ages_s, float)
    posted_at = posted_at if stated else math.nan
    return Events.of(len(times), key=post_id, time=times, posted_at=posted_at, **columns)


def post(post_id, posted_at=T0, **columns):
    return Events.of(1, kind=POST, key=post_id, time=posted_at, posted_at=posted_at, **columns)


def delete(post_id):
    return Events.of(1, kind=DELETE, key=post_id)


def passing_time(age_h):
    """Two posts of no interest, which agree on the time."""
    return Events.concat([post(f"clock-{age_h}-{n}", T0 + age_h * HOUR) for n in range(2)])


def in_time_order(*parts):
    events = Events.concat(parts)
    return events[np.argsort(events.time, kind="stable")]


def simulated(**options):
    return Events.concat(list(firehose(**options)))


def replayed(events, **settings):
    engine = LocalEngine(Settings(**settings))
    out = engine.process(events)
    out.extend(engine.finish())
    return out


def by_id(out, roles=ROLES):
    """Outputs as a subscriber would see them."""
    messages = (message for role in roles for message in getattr(out, role))
    return {each.id: msgspec.json.decode(msgspec.json.encode(each)) for each in messages}


class Running:
    """One partition that commits every step to a store, and can restart from it."""

    def __init__(self, store=None, **settings):
        self.settings = Settings(**settings)
        self.store = store or MemoryStore()
        self.out = Outputs()
        self._starting_model = load_starting_model(self.settings)
        self.restart()

    def restart(self):
        self._fence, self.stored = asyncio.run(self.store.claim(0))
        self._state = State(self.stored)
        self.partition = Partition(0, 1, self.settings, self._state, self._starting_model, Rules())

    def feed(self, *parts):
        return self._commit(self.partition.process(Events.concat(parts)))

    def idle(self, seconds, now=math.inf):
        return self._commit(self.partition.idle(seconds, now, -math.inf))

    def _commit(self, out):
        out.extend(self.partition.receive_tags([report for _, report in out.tag_reports]))
        self.changes = self._state.take_changes()
        self._fence = asyncio.run(self.store.commit(self._fence, self.changes))
        self.out.extend(out)
        return out

    def stored_post(self, post_id):
        return asyncio.run(read_live_post(self.store, 1, post_id))

    def stored_bytes(self, containing=b""):
        _, stored = asyncio.run(self.store.claim(0))
        self.restart()
        rows = ((key, row) for table in stored.values() for key, row in table.items())
        return sum(len(row) for key, row in rows if containing in key + row)
