import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hawkes.packed import Packed

quick = settings(max_examples=200, derandomize=True, deadline=None)
texts = st.lists(st.none() | st.text("ab\n\0é语😀", min_size=1, max_size=6), max_size=12)


@quick
@given(texts)
def test_any_text_comes_back(given_texts):
    packed = Packed.of_texts(given_texts)
    assert packed.tolist() == given_texts
    assert list(packed) == [(text or "").encode() for text in given_texts]


@quick
@given(texts, texts, st.randoms(use_true_random=False))
def test_rows_are_picked_and_joined_as_an_arrays_are(first, second, random):
    packed = Packed.concat([Packed.of_texts(first), Packed.of_texts(second)])
    plain = np.array(first + second, object)
    mask = np.array([random.random() < 0.5 for _ in plain], bool)
    for rows in (mask, np.flatnonzero(mask)[::-1], slice(2, 9), slice(0)):
        assert packed[rows].tolist() == plain[rows].tolist()


def test_ids_that_count_up_get_distinct_and_even_hashes():
    hashes = Packed.of_texts([str(10**18 + number) for number in range(200_000)]).hashes()
    assert len(np.unique(hashes)) == len(hashes)
    for bits in (hashes >> np.uint64(56), hashes & np.uint64(255)):
        assert np.bincount(bits.astype(int)).max() < 1.2 * len(hashes) / 256
