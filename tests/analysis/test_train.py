import json

import numpy as np
import pytest
from click.testing import CliRunner

from stream_hawkes.analysis.train import general_start
from stream_hawkes.cli import main
from stream_hawkes.errors import InputError
from stream_hawkes.models.adaptive_features import FEATURES
from stream_hawkes.runtime.starting_model import load_starting_model, save_starting_model
from stream_hawkes.settings import Settings


def write_posts(path, seed, posts):
    """A platform unlike any that the shipped start knows: half of the forwards come a day late."""
    random, lines = np.random.default_rng(seed), ["post_id,posted_at,time"]
    for number in range(posts):
        posted_at = 1_700_000_000 + number * 40_000
        ages_h = np.append(random.exponential(1, 40), random.normal(24, 2, 40))
        lines += [f"p{number},{posted_at},{posted_at + round(age * 3600)}" for age in ages_h]
    path.write_text("\n".join(lines))
    return path


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_trained_model_forecasts_new_posts_better(tmp_path):
    history, model = write_posts(tmp_path / "history.csv", 0, 250), tmp_path / "model.json"
    assert "finished posts" in run("train", history, "--out", model).output
    new = write_posts(tmp_path / "new.csv", 1, 8)

    def error(*flags):
        assert run("replay", new, "--out", tmp_path, *flags).exit_code == 0
        lines = map(json.loads, (tmp_path / "evaluations.jsonl").read_text().splitlines())
        return np.mean([each["published"]["mape"] for each in lines if each["final"]])

    assert error("--starting-model", model) < 0.5 * error()


def test_train_says_why_it_cannot_and_writes_nothing(tmp_path):
    short, model = write_posts(tmp_path / "short.csv", 0, 1), tmp_path / "model.json"
    assert "first 48 h" in run("train", short, "--out", model).output
    assert not model.exists()
    assert "would overwrite" in run("train", short, "--out", short).output
    assert "no folder" in run("train", short, "--out", tmp_path / "absent/model.json").output


def test_a_general_start_has_no_clock_and_no_weight_on_size(tmp_path):
    start = general_start([write_posts(tmp_path / "history.csv", 0, 30)])
    assert not start.habits.clock.by_hour.any()
    for known in start.by_age:
        assert known.weights[:, : FEATURES.index("size")].any()
        assert not known.weights[:, FEATURES.index("size") :].any()


def first_age(name, value):
    return lambda file: file["model"]["by_age"][0].update({name: value})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file["layout"].update(version=99), "another version"),
        (lambda file: file["model"]["by_age"].pop(), "by_age needs"),
        (lambda file: file.pop("model"), "missing required field"),
        (first_age("weights", [[1.0]]), "weights has the shape"),
        (first_age("weights", "text"), "not a starting model"),
        (first_age("weights", {"a": 1}), "not a starting model"),
        (first_age("quantiles", [[None] * 9] * 6), "missing or out of range"),
        (first_age("remembered_posts", -15), "out of range"),
        (first_age("information", [-5.0] * 171), "positive semi-definite"),
    ],
)
def test_a_damaged_model_file_is_refused_with_its_cause(tmp_path, damage, cause):
    path = tmp_path / "model.json"
    save_starting_model(load_starting_model(Settings()), path, "A test.")
    damage(file := json.loads(path.read_text()))
    path.write_text(json.dumps(file))
    with pytest.raises(InputError, match=cause):
        load_starting_model(Settings(starting_model=path))


def test_a_missing_model_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read the starting model .*absent\.json"):
        load_starting_model(Settings(starting_model=tmp_path / "absent.json"))
