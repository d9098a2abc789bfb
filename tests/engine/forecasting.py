"""Drive a PostForecaster as the post engine does, one post at a time."""

import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import PostForecaster
from stream_hawkes.engine.post_view import PostView
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.events import Details
from stream_hawkes.models.history import cascade_of
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.settings import Settings

T0 = 1_700_000_000.0
START = load_starting_model(Settings())


def fading(size):
    """Ages of `size` forwards with power-law delays, about half of them in the first hour."""
    return (1 - np.linspace(0, 0.93, size)) ** (-1 / 0.7) - 1


def view(post_id, ages, age_h, posted_at=T0, partial=False, author=None, tags=()):
    seen = ages[ages <= age_h]
    cascade, details = cascade_of(seen, age_h), Details(author, "text", None)
    return PostView(
        post_id, posted_at, float(age_h), len(seen), cascade, partial, details=details, tags=tags
    )


class Driven:
    def __init__(self, rules=None, **settings):
        self.settings, self.rules = Settings(**settings), rules or Rules()
        self.stored, self.out = {}, Outputs()
        self.restart()

    def restart(self):
        self.state = State(self.stored)
        self.forecaster = PostForecaster(self.settings, self.state, START, self.rules)

    def commit(self):
        changes = self.state.take_changes()
        for name, (keys, values, deleted) in changes.items():
            table = self.stored.setdefault(name, {})
            table.update(zip(keys, values, strict=True))
            for key in deleted:
                table.pop(key, None)
        return changes

    def steps(self, post_id, ages, until_h=48, **about):
        """Yield after each probe, review and refit."""
        probes = [(ages[n - 1], "probe") for n in 20 * 2 ** np.arange(20) if n <= len(ages)]
        reviews = [(age_h, "review") for age_h in (12, 24, 48)]
        refits = [(age_s / 3600, "refit") for age_s in self.settings.checkpoints_s]
        for age_h, call in sorted(probes + reviews + refits, key=lambda step: step[0]):
            now = view(post_id, ages, age_h, **about)
            if age_h <= until_h and now.observed >= 10:
                getattr(self.forecaster, call)(now, self.out)
                yield

    def live(self, post_id, ages, until_h=48, **about):
        """Returns the post's alerts."""
        for _ in self.steps(post_id, ages, until_h, **about):
            pass
        return [alert for alert in self.out.alerts if alert.post_id == post_id]
