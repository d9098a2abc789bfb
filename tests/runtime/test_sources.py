import asyncio
import os
import sys
import time
from contextlib import aclosing

import pytest

from stream_hawkes.errors import InputError, StreamHawkesError
from stream_hawkes.runtime import jetstream
from stream_hawkes.runtime.sources import open_source
from stream_hawkes.settings import Settings
from tests.formats import writers
from tests.formats.jetstream_server import V1_PATH, V2_PATH, serve_jetstream
from tests.formats.reading import decode, rows, together

# Dense enough that many share a second, and so a cursor.
ACTS = [act for act in writers.story(60, 20, spread_s=20) if act.time < writers.START + 120]
EXPECTED = rows(decode(*map(writers.bluesky_v1, ACTS), format="bluesky"))


async def first_rows(source, count):
    chunks = []
    async with asyncio.timeout(60), aclosing(source):
        async for decoded in source:
            chunks.append(decoded)
            if sum(len(chunk.events) for chunk in chunks) >= count:
                break
    return together(chunks)


@pytest.mark.parametrize("path", [V1_PATH, V2_PATH])
async def test_jetstream_reconnects_with_no_gap_and_no_repeat(monkeypatch, path):
    monkeypatch.setattr(jetstream, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(jetstream, "SILENCE_S", 0.5)
    faults = [(37, "close"), (0, "refuse"), (3, "drop"), (61, "drop"), (50, "stall"), (0, "close")]
    async with serve_jetstream(ACTS, faults) as server:
        source = open_source("bluesky", Settings(jetstream_url=server.origin + path))
        decoded = await first_rows(source, len(ACTS))
    assert rows(decoded) == EXPECTED
    assert ["cursor" in query for query in server.queries] == [False] + [True] * len(faults)
    collections = server.queries[0].getall(
        "collections" if path == V2_PATH else "wantedCollections"
    )
    assert collections == ["app.bsky.feed.post", "app.bsky.feed.repost"]


async def test_jetstream_resumes_from_a_rows_position():
    async with serve_jetstream(ACTS) as server:
        settings = Settings(jetstream_url=server.origin + V1_PATH)
        before = await first_rows(open_source("bluesky", settings), len(ACTS))
        cursor_us = int(before.events.position[100])
        later = [row for row in EXPECTED if row["time"] >= EXPECTED[100]["time"] - 5]
        assert (
            rows(await first_rows(open_source("bluesky", settings, cursor_us), len(later))) == later
        )


@pytest.mark.parametrize("path", [V1_PATH, V2_PATH])
async def test_jetstream_rewinds_and_warns_of_what_it_no_longer_has(caplog, path):
    now = int(time.time())
    acts = [writers.Act(number, now - age_s, 0, "Hi") for number, age_s in enumerate((900, 100))]
    async with serve_jetstream(acts) as server:
        server.retained_from = now - 100
        settings = Settings.load(jetstream_url=server.origin + path, jetstream_rewind="10m")
        decoded = await first_rows(open_source("bluesky", settings), 1)
    assert decoded.events.time.tolist() == [now - 100]
    assert "That time is missing" in caplog.text


async def test_a_jetstream_that_refuses_the_first_connection_is_an_error():
    async with serve_jetstream([], [(0, "refuse")]) as server:
        settings = Settings(jetstream_url=f"{server.origin}{V1_PATH}?token=secret")
        with pytest.raises(StreamHawkesError, match=r"127\.0\.0\.1: HTTP 503") as raised:
            await anext(open_source("bluesky", settings))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "pieces",
    [
        (b'{"post_id":"b","time":2}\n{"post_id"', b':"a","time":1}\n'),
        (b"post_id,time\nb,2\na", b",1\n"),
    ],
)
async def test_standard_input_is_read_as_it_comes(monkeypatch, pieces):
    reading, writing = os.pipe()
    with open(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        source = open_source("-", Settings())
        for piece, key in zip(pieces, "ba", strict=True):
            os.write(writing, piece)
            assert (await anext(source)).events.key.tolist() == [key]
        os.close(writing)
        assert [decoded async for decoded in source] == []


async def test_a_file_comes_in_time_order_and_its_errors_reach_the_caller(tmp_path):
    (path := tmp_path / "forwards.csv").write_text("post_id,time\nb,2\na,1\n")
    decoded = await first_rows(open_source(str(path), Settings()), 2)
    assert decoded.events.key.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="No such file"):
        await anext(open_source(str(tmp_path / "absent"), Settings()))
