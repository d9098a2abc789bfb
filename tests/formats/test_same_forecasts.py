"""The same posts, in every format and file type, give the same forecasts."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_hawkes.messages.posts import Forecast
from stream_hawkes.runtime.replay import run
from stream_hawkes.settings import Settings
from tests.formats import writers

ACTS = writers.story(posts=8, mean_forwards=80)
COLUMNS = ("type", "post_id", "time", "posted_at", "event_id", "followers", "author")
RECORDS = [dict.fromkeys(COLUMNS) | writers.native(act) for act in ACTS]


def forecasts(*paths, **flags):
    """Without the ids, which are each platform's own."""
    return sorted(
        (one.as_of, one.age_h, one.observed, one.count, one.low, one.high)
        for out in run(paths, Settings.load(**flags))
        for one in out.forecasts
        if isinstance(one, Forecast)
    )


def json_lines(write):
    return b"\n".join(writers.lines(write, ACTS))


def table(records, delimiter):
    cells = [COLUMNS, *(["" if one[c] is None else one[c] for c in COLUMNS] for one in records)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in cells)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    (path := tmp_path_factory.mktemp("native") / "acts").write_bytes(json_lines(writers.native))
    found = forecasts(path)
    assert len(found) > 30
    return found


@pytest.mark.parametrize("name", writers.SHAPES)
def test_platforms(file, expected, name):
    platform, write = writers.SHAPES[name]
    assert forecasts(file(gzip.compress(json_lines(write))), format=platform) == expected


def test_mapped_json(file, expected):
    path = file(json_lines(lambda act: {"body": writers.native(act)}))
    assert forecasts(path, field=[f"{name}=body.{name}" for name in COLUMNS]) == expected


def test_tables_in_any_order_and_several_files(file, expected):
    backwards = RECORDS[::-1]
    csv, tsv = file(table(backwards[::2], ","), "a"), file(table(backwards[1::2], "\t"), "b")
    assert forecasts(csv, tsv) == expected


def test_parquet(tmp_path, expected):
    pq.write_table(pa.Table.from_pylist(RECORDS), path := tmp_path / "acts.parquet")
    assert forecasts(path) == expected


def test_cascade_lines(file, expected):
    lines = []
    for post in (act for act in ACTS if not act.original):
        forwards = (act for act in ACTS if act.original == post)
        paths = [
            f"{post.user}:0",
            *(f"{post.user}/{f.user}:{f.time - post.time}" for f in forwards),
        ]
        lines.append(f"{post.number}\t{post.user}\t{post.time}\t{len(paths)}\t{' '.join(paths)}\n")
    assert forecasts(file("".join(lines))) == expected
