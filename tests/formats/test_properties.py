"""Seeded properties and a bounded fuzz run. FUZZ_ROUNDS=20000 makes the run longer."""

import csv
import io
import json
import os
import random
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hawkes.errors import InputError
from stream_hawkes.events import DELETE
from stream_hawkes.formats.checks import ODD_FOLLOWERS
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.formats.streams import read_stream
from stream_hawkes.settings import Settings
from tests.formats import writers
from tests.formats.reading import NOW, T, decode, rows, together

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

ids = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=8).map("i".__add__)
times = st.integers(0, 10**6).map(lambda ms: T + ms / 1000)
amounts = st.integers(0, 10**9) | st.floats(0, 1e6)
about = {"followers": amounts, "text": ids, "tags": st.lists(st.text(max_size=5), max_size=3)}
messages = st.lists(
    st.fixed_dictionaries({"post_id": ids, "time": times}, optional=about | {"event_id": ids})
    | st.fixed_dictionaries({"type": st.just("post"), "post_id": ids, "posted_at": times} | about)
    | st.fixed_dictionaries({"series_id": ids, "time": times, "count": amounts})
    | st.fixed_dictionaries({"type": st.just("delete"), "post_id": ids}),
    max_size=8,
)


def read_bytes(content, **flags):
    stream = io.BufferedReader(io.BytesIO(content))
    return together(read_stream(stream, "input", Settings.load(**flags), lambda: NOW))


@seeded
@given(messages)
def test_encoding_gives_the_same_rows_back(written):
    decoded = decode(*written)
    assert len(decoded.events) == len(written)
    assert rows(decode(*encode_native(decoded.events))) == rows(decoded)


@seeded
@given(messages)
def test_the_fast_and_the_loose_parser_agree(written):
    shouted = [{name.upper(): value for name, value in one.items()} for one in written]
    assert rows(decode(*shouted)) == rows(decode(*written))


@seeded
@given(messages, st.sampled_from(",\t|"), st.sampled_from(["", "\n"]))
def test_a_table_and_json_agree(written, delimiter, blank_line):
    written = [{name: one[name] for name in one.keys() - {"tags"}} for one in written]
    names = ["type", "post_id", "series_id", "time", "posted_at", "event_id", "followers"]
    table = csv.DictWriter(text := io.StringIO(), [*names, "text", "count"], delimiter=delimiter)
    table.writeheader()
    table.writerows(written)
    assert rows(read_bytes((text.getvalue() + blank_line).encode())) == rows(decode(*written))


ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 1e308, 2**63, 10**400, [], {}, [[]], [{}], [None], {"id": None}),
    *("", " ", "\0", "\ud800", "²", "٣", "1e999", "nan", "1,234", "1.2万", "9" * 5000, "#" * 300),
    *(
        "0001-01-01T00:00:00+23:59",
        "9999-12-31T23:59:59-23:59",
        "13/13/2026",
        "1 Jan 2026 1:00 +99",
    ),
    *(
        "RT @",
        "<a" * 200,
        "&#x110000;&#55296;",
        "&#" + "9" * 4400 + ";",
        "delete",
        "post",
        "volume",
    ),
]
ODD_BYTES = [*(bytes([byte]) for byte in b'"\\,;\t\r\n\0\xff{}[]:/ .-e9'), b"\xed\xa0\x80", b"NaN"]


def with_odd_value(value, chance):
    """A copy of the JSON value in which one part is replaced or left out."""
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    copy = value.copy()
    place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[place] = with_odd_value(copy[place], chance)
    if chance.random() < 0.1:
        del copy[place]
    return copy


def with_odd_bytes(content, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(content) + 1)
        put = chance.choice(
            [*ODD_BYTES, b"", str(chance.choice(ODD_VALUES)).encode(errors="ignore")]
        )
        content = content[:at] + put + content[at + chance.choice([0, 0, 1, 9]) :]
    return content


def assert_sound(decoded):
    events = decoded.events
    assert all(type(key) is str and 0 < len(key) <= 512 for key in events.key)
    assert np.all((events.time >= 0) | (events.kind == DELETE))
    assert not np.any(np.isinf([events.time, events.followers, events.count, events.stimulus]))
    assert not np.any(events.posted_at > NOW + 300)
    assert rows(decode(*encode_native(events))) == rows(decoded)
    msgspec.json.encode(decoded.rejected)


@pytest.mark.parametrize("name", [*writers.SHAPES, "volume", "mapped"])
def test_fuzzed_messages(name):
    chance = random.Random(name)
    platform, write = writers.SHAPES.get(name, writers.SHAPES["native"])
    flags = {"format": platform, "field": ["tags=tags.0"] if name == "mapped" else []}
    clean = [write(act) for act in writers.story(8, 1)]
    if name == "volume":
        clean = [{"series_id": "s", "time": T, "count": 1, "stimulus": 2, "bin_s": 60}]
    values = []
    for message in chance.choices(clean, k=ROUNDS):
        values.append(json.dumps(with_odd_value(message, chance)).encode())
        values.append(with_odd_bytes(json.dumps(message).encode(), chance))

    decoded = decode(*values, **flags)
    assert_sound(decoded)
    answered = {*decoded.events.position.tolist(), *(one.position for one in decoded.rejected)}
    skipped = decoded.skipped.total() - decoded.skipped[ODD_FOLLOWERS]
    assert len(answered) + skipped == len(values)
    assert len(decoded.events)
    assert decoded.rejected
    in_pieces = (decode(*values[at : at + 7], **flags) for at in range(0, len(values), 7))
    assert rows(together(in_pieces)) == rows(decoded)


@pytest.mark.parametrize(
    "clean",
    [
        f'post_id,time,posted_at,event_id,tags,text\np,{T},{T},e,"a,b",x\nq,{T},,f,,"y\nz"\n',
        "post_id\ttime\tfollowers\np\t2026-03-02T08:00:00Z\t1\nq\t2026-03-02 09:00 UTC\t2\n",
        "type;series_id;time;count;bin_s\n;s;13/03/2026;1,5;1d\nvolume;s;14/03/2026;2;86400\n",
        f"1\tu\t{T}\t3\tu:0 u/a:5 u/a/b:60\n2\tv\t{T}\t2\tv:0 v/a:7\n",
        f'[{{"post_id":"p","time":{T}}},\n{{"post_id":"q","time":{T}}}]',
    ],
    ids=["csv", "tsv", "volumes", "cascades", "array"],
)
def test_fuzzed_files(clean):
    chance, readable = random.Random(clean), 0
    for _ in range(ROUNDS // 2):
        with suppress(InputError):
            assert_sound(read_bytes(with_odd_bytes(clean.encode(), chance)))
            readable += 1
    assert readable
