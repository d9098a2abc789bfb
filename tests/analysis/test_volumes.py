"""The default forecast through the Python API and the commands."""

import doctest
import json
import re
import time
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from stream_hawkes import forecast_volume
from stream_hawkes.analysis import forecast_volumes
from stream_hawkes.cli import main
from stream_hawkes.errors import InputError
from stream_hawkes.models.volume_simulation import simulate_series
from tests.series_helpers import DAY, START, fed, rows


def poisson(rate, seed=0):
    return np.random.default_rng(seed).poisson(rate).astype(float)


def promoted(days, seed=0):
    shares = poisson(np.random.default_rng(seed).lognormal(3, 0.7, days), seed)
    return poisson(100 + np.convolve(shares, [30, 10, 4, 2])[:days], seed), shares


def test_the_docstring_example_runs():
    assert doctest.testmod(forecast_volumes) == (0, 1)


@pytest.mark.parametrize("bin", ["1m", "5m", "1h", "1d"])
@pytest.mark.parametrize("level", [0, 3, 1e9])
@pytest.mark.parametrize("bins", [4, 500])
def test_a_constant_series_stays_constant(bin, level, bins):
    forecast = forecast_volume([level] * bins, [2] * bins, planned=[2] * 5, bin=bin, horizon=20)
    assert_allclose(forecast.count, level, rtol=1e-3, atol=1e-3)
    assert max(forecast.low) <= level <= min(forecast.high)


@pytest.mark.parametrize("bin_s", [60, 420, 3600, 6 * 3600, 86400])
def test_forecasts_are_finite_and_ordered_whatever_the_series(bin_s):
    random = np.random.default_rng(bin_s)
    for _ in range(25):
        bins = int(random.choice([5, 9, 60, 400]))
        counts, stimulus = simulate_series(random, bin_s, bins)
        counts[4:][random.random(bins - 4) < random.choice([0, 0.9])] = np.nan
        counts[random.integers(4)] = random.choice([0, 1e-12, 1e15])
        planned = [0, np.nan, 1e15][: random.integers(4)] if (stimulus > 0).any() else None
        forecast = forecast_volume(counts, stimulus, planned=planned, bin=bin_s, horizon=100)
        assert np.isfinite([*forecast.high, *forecast.stimulus, forecast.total_high]).all()
        assert (
            np.diff([np.zeros(100), forecast.low, forecast.count, forecast.high], axis=0) >= 0
        ).all()
        assert forecast.total == pytest.approx(sum(forecast.count), abs=1e-3, rel=1e-12)
        assert forecast.total_low <= forecast.total <= forecast.total_high


def test_weekly_rhythm_in_days():
    rate = np.resize([1000, 1000, 1000, 1000, 1000, 400, 300], 120)
    assert_allclose(forecast_volume(poisson(rate[:90])).count, rate[90:], rtol=0.08)


def test_daily_and_weekly_rhythm_in_five_minutes():
    days = np.arange(288 * 28) / 288
    rate = 100 * (1 + 0.7 * np.sin(2 * np.pi * days)) * np.where(days % 7 >= 5, 0.6, 1)
    for day in (23, 26):  # a Wednesday, and a Saturday forecast on Friday night
        count = forecast_volume(poisson(rate[: 288 * day]), bin="5m").count
        assert np.abs(count / rate[288 * day :][:288] - 1).mean() < 0.15


def test_one_spike_is_not_a_rhythm():
    counts = poisson([100] * 60)
    counts[-12] = 5000
    count = forecast_volume(counts).count
    assert max(count) < 1.25 * min(count)


def test_more_stimulus_brings_more_in_proportion_and_only_afterwards():
    counts, shares = promoted(90)
    usual = np.full(30, shares.mean())
    base, more, most = (
        np.array(forecast_volume(counts, shares, planned=usual + extra * np.eye(30)[10]).count)
        for extra in (0, 1000, 2000)
    )
    assert_allclose(more[:10], base[:10])
    assert (more >= base).all()
    assert (more - base).sum() == pytest.approx(1000 * 46, rel=0.35)
    assert (most - base).sum() == pytest.approx(2 * (more - base).sum(), rel=1e-4)


def test_an_unrelated_stimulus_promises_little():
    counts, shares = poisson([500] * 90), poisson([20] * 90, 1)
    doubled = forecast_volume(counts, shares, planned=[40] * 30)
    assert doubled.total < 1.1 * 500 * 30
    assert forecast_volume([500] * 90, shares, planned=[1000]).total == pytest.approx(
        500 * 30, 1e-3
    )


