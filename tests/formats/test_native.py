import json

import pytest

from stream_hawkes.errors import InputError
from stream_hawkes.events import Details
from stream_hawkes.formats.checks import ODD_FOLLOWERS
from stream_hawkes.formats.refusals import MAX_MESSAGE_BYTES, MAX_NESTING
from tests.formats.reading import NOW, T, decode, faults, rows

FORWARD = {"post_id": "p", "time": T + 60}
VOLUME = {"series_id": "s", "time": T, "count": 3}


def nested(depth):
    return b'{"post_id":"p","time":1,"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_each_kind_of_message():
    decoded = decode(
        {"type": "post", "post_id": "p", "posted_at": T, "text": "Hi", "tags": ["#Ferry", "ferry"]},
        FORWARD | {"posted_at": T, "event_id": 7, "followers": 12, "extra": {"a": [1]}},
        VOLUME | {"bin_s": 300},
        {"series_id": "s", "time": NOW + 86400, "stimulus": 2},
        {"type": "delete", "post_id": "p"},
    )
    post = {"key": "p", "posted_at": T}
    assert rows(decoded) == [
        {"kind": "post", "time": T, "tags": ("ferry",), "details": Details(text="Hi")} | post,
        {"kind": "forward", "time": T + 60, "event_id": "7", "followers": 12} | post,
        {"kind": "volume", "key": "s", "time": T, "count": 3, "bin_s": 300},
        {"kind": "volume", "key": "s", "time": NOW + 86400, "stimulus": 2},
        {"kind": "delete", "key": "p"},
    ]
    assert not decoded.rejected


@pytest.mark.parametrize(
    "time",
    [
        *(T + 0.25, T * 1000 + 250, T * 10**6 + 250_000, T * 10**9 + 250_000_000),
        *(f"{T}.25", f"{T}250", f"{T},25"),
        "2026-03-02T08:00:00.25Z",
        "2026-03-02 16:00:00.250+0800",
        "2026-03-02 08:00:00.25 UTC",
        "Mon, 02 Mar 2026 08:00:00.25 GMT",
        "Mon Mar 02 2026 16:00:00.25 GMT+0800 (China Standard Time)",
        "2026年3月2日 16:00:00.25 +08:00",
        "02.03.2026 09:00:00.25 +01:00",
    ],
)
def test_ways_to_write_a_time(time):
    assert decode(FORWARD | {"time": time}).events.time.tolist() == [T + 0.25]


def test_small_numbers_are_seconds():
    assert decode({"post_id": "p", "time": 95, "posted_at": 0}).events.time.tolist() == [95]


@pytest.mark.parametrize(
    ("time", "option", "flags"),
    [
        ("2026-03-02 16:00", "--timezone", {"timezone": "Asia/Shanghai"}),
        ("2026-03-02 16:00 CST", "--timezone", {"timezone": "+08:00"}),
        ("02/03/2026 08:00Z", "--date-order", {"date_order": "dmy"}),
        ("3/2/26 8:00 AM UTC", "--date-order", {"date_order": "mdy"}),
    ],
)
def test_a_doubtful_time_names_the_option_that_settles_it(time, option, flags):
    (rejected,) = decode(FORWARD | {"time": time}).rejected
    assert option in rejected.detail
    assert decode(FORWARD | {"time": time}, **flags).events.time.tolist() == [T]


def test_a_time_that_a_clock_change_repeats_is_not_guessed():
    decoded = decode(FORWARD | {"time": "2026-10-25 02:30"}, timezone="Europe/Berlin")
    assert faults(decoded) == [(0, "time without a zone")]


@pytest.mark.parametrize("id_", ["007", 0, 2**53 + 1, 2**64 + 1, -5, "1e5", " é "])
def test_ids_stay_text(id_):
    events = decode(FORWARD | {"post_id": id_, "event_id": id_}, FORWARD).events
    assert events.key.tolist() == [str(id_), "p"]
    assert events.event_id.tolist() == [str(id_), None]


