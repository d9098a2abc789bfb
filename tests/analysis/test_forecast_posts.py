import json
from datetime import UTC, datetime

import msgspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from stream_hawkes import Settings, forecast_post, forecast_posts
from stream_hawkes.cli import main
from stream_hawkes.errors import InputError
from stream_hawkes.runtime import replay

END, HOUR = 1_736_000_000, 3600
AGES_H = {"old": 70, "day": 30.5, "six": 6, "fresh": 0.1}


def ages_s(seed, until_h):
    ages = np.sort(np.ceil(np.random.default_rng(seed).pareto(0.5, 300) * 900))
    return np.concatenate([[1], ages[ages < until_h * HOUR], [until_h * HOUR]])


@pytest.fixture(scope="module")
def frame():
    return pd.concat(
        pd.DataFrame({"post_id": id_, "posted_at": at, "time": at + ages_s(seed, age_h)})
        for seed, (id_, age_h) in enumerate(AGES_H.items())
        for at in [END - age_h * HOUR]
    )


@pytest.fixture(scope="module")
def file(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("forecast") / "forwards.csv"
    frame.to_csv(path, index=False)
    return path


def run(*arguments, **options):
    return CliRunner().invoke(main, ["forecast", *map(str, arguments)], **options)


def test_live_posts_are_forecast_as_of_the_end_biggest_first(frame):
    forecasts = forecast_posts(frame)
    assert {one.post_id: one.age_h for one in forecasts} == {"day": 30.5, "six": 6, "fresh": 0.1}
    finals = [forecast.count[-1] for forecast in forecasts]
    assert finals == sorted(finals, reverse=True)
    for forecast in forecasts:
        assert forecast.as_of == END
        assert forecast.observed == (frame.post_id == forecast.post_id).sum()
        assert forecast.ages_h == list(range(int(forecast.age_h) + 1, 49))
        assert (np.diff([forecast.observed, *forecast.count]) >= 0).all()


def test_at_a_refit_age_it_is_the_forecast_that_replay_publishes(file):
    published = [one for out in replay.run([file], Settings()) for one in out.forecasts]
    six = next(one for one in published if (one.post_id, one.age_h) == ("six", 6))
    assert next(one for one in forecast_posts(file) if one.post_id == "six").count == six.count


def test_frames_files_and_the_command_agree(frame, file):
    expected = msgspec.json.Encoder().encode_lines(forecast_posts([file]))
    dated = frame.assign(time=pd.to_datetime(frame.time, unit="s", utc=True))
    assert forecast_posts(dated.sample(frac=1, random_state=0)) == forecast_posts(file)
    assert run(file, "--json").stdout_bytes == expected
    assert run("-", "--json", input=file.read_bytes()).stdout_bytes == expected


def test_finished_posts_are_listed_on_request_or_when_there_is_no_other(frame, file):
    old = frame[frame.post_id == "old"]
    at_48_h = (old.time - old.posted_at <= 48 * HOUR).sum()
    assert len(forecast_posts(frame, finished=True)) == 4
    for last in (
        *(one for one in forecast_posts(frame, finished=True) if one.age_h == 48),
        *forecast_posts(old),
    ):
        assert (last.post_id, last.model, last.count) == ("old", "observed", [at_48_h])
    assert "past 48 h" in run(file).stderr
    assert "finished" in run(file, "--finished").stdout


def test_as_of_hides_what_came_later(frame, file):
    moment = END - 20 * HOUR
    earlier = forecast_posts(frame[frame.time <= moment], as_of=moment)
    assert [(one.post_id, one.age_h) for one in earlier] == [("day", 10.5)]
    assert forecast_posts(frame, as_of=moment * 1000) == earlier
    text = datetime.fromtimestamp(moment, UTC).isoformat()
    assert json.loads(run(file, "--json", "--as-of", text).stdout)["count"] == earlier[0].count


def test_one_post_from_arrays_matches_its_frame(frame):
    six = frame[frame.post_id == "six"]
    posted_at = six.posted_at.iloc[0]
    expected = forecast_posts(six)[0].count
    assert forecast_post(six.time.to_numpy(), posted_at).count == expected
    dates = pd.to_datetime(six.time, unit="s", utc=True)
    assert forecast_post(dates, datetime.fromtimestamp(posted_at, UTC)).count == expected


@pytest.mark.parametrize("ages", [[], [0], [5, 5, 5]])
@pytest.mark.parametrize("age_h", [0.01, 47.9])
def test_a_tiny_post_gets_a_finite_forecast(ages, age_h):
    forecast = forecast_post([END + age for age in ages], END, END + age_h * HOUR)
    assert forecast.observed == len(ages) <= forecast.count[-1] <= forecast.high[-1] < 10_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([END + 1, np.nan], END), "cannot be used"),
        (([END - HOUR, END], END), "before posted_at"),
        (([END + 1], END, END - 1), "as_of is before"),
        (([END + 1], None), "posted_at must be a time"),
        (([END + 1], datetime(2025, 1, 1)), "no time zone"),
    ],
)
def test_unusable_arrays_are_explained(arguments, cause):
    with pytest.raises(InputError, match=cause):
        forecast_post(*arguments)


def test_rejected_rows_of_a_frame_raise_a_warning(frame):
    with pytest.warns(UserWarning, match="rejected 1"):
        forecast_posts(pd.concat([frame, frame.head(1).assign(time=0.0)]))


def test_the_table_has_chances_and_cannot_steer_a_terminal(frame, tmp_path):
    frame.replace({"six": "\x1b]0;six\x07"}).to_csv(tmp_path / "odd.csv", index=False)
    text = run(tmp_path / "odd.csv", "--sizes", "1000", color=True).stdout
    assert "Reaches 1,000" in text
    assert "\x1b" not in text


def test_plots_are_written(file, tmp_path):
    assert run(file, "--finished", "--plot", tmp_path / "plot.svg").exit_code == 0
    assert all(id_ in (tmp_path / "plot.svg").read_text() for id_ in AGES_H)
    assert ".png, .svg or .pdf" in run(file, "--plot", tmp_path / "plot.txt").stderr


def test_rows_that_a_frame_loses_to_one_event_id_raise_a_warning(frame):
    with pytest.warns(UserWarning, match="repeated event_id"):
        forecast_posts(frame.assign(event_id="repost"))


def test_counts_per_bin_are_sent_to_their_own_function():
    with pytest.raises(InputError, match="forecast_volume"):
        forecast_posts({"series_id": ["a"], "time": [END], "count": [3]})


def test_odd_followers_and_mixed_columns_cost_no_forward(frame):
    mixed = np.resize(np.array([7, "1.2K", None], object), len(frame))
    with pytest.warns(UserWarning, match="followers that are not a count"):
        forecasts = forecast_posts(frame.assign(followers=mixed, note=mixed))
    assert [one.observed for one in forecasts] == [one.observed for one in forecast_posts(frame)]
    assert forecast_post([END + 1, END + 2], END, followers=[-1, np.nan]).observed == 2