def test_intervals_recover_on_noise_that_was_never_trained_on():
    counts = np.random.default_rng(0).choice([80, 100, 400], 24 * 90, p=[0.3, 0.55, 0.15])
    evaluations = fed(rows(poisson(counts), width=3600), series_refit=1e9).out.evaluations
    assert np.mean([one.coverage for one in evaluations[100:]]) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"counts": [1, 2]}, "not enough history"),
        ({"counts": [1, -2, 3, 4]}, "not negative"),
        ({"stimulus": [1] * 12}, "planned"),
        ({"planned": [5]}, "past `stimulus`"),
        ({"bin": "1s"}, "from 1m to 1d"),
        ({"horizon": 0}, "horizon: expected a duration above zero"),
        ({"horizon": "900w", "bin": "1h"}, "horizon must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        forecast_volume(**{"counts": [5] * 10} | arguments)


def write_csv(path, series, counted_days=120):
    lines = ["series_id,time,count,stimulus"]
    for name, (counts, shares) in series.items():
        for day, (count, share) in enumerate(zip(counts, shares, strict=True)):
            lines.append(
                f"{name},{START + day * DAY:.0f},{count if day < counted_days else ''},{share}"
            )
    path.write_text("\n".join(lines))
    return str(path)


def run(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.output
    return result


def test_forecast_replay_and_python_agree_on_a_file_with_a_plan(tmp_path, caplog):
    counts, shares = promoted(120)
    path = write_csv(tmp_path / "views.csv", {"v": (counts, shares), "new": ([1], [0])}, 90)
    result = run("forecast", path, "--json", "--bin", "1d", "--plot", tmp_path / "plot.png")
    [printed] = map(json.loads, result.stdout.splitlines())
    run("replay", path, "--out", tmp_path)
    replayed = json.loads((tmp_path / "forecasts.jsonl").read_text().splitlines()[-1])
    direct = forecast_volume(counts[:90], shares[:90], planned=shares[90:], start=START)
    assert printed == replayed
    assert (printed["count"], printed["as_of"]) == (direct.count, direct.as_of)
    assert printed["total"] == pytest.approx(counts[90:].sum(), rel=0.12)
    assert re.search("not enough history.*new", caplog.text + result.stderr)
    assert (tmp_path / "plot.png").stat().st_size


def test_forecast_warns_of_a_bin_width_narrower_than_the_rows(tmp_path, caplog):
    result = run("forecast", write_csv(tmp_path / "views.csv", {"v": promoted(20)}), "--bin", "1h")
    assert "missing, not zero" in caplog.text + result.stderr


def test_evaluate_compares_models_and_writes_a_report(tmp_path):
    series = {f"<b>{seed}": promoted(120, seed) for seed in range(8)}
    path, report = write_csv(tmp_path / "views.csv", series), tmp_path / "report.html"
    lines = run("evaluate", path, "--json", "--report", report).stdout.splitlines()
    error = {one["model"]: one["median_percentage_error"] for one in map(json.loads, lines)}
    by_hand = [abs(c[83:90].mean() * 30 / c[90:].sum() - 1) for c, _ in series.values()]
    assert error["last week's mean"] == pytest.approx(np.median(by_hand))
    assert max(error["published HIP"], error["default, stimulus known"]) < np.median(by_hand)
    page = report.read_text()
    assert page.count("<svg") == 3
    assert "Endo-exo map" in page
    assert "<b>" not in page


def test_evaluate_says_when_nothing_is_long_enough(tmp_path):
    path = write_csv(tmp_path / "views.csv", {"v": promoted(20)})
    result = CliRunner().invoke(main, ["evaluate", path])
    assert result.exit_code
    assert "Not enough history" in result.output


def write_rows(path, rows):
    path.write_text("\n".join(["time,count,country", *(",".join(map(str, row)) for row in rows)]))
    return str(path)


@pytest.mark.parametrize("command", ["forecast", "evaluate"])
def test_series_that_share_a_name_are_not_taken_for_corrections(tmp_path, command):
    days = START + DAY * np.arange(40)
    rows = [(day, *part) for day in days for part in ((1000, "US"), (10, "NZ"))]
    path = write_rows(tmp_path / "views.csv", rows)
    result = CliRunner().invoke(main, [command, path])
    assert result.exit_code == 1
    assert "40 of 80 rows give another count" in result.output
    early = CliRunner().invoke(main, ["forecast", path, "--as-of", str(days[10])])
    assert "give another count" in early.output
    run(command, path, "--field", "series_id=country")

    corrected = write_rows(tmp_path / "views.csv", [*rows[::2], rows[0], rows[3]])
    assert "skipped 1: count replaced" in run(command, corrected).stderr


@pytest.mark.parametrize(("bin_s", "bins"), [(DAY, 40), (3600, 12), (60, 3000)])
def test_as_of_hides_a_bin_that_ends_later(tmp_path, bin_s, bins):
    rows = [(START + bin_s * n, count, "") for n, count in enumerate(poisson([900] * bins))]
    as_of = rows[-3][0] + bin_s / 2
    result = run("forecast", write_rows(tmp_path / "v.csv", rows), "--json", "--as-of", as_of)
    assert "skipped 1: count of a bin that has not ended" in result.stderr
    ended = write_rows(tmp_path / "v.csv", rows[:-3])
    assert result.stdout == run("forecast", ended, "--json").stdout
    assert result.stdout == run("forecast", ended, "--json", "--as-of", rows[-3][0]).stdout


@pytest.mark.parametrize(("hours_ago", "left_out"), [(3, True), (30, False)])
def test_a_last_bin_that_may_be_unfinished(tmp_path, caplog, hours_ago, left_out):
    newest = int(time.time()) - 3600 * hours_ago
    rows = [(newest - DAY * n, 1000 if n else 120, "") for n in range(40)]
    result = run("forecast", write_rows(tmp_path / "views.csv", rows), "--json")
    assert (json.loads(result.stdout)["total"] == pytest.approx(30_000)) == left_out
    assert ("If it is unfinished" in caplog.text + result.stderr) != left_out


def test_an_index_of_times_gives_the_bins():
    counts = poisson([50] * 60)
    counts[20:23] = np.nan
    hours = pd.date_range(pd.Timestamp(START, unit="s", tz="UTC"), periods=60, freq="h")
    indexed = pd.Series(counts, hours).dropna()
    expected = forecast_volume(counts, bin=timedelta(hours=1), start=START)
    assert forecast_volume(indexed) == forecast_volume(indexed[::-1]) == expected
    for index in (indexed.index.astype(str), indexed.index.tz_localize(None).to_period("h")):
        assert forecast_volume(indexed.set_axis(index)) == expected
    with pytest.raises(InputError, match="neither times nor ISO"):
        forecast_volume(indexed.set_axis(indexed.index.strftime("%d/%m/%Y %H:%M")))
    with pytest.raises(InputError, match="not a whole number of 86400 s bins"):
        forecast_volume(indexed, bin="1d")
    with pytest.raises(InputError, match="it repeats"):
        forecast_volume(pd.concat([indexed, indexed + 1]))


def test_a_stimulus_and_a_plan_are_placed_by_their_own_index():
    counts, shares = promoted(60)
    days = pd.date_range(pd.Timestamp(START, unit="s"), periods=70)
    expected = forecast_volume(counts, shares, planned=[np.nan] * 4 + [900], start=START)
    counts, shares = pd.Series(counts, days[:60]), pd.Series(shares, days[:60])
    assert forecast_volume(counts, shares[::-1], planned=pd.Series(900, days[64:65])) == expected
    with pytest.raises(InputError, match="no time in common"):
        forecast_volume(counts.tz_localize("Europe/Berlin"), shares)
    with pytest.raises(InputError, match="bins after the counts"):
        forecast_volume(counts, shares, planned=shares)


def test_python_leaves_out_a_bin_that_has_not_ended():
    days = pd.date_range(end=pd.Timestamp.now("UTC").floor("s") - pd.Timedelta("3h"), periods=40)
    assert forecast_volume(pd.Series([1000] * 39 + [120], days)).total == pytest.approx(30_000)


def test_as_of_keeps_plans_and_needs_some_history(tmp_path):
    path = write_csv(tmp_path / "views.csv", {"v": promoted(120)}, 90)
    whole, as_of = (
        run("forecast", path, "--json", *more) for more in ([], ["--as-of", START + 90 * DAY])
    )
    assert as_of.stdout == whole.stdout
    early = CliRunner().invoke(
        main, ["forecast", write_rows(tmp_path / "v.csv", [(START, 1, "")]), "--as-of", "1e6"]
    )
    assert "no series has begun" in early.output


@pytest.mark.parametrize(
    ("bin", "cycle"), [("1d", [1000] * 5 + [0] * 2), ("1h", [0] * 8 + [500] * 10 + [0] * 6)]
)
def test_closed_hours_and_days_are_no_collapse(bin, cycle):
    rate = np.resize(cycle, 15 * len(cycle))
    for now in range(12 * len(cycle), 13 * len(cycle)):
        forecast = forecast_volume(poisson(rate[:now], now), bin=bin, horizon=len(cycle))
        assert np.abs(forecast.count - rate[now:][: len(cycle)]).sum() < 0.15 * sum(cycle)


def test_a_gap_does_not_pass_for_a_calm():
    covered = []
    for seed in range(20):
        counts = poisson(np.random.default_rng(seed).lognormal(4, 0.5, 1200), seed)
        counts[700:999] = np.nan
        forecast = forecast_volume(counts[:1000], bin="5m", horizon=200)
        covered.append((forecast.low <= counts[1000:]) & (counts[1000:] <= forecast.high))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("days_ago", [1, 2, 7])
def test_one_lost_day_moves_a_forecast_little(days_ago):
    counts = poisson(np.random.default_rng(0).lognormal(7, 0.1, 90))
    usual, counts[-days_ago] = forecast_volume(counts).total, 0
    forecast = forecast_volume(counts)
    assert forecast.total == pytest.approx(usual, rel=0.3)
    assert forecast.total_high < 2 * usual


def test_a_surge_in_closed_hours_is_followed():
    counts = poisson(np.resize([20] * 8 + [1000] * 16, 24 * 28 + 6))
    counts[-6:] = 20_000
    count = forecast_volume(counts, bin="1h").count
    assert 5_000 < min(count[:2]) <= max(count) < 60_000


def test_a_long_gap_under_a_known_stimulus():
    counts = [40] * 200 + [np.nan] * 600 + [40] * 50
    assert forecast_volume(counts, [5] * 850, bin="1h").total == pytest.approx(24 * 40, rel=0.01)
