import pytest

from tests.faults import FAULTS, FaultRun
from tests.servers import Stack


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path / "stack") as stack:
        yield stack


def test_nothing_is_lost_or_counted_twice_through_every_fault(stack, tmp_path):
    FaultRun(stack, tmp_path, seed=0, events=60_000).run(FAULTS)


def test_the_fault_run_fails_without_fencing(stack, tmp_path):
    run = FaultRun(stack, tmp_path, seed=1, events=20_000, WITHOUT_FENCING="1")
    with pytest.raises(AssertionError, match=r"counts differ|every one of the|'post_id'"):
        run.run(["freeze and die"], timeout_s=5)
