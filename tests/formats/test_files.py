import gzip
import io
import json
import sys
import tracemalloc

import numpy as np
import pytest

from stream_hawkes.errors import InputError
from stream_hawkes.formats import ordering, streams
from stream_hawkes.formats.files import read_files
from stream_hawkes.formats.tally import Tally
from stream_hawkes.settings import Settings
from tests.formats.reading import NOW, faults, read, rows


def small_memory(monkeypatch, block_bytes, kept_bytes=0):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(ordering, "KEPT_BYTES", kept_bytes)


@pytest.mark.parametrize("kept_bytes", [0, 10**9])
@pytest.mark.parametrize("disorder", [0, 0.01, 1])
def test_files_merge_as_a_stable_sort_would(file, monkeypatch, disorder, kept_bytes):
    small_memory(monkeypatch, 2000, kept_bytes)
    random = np.random.default_rng(1)
    paths, written = [], []
    for name in "abc":
        times = np.sort(random.integers(100, size=1500))
        moved = random.random(len(times)) < disorder
        times[moved] = random.integers(100, size=moved.sum())
        part = [(random.choice(["post", "", ""]), f"{name}{n}", t) for n, t in enumerate(times)]
        lines = "".join("{},{},{}\n".format(*row) for row in part)
        paths.append(file(f"type,post_id,time\n{lines}broken,row,1,2\n", name))
        written += part
    decoded = read(*paths)
    expected = sorted(written, key=lambda row: (row[2], row[0] != "post"))
    assert decoded.events.key.tolist() == [row[1] for row in expected]
    assert faults(decoded) == [(1502, "broken row")] * 3


def test_memory_does_not_grow_with_a_file_in_time_order(file, monkeypatch):
    small_memory(monkeypatch, 50_000)

    def peak_bytes(size):
        lines = "".join(f"p{n // 500},{10**6 + n}\n" for n in range(size))
        path = file(f"post_id,time\n{lines}backdated,1\n")
        tracemalloc.start()
        assert sum(len(one.events) for one in read_files([path], Settings(), NOW)) == size + 1
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(10)
    assert peak_bytes(300_000) < 1.5 * peak_bytes(30_000)


def test_standard_input_in_any_order(monkeypatch):
    piped = gzip.compress(b"post_id,time\nb,2\na,1\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    events = read("-").events
    assert (events.key.tolist(), events.source.tolist()) == (["a", "b"], ["stdin"] * 2)


def test_a_delete_with_no_time_stays_after_the_rows_above_it(file):
    messages = [{"post_id": "p", "time": 5}, {"type": "delete", "post_id": "p"}]
    messages.append({"post_id": "q", "time": 9})
    decoded = read(file("\n".join(map(json.dumps, messages))))
    assert [row["kind"] for row in rows(decoded)] == ["forward", "delete", "forward"]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array(file, indent):
    messages = [{"post_id": "p", "time": 1}, 7, {"post_id": "q", "time": 2}]
    decoded = read(file(json.dumps(messages, indent=indent)))
    assert (decoded.events.key.tolist(), faults(decoded)) == (["p", "q"], [(2, "wrong shape")])


@pytest.mark.parametrize("first", ['d":"p","time":1}', "[]", "\xff"])
def test_json_lines_survive_a_broken_first_line(file, first):
    decoded = read(file(f'{first}\r\n\r\n{{"post_id":"q","time":2}}\r\n'.encode("latin-1")))
    assert decoded.events.position.tolist() == [3]
    assert [rejected.position for rejected in decoded.rejected] == [1]


def test_a_missing_file_and_a_table_under_a_platform_format(file, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="--format x takes JSON"):
        read(file("post_id,time\np,1\n"), format="x")


def test_the_summary_gives_each_reason_with_its_first_case(file):
    path = file("type,post_id,time\n,p,1\n,p,2\nlike,p,3\n,p,x\n,p,y\n")
    tally = Tally()
    tally.add(read(path))
    tally.require_usable()
    assert tally.summary().splitlines() == [
        "Read 2 forwards. Skipped 1, rejected 2.",
        "  skipped 1: not a forward or a post",
        f"  rejected 2: bad time. First at {path}:5: "
        "time: 'x' is neither an epoch number nor a full date and time",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no rows"), ("post_id,time\n", "no rows"), ("post_id,time\np,soon", "soon")],
)
def test_nothing_usable_is_an_error(file, content, cause):
    tally = Tally()
    tally.add(read(file(content)))
    with pytest.raises(InputError, match=f"(?s)Nothing in the input is usable.*{cause}"):
        tally.require_usable()


@pytest.mark.parametrize("block_bytes", [30, 1 << 20])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_indented_json_reads_like_json_lines(file, monkeypatch, block_bytes, line_end):
    small_memory(monkeypatch, block_bytes)
    messages = [{"post_id": "}", "time": n, "tags": ["a"], "more": {"n": n}} for n in range(3)]
    indented = "\n".join(json.dumps(one, indent=2) for one in messages).replace("\n", line_end)
    decoded = read(file(indented + line_end))
    assert rows(decoded) == rows(read(file("\n".join(map(json.dumps, messages)))))
    assert (len(decoded.events), decoded.rejected, decoded.skipped) == (3, [], {})
    assert len(read(file("\n".join([indented, *map(json.dumps, messages)]))).events) == 6
    assert faults(read(file(indented[:-5]))) == [(3, "broken JSON")]


def test_a_page_of_messages_on_each_line(file):
    pages = [[{"post_id": "p", "time": 10 * page + n} for n in range(2)] for page in range(3)]
    decoded = read(file("\n".join(map(json.dumps, pages))))
    assert decoded.events.time.tolist() == [0, 1, 10, 11, 20, 21]
