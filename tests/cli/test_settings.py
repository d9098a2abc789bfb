from datetime import timedelta

import click
import pytest
from click.testing import CliRunner

from stream_hawkes.cli import main
from stream_hawkes.cli.options import with_settings
from stream_hawkes.errors import InputError
from stream_hawkes.settings import Settings
from stream_hawkes.settings.stream import StreamSettings


@click.command()
@with_settings(StreamSettings)
def show(settings):
    click.echo(f"{settings.min_forwards} {settings.grace:g}")


@pytest.fixture
def config(tmp_path):
    return tmp_path / "settings.toml"


def test_a_flag_wins_over_the_environment_and_that_over_the_file(config):
    def shown(*flags, **variables):
        return CliRunner().invoke(show, flags, env=variables).stdout.split()

    config.write_text('min_forwards = 20\ngrace = "1m"')
    file = {"STREAM_HAWKES_CONFIG": str(config)}
    assert shown() == ["10", "30"]
    assert shown("--config", str(config)) == shown(**file) == ["20", "60"]
    assert shown(**file, STREAM_HAWKES_MIN_FORWARDS="") == ["20", "60"]
    assert shown(**file, STREAM_HAWKES_MIN_FORWARDS="30") == ["30", "60"]
    assert shown("--min-forwards", "40", **file, STREAM_HAWKES_MIN_FORWARDS="30") == ["40", "60"]


@pytest.mark.parametrize(
    ("flags", "variables", "toml", "said"),
    [
        (["--grace", "30"], {}, "", "--grace: expected a duration such as 90s"),
        ([], {"STREAM_HAWKES_MODEL": "best"}, "", "STREAM_HAWKES_MODEL: expected one of adaptive"),
        ([], {}, "min_forwards = 0", "settings.toml: min_forwards: expected a whole number"),
        ([], {}, "min_forward = 5", "is not a setting. Did you mean min_forwards?"),
        ([], {}, "grace = 1m", "Cannot read the settings in"),
    ],
)
def test_a_mistake_is_named_with_its_place(flags, variables, toml, said, config):
    config.write_text(toml)
    done = CliRunner().invoke(main, ["replay", "-", "--config", str(config), *flags], env=variables)
    assert done.exit_code == 1
    assert said in done.stderr


def test_python_values_and_typed_text_give_the_same_settings():
    typed = {"grace": "1m", "timezone": "UTC", "field": "post_id=id", "refit_ages": "1h,2h"}
    given = {"grace": timedelta(minutes=1), "field": {"post_id": "id"}, "refit_ages": [3600, "2h"]}
    assert Settings.load(**typed) == Settings(**typed) == Settings(**typed | given)
    assert Settings(**given).refit_ages == (3600, 7200)


@pytest.mark.parametrize("wrong", [{"model": "SEHP"}, {"grace": -1}, {"sizes": [0.5]}, {"bin": 5}])
def test_python_values_are_checked(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))}: expected"):
        Settings(**wrong)
