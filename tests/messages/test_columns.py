import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hawkes.messages.batch import as_json
from stream_hawkes.messages.columns import (
    BOOLEAN,
    TEN_THOUSANDTHS,
    Lists,
    encode_decimals,
    encode_objects,
)
from tests.streams import HOUR, replayed, simulated

quick = settings(max_examples=200, derandomize=True, deadline=None)
numbers = st.lists(st.integers(0, 120) | st.integers(0, 2**63 - 1), max_size=4)


@quick
@given(st.lists(st.tuples(st.text(), numbers), max_size=5))
def test_objects_are_what_msgspec_writes(rows):
    whole = np.array([(values + [7] * 4)[:4] for _, values in rows], np.int64).reshape(-1, 4)
    fields = {
        "constant": 'a "quote"',
        "text": [text for text, _ in rows],
        "whole": Lists(whole),
        "nested": {"odd": Lists(whole % 2, BOOLEAN), "part": Lists(whole % 10**9, TEN_THOUSANDTHS)},
        "nothing": {},
    }
    expected = [
        {
            "constant": 'a "quote"',
            "text": text,
            "whole": values,
            "nested": {
                "odd": [value % 2 == 1 for value in values],
                "part": [value % 10**9 / 10_000 for value in values],
            },
            "nothing": {},
        }
        for text, values in rows
    ]
    written = encode_objects(fields, np.array([len(values) for _, values in rows], int))
    assert written == list(map(msgspec.json.encode, expected))


@quick
@given(
    st.lists(
        st.floats(0, 9) | st.floats(0, 1e10) | st.floats(-1, 1e18) | st.just(np.nan), max_size=5
    )
)
def test_decimals_are_what_msgspec_writes(values):
    rounded = np.round(values * 30, 3) + 0.0  # no negative zero
    assert bytes(encode_decimals(rounded)) == msgspec.json.encode(rounded.tolist())


@pytest.mark.parametrize("model", ["adaptive", "sehp"])
def test_the_engine_writes_every_field_of_the_message_types(model):
    events = simulated(seed=1, hours=60, posts_per_hour=20, series=1, bin_s=HOUR)
    out = replayed(events, model=model, sizes=(50, 500))
    for messages in (out.forecasts, out.evaluations):
        assert len(set(map(type, messages))) == 2
        assert as_json(messages) == list(map(msgspec.json.encode, messages))