@pytest.mark.parametrize(
    ("message", "reason", "named"),
    [
        (b'{"post_id":"p",', "broken JSON", "truncated"),
        (b'{"post_id":"p","time":1}{"post_id":"q","time":1}', "broken JSON", "trailing"),
        (b'{"post_id":"p","time":NaN}', "broken JSON", "NaN"),
        (b'{"post_id":"\\ud800","time":1}', "broken UTF-8", "surrogate"),
        (b'{"post_id":"\xff","time":1}', "broken UTF-8", "invalid"),
        (b"[1]", "wrong shape", "object"),
        ({"time": T}, "missing field", "post_id"),
        ({"post_id": "", "time": T}, "missing field", "post_id"),
        ({"post_id": "p"}, "missing field", "time"),
        ({"post_id": "p", "type": "post"}, "missing field", "posted_at"),
        ({"series_id": "s", "time": T}, "missing field", "count"),
        (FORWARD | {"post_id": 1.2345e18}, "bad id", "post_id"),
        (FORWARD | {"post_id": True}, "bad id", "post_id"),
        (FORWARD | {"post_id": "p" * 513}, "over a limit", "512"),
        (FORWARD | {"tags": list(map(str, range(101)))}, "over a limit", "100"),
        (FORWARD | {"tags": ["t" * 257]}, "over a limit", "256"),
        (FORWARD | {"text": "t" * MAX_MESSAGE_BYTES}, "over a limit", "bytes"),
        (nested(MAX_NESTING + 1), "over a limit", "nested"),
        (nested(100_000), "over a limit", "nested"),
        (FORWARD | {"time": "NaN"}, "bad time", "NaN"),
        (FORWARD | {"time": "08:00"}, "bad time", "08:00"),
        (FORWARD | {"time": -1}, "bad time", "range"),
        (FORWARD | {"time": 1e300}, "bad time", "range"),
        (FORWARD | {"time": NOW + 301}, "time in the future", "time"),
        (FORWARD | {"posted_at": NOW + 301}, "time in the future", "posted_at"),
        (VOLUME | {"time": NOW + 301}, "time in the future", "time"),
        (FORWARD | {"posted_at": T + 121}, "forward before its post", "posted_at"),
        (VOLUME | {"count": -1}, "bad number", "count"),
        (VOLUME | {"count": "many"}, "bad number", "many"),
        (VOLUME | {"count": True}, "bad number", "count"),
        (VOLUME | {"bin_s": 0}, "bad number", "bin_s"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_message_costs_only_itself(message, reason, named):
    decoded = decode(FORWARD, message, VOLUME)
    assert decoded.events.position.tolist() == [0, 2]
    assert faults(decoded) == [(1, reason)]
    assert named in decoded.rejected[0].detail
    assert 0 < len(decoded.rejected[0].message) <= 4096


def test_messages_at_the_limits_pass():
    decoded = decode(
        nested(MAX_NESTING),
        FORWARD | {"text": "[" * 5000, "post_id": "p" * 512, "tags": list(map(str, range(100)))},
        FORWARD | {"time": NOW + 300},
        FORWARD | {"posted_at": T + 120},
    )
    assert len(decoded.events) == 4
    assert decoded.events.details[1].text == "[" * 2000


def test_other_and_empty_messages_are_skipped():
    decoded = decode(None, b" ", FORWARD | {"type": "like"}, FORWARD)
    assert decoded.skipped == {"empty": 2, "not a forward or a post": 1}
    assert decoded.events.position.tolist() == [3]


def test_loosely_written_json():
    loose = {
        "postId": "p",
        "Time": str(T),
        "Type": "Repost",
        "Followers": "1,234",
        "tags": "#A #Ｂ",
    }
    assert rows(decode(b"\xef\xbb\xbf" + json.dumps(loose).encode())) == [
        {"kind": "forward", "key": "p", "time": T, "followers": 1234, "tags": ("a", "b")}
    ]


def test_field_mapping():
    fields = ["post_id=retweet.id", "time=at.0", "tags=topics.name", "type="]
    message = {"retweet": {"id": 5}, "at": [T], "topics": [{"name": "A"}, {"name": "b"}]}
    decoded = decode(message | {"type": "photo"}, {"at": [T]}, message | {"at": 1}, field=fields)
    assert rows(decoded) == [{"kind": "forward", "key": "5", "time": T, "tags": ("a", "b")}]
    assert decoded.skipped == {"nothing at retweet.id": 1}
    assert faults(decoded) == [(2, "missing field")]


@pytest.mark.parametrize(
    "flags",
    [
        {"field": ["colour=a"]},
        {"field": ["post_id=a"], "format": "x"},
        {"timezone": "Mars/Olympus"},
        {"encoding": "runes"},
        {"jetstream_url": "example"},
    ],
)
def test_mistaken_settings(flags):
    with pytest.raises(InputError, match="--" + next(iter(flags)).replace("_", "-")):
        decode(FORWARD, **flags)


@pytest.mark.parametrize("followers", [-1, 1e16, "many", [3]])
def test_a_forward_counts_without_followers_that_cannot_be_used(followers):
    decoded = decode(FORWARD | {"followers": followers})
    assert rows(decoded) == rows(decode(FORWARD))
    assert (decoded.skipped, decoded.rejected) == ({ODD_FOLLOWERS: 1}, [])
