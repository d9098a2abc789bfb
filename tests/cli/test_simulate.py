import json
import time

import numpy as np
import pytest
from click.testing import CliRunner

from stream_hawkes import Settings
from stream_hawkes.cli import main
from stream_hawkes.events import Events
from stream_hawkes.formats.files import read_files
from stream_hawkes.models.simulate import firehose


@pytest.mark.parametrize("name", ["events.jsonl", "events.csv", "events.csv.gz"])
def test_a_written_file_reads_back_as_the_firehose(name, tmp_path):
    options = ["--duration", "3h", "--seed", "5", "--series", "2", "--out", str(tmp_path / name)]
    assert CliRunner().invoke(main, ["simulate", *options]).exit_code == 0
    chunks = read_files([tmp_path / name], Settings(), time.time())
    read = Events.concat([chunk.events for chunk in chunks])
    made = Events.concat(list(firehose(seed=5, hours=3, series=2)))
    for column in ("kind", "key", "time", "event_id", "followers", "tags", "details", "count"):
        np.testing.assert_array_equal(getattr(read, column), getattr(made, column), column)


def test_a_live_feed_starts_now_and_never_runs_ahead():
    before = time.time()
    options = ["--live", "--duration", "0.5s", "--posts-per-hour", "1000000"]
    lines = CliRunner().invoke(main, ["simulate", *options]).stdout.splitlines()
    times = [message.get("time", message["posted_at"]) for message in map(json.loads, lines)]
    assert before <= times[0] < times[-1] <= time.time()
