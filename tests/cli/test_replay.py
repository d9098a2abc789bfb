import json
import random

import pytest
from click.testing import CliRunner

from stream_hawkes.cli import main

START = 1_735_732_800
HEADER = "post_id,time,posted_at"
# The last row takes the input past the first post's 48 h.
ROWS = [
    *(f"a,{START + 20 * n**2},{START}" for n in range(1, 60)),
    f"b,{START + 50 * 3600},{START + 50 * 3600}",
]
FILES = ("forecasts", "evaluations", "alerts", "rejected")


def replay(folder, rows, out="out"):
    (folder / "in.csv").write_text("\n".join([HEADER, *rows, ""]))
    return CliRunner().invoke(main, ["replay", str(folder / "in.csv"), "--out", str(folder / out)])


def written(out):
    texts = {name: (out / f"{name}.jsonl").read_text() for name in FILES}
    return {name: list(map(json.loads, text.splitlines())) for name, text in texts.items()}


def test_the_summary_counts_what_was_read_and_written(tmp_path):
    done = replay(tmp_path, ROWS)
    files = written(tmp_path / "out")
    assert [forecast["age_h"] for forecast in files["forecasts"]] == [1, 2, 3, 6, 12, 24]
    assert done.stdout.splitlines() == [
        "Read 60 forwards. Skipped 0, rejected 0.",
        f"Wrote 6 forecasts, 8 evaluations and 0 alerts to {tmp_path / 'out'}.",
    ]
    assert [len(files[name]) for name in FILES] == [6, 8, 0, 0]


def test_rows_may_be_in_any_order(tmp_path):
    replay(tmp_path, ROWS, "ordered")
    replay(tmp_path, random.Random(0).sample(ROWS, len(ROWS)), "shuffled")
    assert written(tmp_path / "shuffled") == written(tmp_path / "ordered")


def test_a_bad_row_is_set_aside_with_its_line_and_changes_nothing_else(tmp_path):
    replay(tmp_path, ROWS, "clean")
    done = replay(tmp_path, [*ROWS[:5], f"a,soon,{START}", *ROWS[5:]])
    assert done.exit_code == 0
    assert "rejected 1: bad time" in done.stdout
    files = written(tmp_path / "out")
    [rejected] = files["rejected"]
    assert (rejected["reason"], rejected["position"]) == ("bad time", 7)
    assert files | {"rejected": []} == written(tmp_path / "clean")


@pytest.mark.parametrize(("rows", "cause"), [([], "no rows"), ([f"a,soon,{START}"], "bad time")])
def test_nothing_usable_is_an_error(rows, cause, tmp_path):
    done = replay(tmp_path, rows)
    assert done.exit_code == 1
    assert "Nothing in the input is usable" in done.stderr
    assert cause in done.stderr
    assert len(written(tmp_path / "out")["rejected"]) == len(rows)


def test_an_input_that_cannot_be_read_leaves_earlier_results(tmp_path):
    replay(tmp_path, ROWS)
    done = CliRunner().invoke(main, ["replay", "absent.csv", "--out", str(tmp_path / "out")])
    assert "Cannot read absent.csv" in done.stderr
    assert written(tmp_path / "out")["forecasts"]


@pytest.mark.parametrize("out", ["in.csv", "in.csv/results"])
def test_an_output_folder_that_cannot_be_made_is_named(out, tmp_path):
    done = replay(tmp_path, ROWS, out)
    assert isinstance(done.exception, SystemExit)
    assert done.exit_code
    assert str(tmp_path / out) in done.stderr
    assert "Errno" not in done.stderr


def test_an_input_is_never_overwritten(tmp_path):
    path = tmp_path / "alerts.jsonl"
    path.write_text(text := json.dumps({"post_id": "a", "time": START}))
    done = CliRunner().invoke(main, ["replay", str(path), "--out", str(tmp_path)])
    assert "would overwrite the input" in done.stderr
    assert path.read_text() == text
