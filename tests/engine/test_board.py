import random

import numpy as np
import pytest

from stream_hawkes.engine import board
from stream_hawkes.engine.board import ALERTS_KEPT, LEADERS, AlertLog, Board, Ranking
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.post_forecasts import FORECAST, PostForecasts
from stream_hawkes.engine.state import State, row_decoder
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.batch import Messages

HOUR = 3600


def forecasts_of(*posts):
    """For each (id, posted_at, growth), a forecast made at 1 h. SEHP's curve is nearly straight."""
    records, (post_ids, posted_at, growth) = (
        np.zeros(len(posts), FORECAST),
        zip(*posts, strict=True),
    )
    given = {"posted_at": posted_at, "age_h": 1, "observed": 10, "pace": 1, "publishes_sehp": True}
    for name, value in (given | {"beta": 1e-9, "intensity": np.array(growth) / 47}).items():
        records[name] = value
    return Messages(PostForecasts(records, list(post_ids), ()))


def alert(post_id, status, time=0.0):
    return Alert(
        id=f"{post_id} {status}",
        kind="breakout",
        episode=post_id,
        status=status,
        severity="notice",
        time=time,
        why="",
        observed=1,
        expected=1,
        post_id=post_id,
    )


class Committed:
    """A board, and what a store would hold of it."""

    def __init__(self, restarts=False):
        self.tables, self._restarts, self._board = {}, restarts, None

    def step(self, clock, **outputs):
        if self._restarts or not self._board:
            self._state = State(self.tables)
            self._board = Board(self._state)
        self._board.observe(Outputs(**outputs), clock)
        changes = self._state.take_changes()
        for name, change in changes.items():
            rows = self.tables.setdefault(name, {})
            rows.update(zip(change.keys, change.values, strict=True))
            for key in change.deleted:
                rows.pop(key, None)
        return changes

    def ranking(self):
        return row_decoder(Ranking)(self.tables[board.RANKINGS][board.RISING_POSTS.encode()])

    def under_way(self):
        return row_decoder(AlertLog)(self.tables[board.ALERT_LOGS][b"breakout"]).under_way


@pytest.mark.parametrize(("batch", "restarts"), [(1000, False), (7, False), (70, True)])
def test_only_the_largest_are_kept(batch, restarts):
    growths = random.Random(0).sample(range(1, 10_000), 1000)
    forecasts = [(str(growth), 0, growth) for growth in growths]
    committed = Committed(restarts)
    for first in range(0, len(forecasts), batch):
        committed.step(HOUR, forecasts=forecasts_of(*forecasts[first : first + batch]))
    best = [str(growth) for growth in sorted(growths, reverse=True)[:LEADERS]]
    assert [key for _, key in committed.ranking()] == best
    assert set(committed.tables[board.RISING_POSTS]) == {key.encode() for key in best}


def test_expected_growth_runs_down_and_finished_posts_leave():
    committed = Committed()
    committed.step(HOUR, forecasts=forecasts_of(("old", 0, 470)))
    committed.step(41 * HOUR, forecasts=forecasts_of(("new", 40 * HOUR, 94)))
    assert committed.ranking() == [(pytest.approx(94), "new"), (pytest.approx(70), "old")]
    committed.step(48 * HOUR)
    assert list(committed.tables[board.RISING_POSTS]) == [b"new"]


def test_a_forecast_that_misses_the_board_commits_nothing():
    committed = Committed()
    committed.step(HOUR, forecasts=forecasts_of(*((str(n), 0, 100 + n) for n in range(LEADERS))))
    assert committed.step(HOUR + 1, forecasts=forecasts_of(("small", 0, 1))) == {}


@pytest.mark.parametrize("restarts", [False, True])
def test_the_log_is_bounded_but_keeps_an_episode_under_way(restarts):
    committed = Committed(restarts)
    committed.step(0, alerts=[alert("long", "started")])
    for first in range(0, 600, 100):
        steps = [
            alert(str(first + n), status) for n in range(100) for status in ("started", "ended")
        ]
        committed.step(0, alerts=steps)
    assert list(committed.under_way()) == ["long"]
    assert b"breakout 0" in committed.tables[board.ALERTS]
    assert len(committed.tables[board.ALERTS]) == ALERTS_KEPT + 1
    committed.step(0, alerts=[alert("long", "ended")])
    assert len(committed.tables[board.ALERTS]) == ALERTS_KEPT


def test_an_episode_keeps_the_time_of_its_start():
    committed = Committed(restarts=True)
    for time, status in enumerate(("started", "escalated", "ended"), 1):
        committed.step(time, alerts=[alert("a", status, time)])
    last = row_decoder(Alert)(committed.tables[board.ALERTS][b"breakout 2"])
    assert (last.time, last.step_time) == (1, 3)


def test_episodes_that_never_end_are_bounded_too():
    committed = Committed()
    committed.step(0, alerts=[alert(str(n), "started") for n in range(3 * ALERTS_KEPT)])
    assert len(committed.under_way()) == len(committed.tables[board.ALERTS]) == ALERTS_KEPT
    committed.step(49 * HOUR)
    assert committed.under_way() == {}
