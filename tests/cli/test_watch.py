"""`watch` and `demo` as processes."""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest

COMMAND = [sys.executable, "-m", "stream_hawkes"]
POSTED_AT = 1_735_689_600
FORWARDS = "".join(
    json.dumps({"post_id": "007", "time": POSTED_AT + 50 * n, "posted_at": POSTED_AT}) + "\n"
    for n in range(1, 30)
)


def run(*arguments, given=""):
    command = [*COMMAND, *arguments, "--port", "0"]
    return subprocess.run(command, input=given, capture_output=True, encoding="utf-8", check=False)


@contextmanager
def serving(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, *arguments, "--port", "0"], encoding="utf-8", **pipes
    ) as child:
        try:
            url = re.search(r"http://\S+", child.stdout.readline())[0]
            opener = build_opener(ProxyHandler({}))
            yield child, lambda path: json.load(opener.open(f"{url}api/{path}"))
        finally:
            child.kill()


def until(child, found):
    while not (result := found()):
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.1)
    return result


def test_standard_input_is_shown_as_it_comes_and_stays_up_after_its_end():
    with serving("watch", "-") as (child, get):
        until(child, lambda: get("status")["state"] == "waiting")
        child.stdin.write(FORWARDS + "{broken\n")
        child.stdin.flush()
        [post] = until(child, lambda: [p for p in get("posts")["posts"] if p["forwards"] == 29])
        assert post["post_id"] == "007"

        child.stdin.close()
        until(child, lambda: get("status")["state"] == "ended")
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 0
        assert "Read 29 forwards. Skipped 0, rejected 1." in child.stderr.read()


def test_json_lines_are_all_that_reaches_standard_output():
    done = run("watch", "-", "--json", "--exit-at-end", given=FORWARDS)
    assert done.returncode == 0
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert 0.25 in [message["age_h"] for message in messages if message["type"] == "forecast"]
    assert "Dashboard: http://127.0.0.1:" in done.stderr


def test_a_file_is_summed_up_with_no_control_characters_from_its_posts(tmp_path):
    said = {"type": "post", "post_id": "007", "posted_at": POSTED_AT, "text": "a\x1b]0;b\x07\nc"}
    (path := tmp_path / "posts.jsonl").write_text(FORWARDS + json.dumps(said))
    done = run("watch", str(path), "--exit-at-end")
    assert done.returncode == 0
    assert re.search(r"29 .* a \]0;b c\n", done.stdout)


def test_input_of_which_nothing_is_usable_is_an_error():
    done = run("watch", "-", "--format", "x", given=FORWARDS)
    assert done.returncode == 1
    assert "Nothing in the input is usable" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("filled", [False, True])
def test_the_demo_shows_a_breakout_and_a_spike_and_ends_on_ctrl_c(filled):
    with serving("demo") as (child, get):
        assert get("status")["simulated"]
        if filled:
            until(child, lambda: get("status")["state"] == "live")
            board = get("board")
            assert {alert["kind"] for alert in board["alerts"]} == {"spike", "breakout"}
            assert len(board["posts"]) == len(board["topics"]) == 20
            assert get("accuracy")["ages"]
            events = get("status")["events"]
            until(child, lambda: get("status")["events"] > events)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 0
        assert "Traceback" not in child.stderr.read()


def test_the_demo_runs_to_an_end():
    done = run("demo", "--duration", "0s")
    assert done.returncode == 0
    for heading in ("simulated", "Rising posts", "Alerts under way", "Mean error"):
        assert heading in done.stdout
