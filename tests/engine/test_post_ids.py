import numpy as np
import pytest

from stream_hawkes.engine.post_ids import PostIds
from stream_hawkes.packed import Packed


@pytest.mark.parametrize("seed", range(3))
def test_slots_agree_with_a_dict_as_posts_come_and_go(seed):
    random, ids, slot_of = np.random.default_rng(seed), PostIds(), {}
    for _ in range(300):
        keys = ["帖" * (n % 7) + str(n) for n in random.integers(2000, size=random.integers(200))]
        packed = Packed.of_texts(keys)
        for key, slot in zip(keys, ids.slots_for(packed, packed.hashes()).tolist(), strict=True):
            assert slot_of.setdefault(key, slot) == slot
        assert len(ids) == len(slot_of) == len(set(slot_of.values()))
        assert ids.at(np.array(list(slot_of.values()), int)).tolist() == list(slot_of)
        ended = [key for key in slot_of if random.random() < 0.1]
        ids.release(np.array([slot_of.pop(key) for key in ended], int))
    assert ids.slots < 2000


def test_ids_with_one_hash_stay_apart():
    ids, keys = PostIds(), Packed.of_texts(["a", "b", "ab", "a", "ab"])
    first, second, third, *again = ids.slots_for(keys, np.zeros(5, np.uint64)).tolist()
    assert len({first, second, third}) == 3
    assert again == [first, third]
