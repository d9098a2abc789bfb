"""The column readers of times, against Python's own."""

import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from stream_hawkes.formats.platforms import stamps
from tests.formats import writers
from tests.formats.reading import T

CREATED_AT = "%a %b %d %H:%M:%S %z %Y"


def moments():
    chance, start = random.Random(0), datetime(1970, 1, 2, tzinfo=UTC)
    days = range((datetime(2099, 12, 31, tzinfo=UTC) - start).days)
    return [start + timedelta(day, microseconds=chance.randrange(86400 * 10**6)) for day in days]


@pytest.mark.parametrize("timespec", ["seconds", "milliseconds", "microseconds"])
def test_rfc3339_on_every_day(timespec):
    texts = [one.isoformat(timespec=timespec).replace("+00:00", "Z") for one in moments()]
    expected = [datetime.fromisoformat(text).timestamp() for text in texts]
    assert stamps.seconds_of_rfc3339s(texts).tolist() == expected


def test_created_at_on_every_day():
    zones = [UTC, timezone(timedelta(hours=8)), timezone(timedelta(hours=5, minutes=45))]
    local = [one.astimezone(zones[one.microsecond % 3]) for one in moments()]
    seconds = stamps.seconds_of_created_ats([one.strftime(CREATED_AT) for one in local])
    assert seconds.tolist() == [int(one.timestamp()) for one in local]


@pytest.mark.parametrize(
    ("read", "good", "others"),
    [
        (
            stamps.seconds_of_rfc3339s,
            "2026-03-02T08:00:00Z",
            [
                *("2026-02-29T08:00:00Z", "2026-13-02T08:00:00Z", "2026-03-00T08:00:00Z"),
                *("2026-03-02T24:00:00Z", "2026-03-02T08:60:00Z", "2100-03-02T08:00:00Z"),
                *("2026-03-02T08:00:00", "2026-03-02T08:00:00.Z", "2026-03-02T08:00:00.1xZ"),
            ],
        ),
        (
            stamps.seconds_of_created_ats,
            "Mon Mar 02 16:00:00 +0800 2026",
            ["Mon Mrz 02 16:00:00 +0800 2026", "Thu Apr 31 16:00:00 +0800 2026"],
        ),
        (
            stamps.seconds_in_tids,
            f"at://a/b/{writers.tid(T, 1023)}",
            [
                "at://a/b/self",
                "at://a/b/" + "k" * 13,
                "at://a/b/" + "2" * 14,
                "a/" + "21" * 6 + "2",
            ],
        ),
        (
            stamps.seconds_in_x_ids,
            writers.x_id(writers.Act(5, T, 0)),
            ["20", "9" * 19, "9" * 32, "2028379781330018x11"],
        ),
    ],
    ids=["rfc3339", "created_at", "tid", "x id"],
)
def test_other_text_is_nan_and_leaves_its_neighbours_alone(read, good, others):
    seconds = read([text for other in ["", "刚刚🙂", *others] for text in (other, good)])
    assert np.isnan(seconds[::2]).all()
    assert (seconds[1::2] == T).all()
