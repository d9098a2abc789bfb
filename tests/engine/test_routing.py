from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hawkes.engine.routing import partitions_of


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1)), st.integers(1, 64))
def test_owners_are_the_partitions_of_kafkas_java_partitioner(keys, count):
    partitions = list(range(count))
    expected = [DefaultPartitioner()(key.encode(), partitions, partitions) for key in keys]
    assert partitions_of(keys, count).tolist() == expected
