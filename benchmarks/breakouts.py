"""Breakout alerts against a count threshold, and how rare they are on the simulated firehose.

python benchmarks/breakouts.py FILE [OTHER ...]

FILE is a CSV of post_id, posted_at and time. A breakout is a post whose 48 h count is in its
largest tenth. The start is trained on the OTHER files and on simulated posts.
"""

import argparse
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from stream_hawkes.analysis.train import general_start
from stream_hawkes.engine.rules import BreakoutRules, Rules
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime import replay
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings


class Posts:
    def __init__(self, path: Path) -> None:
        rows = pd.read_csv(path, dtype={"post_id": str})
        rows["age_h"] = (rows["time"] - rows["posted_at"]) / 3600
        rows = rows[rows["age_h"] <= 48].sort_values("age_h")
        self.posted_at = rows.groupby("post_id")["posted_at"].first()
        self.forwards = rows.assign(number=rows.groupby("post_id").cumcount() + 1)
        self.sizes = rows.groupby("post_id").size()
        self.bar = int(np.ceil(self.sizes.quantile(0.9)))
        self.passed_at_h = self.reaching(self.bar)

    def reaching(self, count: int) -> pd.Series:
        """The age at which each post that does so gets that many forwards."""
        return self.forwards[self.forwards["number"] == count].set_index("post_id")["age_h"]

    def threshold_as_precise_as(self, precision: float) -> int:
        """The lowest such count, and so the earliest. It is chosen with hindsight."""
        counts = range(1, self.bar + 1)
        return next(
            n for n in counts if len(self.passed_at_h) / (self.sizes >= n).sum() >= precision
        )

    def score(self, alerted_at_h: pd.Series) -> dict[str, float]:
        lead_h = (self.passed_at_h - alerted_at_h).dropna()
        return {
            "alerts": len(alerted_at_h),
            "precision": len(lead_h) / len(alerted_at_h),
            "recall": len(lead_h) / len(self.passed_at_h),
            "median_age_h": alerted_at_h[lead_h.index].median(),
            "median_lead_h": lead_h.median(),
        }


def compare(path: Path, others: list[Path]) -> None:
    posts, start, settings = Posts(path), general_start(others), Settings()
    named = BreakoutRules(sizes=(posts.bar,))
    choices = {"defaults": BreakoutRules()} | {
        f"size named, chance {chance}": msgspec.structs.replace(named, chance=chance)
        for chance in (0.3, 0.5, 0.7, 0.9)
    }
    rows = {}
    for name, rules in choices.items():
        engine = LocalEngine(settings, starting_model=start, rules=Rules(breakout=rules))
        times: dict[str | None, float] = {}
        for out in replay.run([path], settings, engine):
            for alert in out.alerts:
                times.setdefault(alert.post_id, alert.time)
        ours_h = ((pd.Series(times) - posts.posted_at) / 3600).dropna()
        ours = posts.score(ours_h)
        threshold = posts.threshold_as_precise_as(ours["precision"])
        theirs_h = posts.reaching(threshold)
        gained_h = (theirs_h - ours_h).reindex(posts.passed_at_h.index).dropna()
        rows[name] = ours | {"share_earlier": (gained_h > 0).mean()}
        rows[f"  count of {threshold} ({len(rows)})"] = posts.score(theirs_h)
    print(f"{len(posts.passed_at_h)} of {len(posts.sizes):,} posts reach {posts.bar} forwards.")
    print(pd.DataFrame(rows).T.round(2).to_string())


def rarity(posts_per_hour: int, days: int) -> None:
    engine, started = LocalEngine(Settings()), 0
    for events in firehose(seed=1, hours=24 * days, posts_per_hour=posts_per_hour):
        events.tags.fill(None)  # so that there are no spike alerts
        started += sum(alert.status == "started" for alert in engine.process(events).alerts)
    print(f"{24 * posts_per_hour:,} simulated posts a day: {started / days:.1f} episodes a day")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("others", nargs="*", type=Path)
    arguments = parser.parse_args()
    compare(arguments.file, arguments.others)
    for posts_per_hour in (100, 1000, 5000):
        rarity(posts_per_hour, days=5)
