import copy
import math

import numpy as np
import pytest

from stream_hawkes.events import Events
from stream_hawkes.runtime.intake import Intake, Position
from stream_hawkes.runtime.lane import SETTLING_S, Bookmark, Lane, Mark
from stream_hawkes.settings import Settings

SLACK_S = 15
WALL = 2e9


def rows(times, first_position=0, source=""):
    positions = first_position + np.arange(len(times))
    return Events.of(len(times), time=np.array(times, float), position=positions, source=source)


def lane_holding(times):
    lane, events = Lane(0, Bookmark(), SLACK_S), rows(times)
    lane.add_own(events, lane.order_of(events), WALL, len(events), len(events))
    return lane


def released(lane, other):
    return lane.release({0: Mark(lane.read_time), 1: other}).time.tolist()


def test_rows_wait_in_their_own_order_for_a_partition_that_is_behind():
    lane = lane_holding([100, 90, 200, 150, 300])
    assert released(lane, Mark()) == []
    assert released(lane, Mark(200 - SLACK_S)) == [100, 90, 200, 150]
    assert lane.bookmark.offset == 4
    assert lane.idle_limit({0: Mark(300, WALL), 1: Mark()}, WALL) == -math.inf


def test_one_wild_time_does_not_stop_others_from_waiting():
    assert lane_holding([100, WALL, 110, 120]).read_time == 120


def test_a_read_is_held_until_all_rows_of_its_messages_are_released():
    lane, events = Lane(0, Bookmark(), SLACK_S), rows([100] * 10 + [200] * 10)
    events.position //= 10
    lane.add_own(events, lane.order_of(events), WALL, 2, messages=2)
    assert released(lane, Mark(100)) == [100] * 10
    assert (lane.held_own, lane.bookmark.offset) == (1, 1)


def test_an_empty_partition_clears_old_rows_after_a_moment_and_live_rows_at_once():
    old, live = lane_holding([100]), lane_holding([WALL - 1])
    assert released(old, Mark(caught_up_at=WALL)) == []
    assert released(old, Mark(caught_up_at=WALL + SETTLING_S)) == [100]
    assert released(live, Mark(caught_up_at=WALL - 60)) == []
    assert released(live, Mark(caught_up_at=WALL - 0.5)) == [WALL - 1]


@pytest.mark.parametrize("seed", range(20))
def test_each_row_is_released_once_and_nearly_in_order_through_repeats_and_restarts(seed):
    random = np.random.default_rng(seed)
    own, other = (rows(np.sort(random.uniform(0, 5000, 300)), source=name) for name in "ab")
    lane, stored, relay_log, done = Lane(0, Bookmark(), SLACK_S), Bookmark(), [], []
    own_read = other_read = relay_read = relay_stored = 0

    while sum(map(len, done)) < 600:
        part = own[own_read : own_read + random.integers(20)]
        own_read += len(part)
        lane.add_own(part, lane.order_of(part), WALL, own_read, len(part))
        # The other partition's worker may start again from an earlier offset.
        start = max(0, other_read - random.integers(30) * (random.random() < 0.2))
        if len(part := other[start : start + random.integers(40)]):
            relay_log.append(part)
            other_read = max(other_read, start + len(part))
        for offset in range(relay_read, len(relay_log)):
            lane.add_relayed(1, relay_log[offset], relay_log[offset].time, WALL, offset)
        relay_read = len(relay_log)

        other_time = other.time[other_read - 1] if other_read else -math.inf
        marks = {
            0: Mark(lane.read_time, WALL + SETTLING_S * (own_read == 300)),
            1: Mark(other_time, WALL + SETTLING_S * (other_read == 300)),
        }
        events = lane.release(marks)
        if random.random() < 0.8:
            done.append(events)
            stored = copy.deepcopy(lane.bookmark)
            relay_stored = min(relay_read, lane.first_relay_offset)
        else:
            lane = Lane(0, copy.deepcopy(stored), SLACK_S)
            own_read, relay_read = stored.offset or 0, relay_stored

    events = Events.concat(done)
    for name in "ab":
        assert events.position[events.source == name].tolist() == list(range(300))
    assert (np.maximum.accumulate(events.time) - events.time).max() <= SLACK_S


def test_after_a_restart_a_mark_still_waits_for_the_rows_that_were_relayed():
    source = Intake(1, 2, Settings(), Position())
    source.note_relayed("events", {("relay", 0): 7})
    restarted = Intake(1, 2, Settings(), source.position())
    assert restarted.marks()["events"].relayed_to == {0: 7}
