import gzip
import io
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_hawkes.errors import InputError
from stream_hawkes.events import Details
from stream_hawkes.formats import streams
from stream_hawkes.formats.checks import ODD_FOLLOWERS
from tests.formats.reading import T, faults, read, rows

CLEAN = f"post_id,time,followers\n007,{T},1234\n2028379781330018311,{T + 1},\n"
EXPECTED = [
    {"kind": "forward", "key": "007", "time": T, "followers": 1234},
    {"kind": "forward", "key": "2028379781330018311", "time": T + 1},
]
VARIATIONS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "NUL padding": CLEAN.replace("007,", "007\0\0,"),
    "header case": CLEAN.replace("post_id,time", ' "Post ID", TIME '),
    "extra columns": CLEAN.replace("\n", ',"a,\nb",\n').replace('s,"a,\nb"', "s,note"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": "Count by time, March\nsep=,\n\n" + CLEAN,
    "short row": CLEAN.replace(",\n", "\n"),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "thousands": CLEAN.replace("1234", '"1,234"'),
    "milliseconds": CLEAN.replace(f"{T},", f"{T}000,"),
    "microseconds": CLEAN.replace(f"{T},", f"{T}000000,").replace(f"{T + 1},", f"{T + 1}000000,"),
    "mixed times": CLEAN.replace(f"{T},", "2026-03-02T16:00:00+08:00,"),
    "UTC": CLEAN.replace(f"{T},", "2026-03-02 08:00:00 UTC,"),
    "Twitter": CLEAN.replace(f"{T},", "Mon Mar 02 16:00:00 +0800 2026,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture(params=[16, streams.BLOCK_BYTES], ids=["in pieces", "whole"])
def _blocks(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize("name", VARIATIONS)
def test_ordinary_variations(file, name):
    decoded = read(file(VARIATIONS[name]))
    assert rows(decoded) == EXPECTED
    assert not decoded.rejected
    assert not decoded.skipped


@pytest.mark.usefixtures("_blocks")
def test_bad_rows_are_named_by_line_and_cost_nothing_else(file):
    lines = [
        b"post_id,time,note",
        b'a,1,"two\nlines"',
        b"b,NaN,",
        b"",
        b"c,3,x,y",
        b'd,4,"never closed',
        b"\xff,5,",
        b"e,6,\xff",
        b"1.23457E+18,7,",
        b"f,1.77244E+09,",
        b",8,",
        b"g,9,",
        b"h,17",
    ]
    decoded = read(file(b"\n".join(lines)))
    assert decoded.events.key.tolist() == ["a", "e", "g"]
    assert decoded.events.position.tolist() == [2, 9, 13]
    assert sorted(faults(decoded)) == [
        *((4, "bad time"), (6, "broken row"), (7, "broken row"), (8, "broken UTF-8")),
        *((10, "bad id"), (11, "bad time"), (12, "missing field"), (14, "broken row")),
    ]
    assert decoded.rejected[0].message == "b,NaN,"


def test_an_overlong_row_is_refused(file):
    decoded = read(file(f"post_id,time,note\na,1,{'x' * (2 << 20)}\nb,2,\n"))
    assert (decoded.events.key.tolist(), faults(decoded)) == (["b"], [(2, "over a limit")])


def test_one_table_holds_every_kind(file):
    text = (
        "type,post_id,series_id,time,posted_at,count,text,tags\n"
        "post,p,,,1,,Hello,\"['A', 'b c']\"\n,p,,2,,n,,x;y\n,,s,3,,4,ignored,\nlike,p,,4,,,,\n"
    )
    decoded = read(file(text))
    post = {"kind": "post", "key": "p", "time": 1, "posted_at": 1}
    assert rows(decoded) == [
        post | {"tags": ("a", "b c"), "details": Details(text="Hello")},
        {"kind": "forward", "key": "p", "time": 2, "tags": ("x", "y")},
        {"kind": "volume", "key": "s", "time": 3, "count": 4},
    ]
    assert decoded.skipped.total() == 1


@pytest.mark.parametrize(
    ("cells", "flags", "counts"),
    [
        (("1.234", "2.5"), {}, [1.234, 2.5]),
        (("1.234", "2,5"), {}, [1234, 2.5]),
        (("1,234", "1,234,567"), {}, [1234, 1234567]),
        (("1\u00a0234,5", "7"), {}, [1234.5, 7]),
        (("1.234", "7"), {"decimal": "comma"}, [1234, 7]),
        (("1.234", "7"), {"decimal": "point"}, [1.234, 7]),
    ],
)
def test_the_decimal_mark_comes_from_the_table_or_the_option(file, cells, flags, counts):
    text = "series_id;time;count\ns;0;{}\ns;60;{}\n".format(*cells)
    assert read(file(text), **flags).events.count.tolist() == counts


@pytest.mark.parametrize(
    "days",
    [
        ("2026-03-02", "2026-03-13"),
        ("02/03/2026", "13/03/2026"),
        ("3/2/2026", "3/13/2026"),
        ("20260302", "20260313"),
        ("2 Mar 2026", "March 13 2026"),
    ],
)
def test_a_series_of_dates_takes_its_name_from_the_file(file, days):
    path = file("Day,Views\n{},1\n{},2\n".format(*days), "clip.csv")
    events = read(path, field=["time=day", "count=views"]).events
    assert events.key.tolist() == ["clip", "clip"]
    assert events.time.tolist() == [T - 8 * 3600, T - 8 * 3600 + 11 * 86400]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("series_id;time;count\ns;0;7\ns;60;1.234\n", "line 3.*'1.234'.*--decimal"),
        ("series_id,time,count\ns,01/02/2026,7\n", "line 2.*01/02/2026.*--date-order"),
        ("post_id,time\np,2026-03-02 08:00\n", "line 2.*--timezone"),
        ("series_id,time,count\ns,46083,1\ns,46084,1\ns,46085,1\n", "day numbers"),
        ("Report\nid,when\np,1\n", "no column 'post_id' among 'id', 'when'.*--field"),
        ("post_id,Time,TIME\np,1,2\n", "2 columns for time"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
        (b"PAR1\x15 and no more", "Parquet"),
        ('[\n{"post_id": "p"', "JSON array"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(file, content, message):
    with pytest.raises(InputError, match=message):
        read(file(content))


def test_another_encoding(file):
    assert rows(read(file(CLEAN.encode("utf-16")), encoding="utf-16")) == EXPECTED


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_types(file, pack):
    content = parquet(
        retweet=[{"id": 2028379781330018311, "by": "a"}, None, {"id": 5, "by": "b"}],
        time=pa.array(
            [datetime.fromtimestamp(T + 0.25, UTC)] * 3, pa.timestamp("ns", "Asia/Tokyo")
        ),
        posted_at=[date(2026, 3, 2)] * 3,
        followers=[None, 1.0, float("nan")],
        tags=[["A", "b"], [], None],
        event_id=pa.array(["e", "f", "g"]).dictionary_encode(),
    )
    decoded = read(file(pack(content)), field=["post_id=retweet.id"])
    times = {"time": T + 0.25, "posted_at": T - 8 * 3600}
    assert rows(decoded) == [
        {"kind": "forward", "key": "2028379781330018311", "event_id": "e", "tags": ("a", "b")}
        | times,
        {"kind": "forward", "key": "5", "event_id": "g"} | times,
    ]
    assert decoded.skipped == {"nothing at retweet.id": 1}


def test_forwards_count_without_followers_that_cannot_be_used(file):
    decoded = read(file(f"post_id,time,followers\np,{T},1.2K\np,{T},-1\np,{T},7\n"))
    assert [row.get("followers") for row in rows(decoded)] == [None, None, 7]
    assert (decoded.skipped, decoded.rejected) == ({ODD_FOLLOWERS: 2}, [])


@pytest.mark.parametrize("absent", ["nan", "NaN"])
def test_nan_in_an_optional_cell_is_an_empty_one(file, absent):
    text = f"post_id,time,posted_at,event_id,followers\np,{T},{T},e,1\n" + f"p,{T},_,_,_\n" * 2
    assert rows(read(file(text.replace(",_", f",{absent}")))) == rows(
        read(file(text.replace(",_", ",")))
    )
    volumes = read(file(f"time,count,stimulus\n{T},1,{absent}\n{T + 60},{absent},2\n", "a.v1.csv"))
    assert rows(volumes) == [{"kind": "volume", "key": "a.v1", "time": T, "count": 1}]
    assert faults(volumes) == [(3, "bad number")]


@pytest.mark.parametrize(
    "content",
    [
        f"post_id,time,count\np,{T},1\np,{T + 60},30\n",
        f'{{"post_id":"p","time":{T},"count":1}}\n{{"post_id":"p","time":{T + 60},"count":30}}\n',
    ],
    ids=["CSV", "JSON"],
)
def test_a_count_beside_a_post_id_has_to_be_explained(file, content):
    path = file(content)
    with pytest.raises(InputError, match="--field count="):
        read(path)
    assert [row["kind"] for row in rows(read(path, field=["count="]))] == ["forward"] * 2
    as_series = read(path, field=["series_id=post_id", "post_id="])
    assert [(row["key"], row["count"]) for row in rows(as_series)] == [("p", 1), ("p", 30)]
    assert len(read(file(f"post_id,time,count\np,{T},1\np,{T},\n")).events) == 2


def test_a_table_of_posts_is_told_what_it_lacks(file):
    with pytest.raises(InputError, match='add a column type that says "post"'):
        read(file(f"post_id,posted_at\np,{T}\n"))


def test_parquet_times_with_no_zone(file):
    path = file(
        parquet(post_id=["p"], time=pa.array([datetime(2026, 3, 2, 9)], pa.timestamp("ns")))
    )
    with pytest.raises(InputError, match="--timezone"):
        read(path)
    assert read(path, timezone="Europe/Paris").events.time.tolist() == [T]


def test_cascade_lines(file):
    decoded = read(file(f"01\tu\t{T}\t3\tu:0 u/a/b:60 u/a:0\n2\tv\t{T}\t1\tv:x\n"))
    post = {"key": "01", "posted_at": T}
    assert rows(decoded) == [
        {"kind": "post", "time": T, "details": Details(author="u")} | post,
        {"kind": "forward", "time": T} | post,
        {"kind": "forward", "time": T + 60} | post,
    ]
    assert faults(decoded) == [(2, "broken row")]
