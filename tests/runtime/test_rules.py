import re
from pathlib import Path

import pytest

from stream_hawkes.engine.rules import Rules, Webhook
from stream_hawkes.errors import InputError
from stream_hawkes.runtime.rules import load_rules, webhook_target
from stream_hawkes.settings import Settings

HOOK = '[[webhooks]]\nurl = "http://127.0.0.1/hush"\nsecret = "hush"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "rules.toml").write_text(text, "utf-8")
        return load_rules(Settings(rules=tmp_path / "rules.toml"))

    return load


def test_no_file_and_an_empty_file_give_the_defaults(load):
    assert load_rules(Settings()) == load("\ufeff") == Rules()
    assert Rules().watches(None, ())


def test_the_manual_s_example_loads_without_its_secrets(load):
    manual = (Path(__file__).parents[2] / "docs/alerts.md").read_text("utf-8")
    rules = load(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert [webhook.format for webhook in rules.webhooks] == ["json", "slack"]


def test_watchlists_ignore_case_and_marks(load):
    rules = load('[watch]\ntags = ["#AI", "#春晚#"]\nauthors = ["@Ann"]')
    assert rules.watches("ann", ())
    assert rules.watches(None, ("x", "春晚"))
    assert not rules.watches("bob", ("x",))
    assert [rules.watch.covers_series(name) for name in ("#ai", "#x", "views")] == [1, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[spike]\nthreshold = ", "Invalid value"),
        (
            "\n[spike]\ntreshold = 2",
            "line 3: spike.treshold: there is no such key. Did you mean th",
        ),
        ("\n\n[[webhook]]", "line 3: webhook: there is no such key. Did you mean webhooks"),
        ("[spike]\nthreshold = 'high'", "line 2: spike.threshold: expected float, got str"),
        ("[spike]\nthreshold = nan", "line 2: spike.threshold: expected float >= 0.5"),
        ("[breakout]\n\nsizes = [5,\n-1]", "line 3: breakout.sizes[1]: expected int >= 1"),
        ("[watch]\ntags = 'ai'", "line 2: watch.tags: expected array, got str"),
        ("\n[webhooks]\nurl = 'hush'", "line 2: webhooks: expected array, got table"),
        (HOOK + "[[webhooks]]\nname = 'b'", "line 4: webhooks[1]: missing required field url"),
        (HOOK + "kinds = ['spikes']", "line 4: webhooks[0].kinds[0]: expected one of spike, br"),
        (HOOK + "[webhooks.watch]\ntag = []", "line 5: webhooks[0].watch.tag: there is no such"),
        (HOOK + HOOK, "line 4: webhooks[1].name: each webhook needs a name of its own"),
        (HOOK.replace("http", "ftp"), "line 2: webhooks[0].url: expected an http"),
        (HOOK.replace("/hush", ":hush"), "line 2: webhooks[0].url: expected an http"),
        (HOOK.replace('"hush', '"whsec_hush!'), "line 3: webhooks[0].secret: expected base64"),
        (HOOK.replace("secret", "name"), "line 1: webhooks[0]: a json webhook needs a secret"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        load(text)
    assert "rules.toml" in str(raised.value)
    assert "hush" not in str(raised.value).rpartition("rules.toml")[2]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read the rules in .*absent"):
        load_rules(Settings(rules=tmp_path / "absent"))


def test_secrets_come_from_the_environment_and_stay_out_of_reprs(load, monkeypatch):
    assert "hush" not in repr(load(HOOK))
    webhook = Webhook(name="ops", url="env:HOOK_URL", secret="env:HOOK_SECRET")
    with pytest.raises(InputError, match="ops: the environment variable HOOK_URL is not set"):
        webhook_target(webhook)
    monkeypatch.setenv("HOOK_URL", "http://127.0.0.1/a")
    monkeypatch.setenv("HOOK_SECRET", "whsec_a2V5")
    assert webhook_target(webhook) == ("http://127.0.0.1/a", b"key")
