"""Accuracy of post forecasts through the engine, on real posts and on the simulated firehose.

python benchmarks/accuracy_posts.py [FILE ...] [--skip-firehose]

Each FILE is one platform's forwards. It is scored from a start trained on the other files and on
simulated posts, by the recipe of the shipped start.
"""

import argparse
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from stream_hawkes.analysis.evaluate_posts import evaluate_posts
from stream_hawkes.analysis.train import general_start
from stream_hawkes.events import Events
from stream_hawkes.messages.posts import Evaluation
from stream_hawkes.models.simulate import DEFAULT_START, firehose
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.runtime.starting_model import save_starting_model
from stream_hawkes.settings import Settings

DAY = 86400
MODELS = ["published", "sehp", "no_growth"]


def held_out_start(path: Path, files: list[Path], folder: Path) -> Settings:
    start = folder / "start.json"
    others = [other for other in files if other != path]
    save_starting_model(general_start(others), start, f"Never saw {path.name}.")
    return Settings(starting_model=start)


def real_posts(name: str, path: Path, settings: Settings) -> list[dict[str, Any]]:
    rows = []
    for observe_h in (6, 1):
        posts = evaluate_posts([path], settings, observe_h * 3600).posts
        assert posts
        errors, by_horizon = posts.errors("adaptive"), posts.covered().mean(axis=0)
        rows.append(
            {
                "data": name,
                "observed_h": observe_h,
                "posts": len(errors),
                "mape": errors.mean(),
                "of_sehp": errors.mean() / posts.errors("sehp").mean(),
                "of_no_growth": errors.mean() / posts.errors("no_growth").mean(),
                "accuracy": (errors <= 0.2).mean(),
                "coverage": by_horizon.mean(),
                "lowest": by_horizon.min(),
                "highest": by_horizon.max(),
                "first_50_of_no_growth": errors[:50].mean() / posts.errors("no_growth")[:50].mean(),
                "first_50_coverage": posts.covered()[:50].mean(),
            }
        )
    return rows


def score_files(files: list[Path]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for path in files:
            settings = held_out_start(path, files, Path(folder))
            rows += real_posts(path.name, path, settings)
            if "followers" in pd.read_csv(path, nrows=0):
                plain = Path(folder) / "plain.parquet"
                pd.read_csv(path).drop(columns="followers").to_parquet(plain)
                rows += real_posts("  without followers", plain, settings)
    show("Real posts, the paper's protocol", pd.DataFrame(rows).set_index(["data", "observed_h"]))


def untagged(events: Events) -> Events:
    """Tags would add volume series, which are not measured here."""
    events.tags.fill(None)
    return events


def scored_forecasts(batches: Iterable[Events]) -> pd.DataFrame:
    """One row per forecast, with its mean errors over all horizons."""
    engine, rows = LocalEngine(Settings()), []
    for events in batches:
        for each in engine.process(untagged(events)).evaluations:
            assert isinstance(each, Evaluation)
            hours = len(each.ages_h)
            means = [getattr(each, model).mape for model in MODELS] + [each.coverage]
            about = each.forecast_id, each.as_of, each.age_h, each.observed, each.actual[-1]
            rows.append((*about, each.final, hours, *(mean * hours for mean in means)))
    about, sums = ["as_of", "age_h", "observed", "size", "final"], [*MODELS, "coverage"]
    parts = pd.DataFrame(rows, columns=["id", *about, "hours", *sums]).groupby("id")
    means = parts[sums].sum().div(parts["hours"].sum(), axis=0)
    return parts[about].last().join(means).query("final")


def means_by(scored: pd.DataFrame, *keys: Any) -> pd.DataFrame:
    groups = scored.groupby(list(keys), observed=True)
    return groups[[*MODELS, "coverage"]].mean().assign(forecasts=groups.size())


def score_firehose() -> None:
    scored = scored_forecasts(firehose(seed=1, hours=7 * 24, posts_per_hour=1000))
    for column in ("observed", "size"):
        band = pd.cut(scored[column], [10, 30, 100, 1000, math.inf], right=False)
        show(f"Firehose, MAPE by {column}, all refit ages", means_by(scored, band))
        at_6_h = scored["age_h"] == 6
        show(f"Firehose, MAPE by {column}, at 6 h", means_by(scored[at_6_h], band[at_6_h]))
    first_day = scored[scored["as_of"] < DEFAULT_START + DAY]
    show("Firehose, forecasts made on the first day", means_by(first_day, "age_h"))
    band = pd.cut(first_day["observed"], [10, 30, 100, math.inf], right=False)
    show("The same by observed", means_by(first_day, band))
    print("All:", first_day[[*MODELS, "coverage"]].mean().round(3).to_dict())

    change = DEFAULT_START + 5 * DAY
    scored = scored_forecasts(
        firehose(seed=2, hours=14 * 24, posts_per_hour=300, habits_change_at=change)
    )
    day = ((scored["as_of"] - change) // DAY).astype(int).rename("day")
    show("Firehose, by day since the audience's habits changed", means_by(scored, day).loc[:6])


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format=lambda x: f'{x:.3f}')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--skip-firehose", action="store_true")
    arguments = parser.parse_args()
    if arguments.files:
        score_files(arguments.files)
    if not arguments.skip_firehose:
        score_firehose()
