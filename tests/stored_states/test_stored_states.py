import json

import pytest

from stream_hawkes.engine.state import FORMAT_VERSION, encode_row
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.runtime.layout import Layout
from tests.stored_states.sample import FOLDER, feed, own, read

# What follows from the input alone, so that a better model does not fail the test.
FACTS = ("id", "post_id", "series_id", "observed", "actual", "partial_history", "as_of")


def facts(outputs):
    messages = (each for each in map(json.loads, outputs) if each["type"] != "alert")
    return sorted(([each.get(fact) for fact in FACTS] for each in messages), key=str)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_state_of_every_released_format_opens_whole_and_carries_on(version):
    sample = read(FOLDER / f"format-{version}.msgpack.zz")
    owned = own(sample.tables)
    assert not owned._state._stored, "some tables were not opened"
    assert owned.engine.posts.live == len(sample.tables["posts"])
    assert facts(feed(owned, sample.later_messages)[1]) == facts(sample.later_outputs) != []


def test_state_of_a_later_format_is_refused():
    tables = {"layout": {b"": encode_row(Layout(FORMAT_VERSION + 1, 1, {}))}}
    with pytest.raises(StreamHawkesError, match="Upgrade stream-hawkes"):
        own(tables)
