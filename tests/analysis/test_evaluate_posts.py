import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

from stream_hawkes import Settings, fit_sehp
from stream_hawkes.analysis.evaluate_posts import evaluate_posts
from stream_hawkes.cli import main
from stream_hawkes.models.adaptive import blank_model
from stream_hawkes.runtime import replay
from stream_hawkes.runtime.starting_model import save_starting_model

START, HOUR = 1_735_689_600, 3600
HOSTILE_ID = "<script>alert(1)</script>$x_$微博"


def write(path, posts):
    """`posts` maps an id to its posted_at and its forwards' ages in seconds."""
    rows = (f"{id_},{at},{at + age}\n" for id_, (at, ages) in posts.items() for age in ages)
    path.write_text("post_id,posted_at,time\n" + "".join(rows), "utf-8")
    return path


def run(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)])


@pytest.fixture(scope="module")
def posts():
    random = np.random.default_rng(0)
    made = {}
    for number in range(30):
        ages = random.pareto(0.5, 40 if number % 5 == 4 else 400) * 900
        made[f"p{number}"] = START + number * 5 * HOUR, [1, *np.ceil(ages[ages < 48 * HOUR])]
    return made | {"closing": (START + 200 * HOUR, [1, 2])}


@pytest.fixture(scope="module")
def file(posts, tmp_path_factory):
    return write(tmp_path_factory.mktemp("evaluate") / "forwards.csv", posts)


@pytest.mark.parametrize("observe_h", [6, 1, 4.5])
def test_scores_match_the_protocol_worked_by_hand(posts, file, observe_h):
    horizons, sehp, no_growth = np.arange(int(observe_h) + 1, 49), [], []
    for _, ages in posts.values():
        ages_h = np.sort(ages) / HOUR
        if (ages_h <= 1).sum() > 10 and len(ages_h) > 100:
            seen, actual = ages_h[ages_h <= observe_h], np.searchsorted(ages_h, horizons, "right")
            sehp.append(abs(fit_sehp(seen, observe_h).forecast(horizons) / actual - 1))
            no_growth.append(1 - len(seen) / actual)

    lines = run(file, "--json", "--observe", f"{observe_h}h").stdout.splitlines()
    scores = {score["model"]: score for score in map(json.loads, lines)}
    assert list(scores) == ["adaptive", "sehp", "rpp", "no_growth", "constant_ratio"]
    for model, errors in ("sehp", np.array(sehp)), ("no_growth", np.array(no_growth)):
        found = [scores[model][name] for name in ("posts", "mape", "median_error", "accuracy")]
        expected = [24, errors.mean(), np.median(errors), (errors <= 0.2).mean()]
        assert found == pytest.approx(expected, abs=2e-3)


def test_the_adaptive_forecasts_are_those_that_replay_publishes(file):
    published = {
        forecast.post_id: forecast.count
        for out in replay.run([file], Settings())
        for forecast in out.forecasts
        if forecast.age_h == 6
    }
    scored = evaluate_posts([file], replace(Settings(), model="sehp")).posts
    assert scored.forecasts["adaptive"].tolist() == [published[id_] for id_ in scored.ids]


def test_no_forecast_depends_on_what_came_after_it(posts, file, tmp_path):
    cut = START + 90 * HOUR
    boosted = {
        id_: (at, [*ages, *(age for age in ages if at + age > cut + 60)])
        for id_, (at, ages) in posts.items()
    }
    plain, other = (
        evaluate_posts([path], Settings(), all_posts=True).posts
        for path in (file, write(tmp_path / "boosted.csv", boosted))
    )
    before = plain.as_of <= cut
    assert (plain.actual[before] != other.actual[before]).any()
    for model, counts in plain.forecasts.items():
        assert (counts[before] == other.forecasts[model][before]).all()
    assert (plain.forecasts["constant_ratio"][0] == plain.observed[0]).all()
    assert plain.forecasts["constant_ratio"][-1, -1] > 1.05 * plain.observed[-1]


def test_all_posts_are_scored_by_size_band(file):
    scores = [json.loads(line) for line in run(file, "--json", "--all-posts").stdout.splitlines()]
    bands = {score["band"]: score["posts"] for score in scores}
    assert bands.pop("all") == sum(bands.values()) == 30
    assert len(bands) > 1
    assert "MAPE by size" in run(file, "--all-posts").stdout


def test_posts_that_cannot_be_scored_are_counted_by_reason(posts, tmp_path):
    ages = posts["p0"][1]
    early = {"early": (START - 1800, [age for age in ages if age > 1800])}
    young = {"young": (START + 190 * HOUR, [age for age in ages if age < 9 * HOUR])}
    text = run(write(tmp_path / "more.csv", posts | early | young)).stdout
    assert "Scored 24 posts" in text
    assert "1 created before the input begins" in text
    assert "1 not 48 h old" in text
    assert "shipped coefficients" in text


def test_a_starting_model_is_used_and_named(file, tmp_path):
    save_starting_model(blank_model(), path := tmp_path / "blank.json", "Knows nothing.")
    shipped, given = (
        json.loads(run(file, "--json", *options).stdout.splitlines()[0])
        for options in ([], ["--starting-model", path])
    )
    assert (shipped["starting_model"], given["starting_model"]) == ("shipped", str(path))
    assert shipped["mape"] != given["mape"]


def test_posts_with_no_posted_at_are_flagged_or_left_out(file, tmp_path):
    bare = tmp_path / "bare.csv"
    bare.write_text(file.read_text().replace("posted_at", "other"))
    assert "24 of them lack a posted_at" in run(bare).stdout
    refused = run(bare, "--complete-only")
    assert refused.exit_code == 1
    assert "30 with a partial history" in refused.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--observe", "48h"], "from 1m to 47h"),
        (["--observe", "90s"], "whole minutes"),
        (["--report", "nowhere/report.html"], "no folder"),
        (["--min-forwards", "9999"], "input ends and has at least 9999 forwards"),
    ],
)
def test_impossible_requests_are_explained(file, options, cause):
    result = run(file, *options)
    assert result.exit_code != 0
    assert cause in result.stderr


def test_the_report_is_self_contained_and_keeps_ids_as_text(posts, tmp_path):
    file = write(tmp_path / "one.csv", {HOSTILE_ID: posts["p0"], "closing": posts["closing"]})
    assert run(file, "--report", tmp_path / "report.html").exit_code == 0
    page, tags, parser = (tmp_path / "report.html").read_text("utf-8"), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    names = [tag for tag, _ in tags]
    assert names.count("svg") == 3
    assert not {"script", "link", "img"} & set(names)
    assert "$x_$微博" in page
    assert "Constant ratio" in page
