"""Drive a PostForecaster as the post engine does, one post at a time."""

import math

import numpy as np

from stream_hawkes.engine import post_views
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecaster import PostForecaster
from stream_hawkes.engine.post_ids import PostIds
from stream_hawkes.engine.post_rows import Description
from stream_hawkes.engine.post_views import PROBE, REFIT, REVIEW, VIEW, Views
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.state import State
from stream_hawkes.models.history import cascade_of
from stream_hawkes.packed import Packed
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.settings import Settings

T0 = 1_700_000_000.0
START = load_starting_model(Settings())


def fading(size):
    """Ages of `size` forwards with power-law delays, about half of them in the first hour."""
    return (1 - np.linspace(0, 0.93, size)) ** (-1 / 0.7) - 1


def view(post_id, ages, age_h, posted_at=T0, partial=False, author=None, tags=()):
    seen = ages[ages <= age_h]
    cascades, rows = np.array(cascade_of(seen, age_h)[:3]), np.zeros(1, VIEW)
    given = {
        "posted_at": posted_at,
        "age_h": age_h,
        "observed": len(seen),
        "audience": math.nan,
        "author": Packed.of_texts([author]).hashes() if author else 0,
        "beta": math.nan,
        "end": cascades.shape[1],
        "purpose": PROBE,
        "partial": partial,
    }
    for name, value in given.items():
        rows[name] = value
    return Views(rows, cascades, [post_id], lambda *_: Description(author, "text", None, tags))


class Driven:
    def __init__(self, rules=None, **settings):
        self.settings, self.rules = Settings(**settings), rules or Rules()
        self.stored, self.out = {}, Outputs()
        self.restart()

    def restart(self):
        self.state, self.ids = State(self.stored), PostIds()
        self.forecaster = PostForecaster(self.settings, self.state, self.ids, START, self.rules)

    def forecast(self, views):
        return self.forecaster.forecast(views)[0]

    def commit(self):
        changes = self.state.take_changes()
        for name, (keys, values, deleted) in changes.items():
            table = self.stored.setdefault(name, {})
            for key in deleted:
                table.pop(key, None)
            table.update(zip(keys, values, strict=True))
        return changes

    def steps(self, post_id, ages, until_h=48, **about):
        """Yield after each probe, review and refit."""
        probes = [(ages[n - 1], PROBE) for n in 20 * 2 ** np.arange(20) if n <= len(ages)]
        reviews = [(age_h, REVIEW) for age_h in (12, 24, 48)]
        refits = [(age_s / 3600, REFIT) for age_s in self.settings.checkpoints_s]
        key, refitted = Packed.of_texts([post_id]), False
        for age_h, purpose in sorted(probes + reviews + refits, key=lambda step: step[0]):
            now = view(post_id, ages, age_h, **about)
            if age_h <= until_h and now.rows["observed"] >= 10:
                now.rows["purpose"], now.rows["refitted"] = purpose, refitted
                now.rows["slot"] = self.ids.slots_for(key, key.hashes())
                if purpose == REFIT:
                    post_views.fit(now.rows, now.cascades)
                    refitted = True
                self.forecaster.process(now, self.out)
                yield

    def live(self, post_id, ages, until_h=48, **about):
        """Returns the post's alerts."""
        for _ in self.steps(post_id, ages, until_h, **about):
            pass
        return [alert for alert in self.out.alerts if alert.post_id == post_id]
