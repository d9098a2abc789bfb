"""Which rows count, and for which bin."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stream_hawkes.engine.series import NotEnoughHistory
from tests.series_helpers import DAY, START, fed, rows

COUNTS = np.random.default_rng(0).poisson(50, 40).astype(float)
NAN = np.nan


def test_a_missing_bin_is_not_zero():
    with_gap = fed(rows([50] * 20), rows([50] * 2, 30))
    with_zeros = fed(rows([50] * 20 + [0] * 10 + [50] * 2))
    assert np.isnan(with_gap.counts()[20:30]).all()
    assert with_gap.forecast().total == pytest.approx(50 * 30)
    assert with_zeros.forecast().total < 0.9 * 50 * 30


def test_late_bins_fill_their_gap_even_before_the_first():
    late = fed(
        rows(COUNTS[3:20], 3), rows(COUNTS[25:], 25), rows(COUNTS[20:25], 20), rows(COUNTS[:3])
    )
    assert_array_equal(late.counts(), COUNTS)
    assert not late.reasons


def test_repeated_bins_change_nothing():
    once, twice = fed(rows(COUNTS)), fed(rows(COUNTS), rows(COUNTS))
    assert twice.out == once.out
    assert twice.forecast() == once.forecast()


def test_a_correction_replaces_the_count_and_is_what_gets_scored():
    stream = fed(rows([10] * 10), rows([310], 5), rows([10] * 40, 10))
    assert stream.counts()[5] == 310
    assert stream.out.evaluations[0].actual == 30 * 10 + 300


def test_a_bin_that_is_no_longer_kept_is_too_late():
    stream = fed(rows([5] * 600), rows([9], 10), rows([9], 200))
    assert stream.reasons == ["bin too late"]
    assert stream.counts()[-400] == 9


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (rows([-1], 20), "negative count"),
        (rows([np.inf], 20), "number too large"),
        (rows([1], 20, stimulus=-2.0), "negative stimulus"),
        (rows([1], 19.5), "bin off the grid"),
        (rows([1], 20 + 1 / 24), "bin off the grid"),
        (rows([1], 20, bin_s=3600.0), "bin width changed"),
        (rows([1], 20, bin_s=1.0), "bad bin width"),
        (rows([1], NAN), "bad time"),
        (rows([1], 25, received_at=START + 20 * DAY), "time in the future"),
        (rows([1], 3000), "bin far from the others"),
        (rows([NAN], 3000, stimulus=1.0), "plan too far ahead"),
    ],
)
def test_a_bad_row_is_rejected_and_nothing_else_is_lost(bad, reason):
    stream = fed(rows(COUNTS[:20]), bad, rows(COUNTS[20:], 20))
    assert [(one.reason, one.position) for one in stream.out.rejected] == [(reason, 20)]
    assert stream.out.forecasts == fed(rows(COUNTS)).out.forecasts


@pytest.mark.parametrize(
    ("first", "reason"),
    [
        (-0.3, "bin off the grid"),
        (-5000, "bin far from the others"),
        (900, "bin far from the others"),
    ],
)
def test_a_wrong_first_row_does_not_set_the_grid(first, reason):
    stream = fed(rows([7], first), rows(COUNTS))
    assert [(one.reason, one.position) for one in stream.out.rejected] == [(reason, 0)]
    assert_array_equal(stream.counts(), COUNTS)


def test_a_leap_that_goes_on_is_kept():
    stream = fed(rows(COUNTS, width=300), rows(COUNTS, 600, width=300))
    assert not stream.reasons
    assert np.nansum(stream.counts()) == 2 * COUNTS.sum()


def test_a_series_that_returns_after_its_expiry_starts_afresh():
    stream = fed(rows(COUNTS * 100), rows(COUNTS, 1000))
    assert stream.forecast() == fed(rows(COUNTS, 1000)).forecast()


@pytest.mark.parametrize("width", [60, 300, 420, 3600, 5400, DAY])
def test_the_width_is_read_from_the_spacing(width):
    unstated = rows(COUNTS, width=width, bin_s=NAN)
    with_gaps = np.delete(np.arange(40), [1, 3, 10])
    assert fed(unstated[with_gaps]).out == fed(rows(COUNTS, width=width)[with_gaps]).out
    assert fed(unstated).forecast().bin_s == width


def test_an_unclear_width_says_what_to_pass():
    uneven = rows(COUNTS, bin_s=NAN)
    uneven.time = START + 60.0 * np.cumsum(np.arange(40))
    stream = fed(uneven)
    assert set(stream.reasons) == {"unknown bin width"}
    assert "--bin" in stream.out.rejected[0].detail
    with pytest.raises(NotEnoughHistory, match="--bin"):
        stream.forecast()
    assert not fed(uneven, bin=60.0).reasons


def test_a_rows_own_width_wins_so_widths_can_share_a_topic():
    stream = fed(
        rows(COUNTS, key="days"), rows(COUNTS, key="fast", width=300, bin_s=NAN), bin=300.0
    )
    assert (stream.forecast("days").bin_s, len(stream.forecast("days").count)) == (DAY, 30)
    assert (stream.forecast("fast").bin_s, len(stream.forecast("fast").count)) == (300, 288)


def test_daily_bins_follow_local_midnight_through_a_change_of_clocks():
    summer = 1_727_733_600.0  # 2024-10-01T00:00:00+02:00
    winter = summer + 3600
    stream = fed(rows(COUNTS[:27], start=summer), rows(COUNTS[27:], 27, start=winter))
    stream.feed(rows([1], 5, start=summer), rows([2], 30, start=winter))
    assert not stream.reasons
    assert (stream.counts()[5], stream.counts()[30]) == (1, 2)
    assert stream.forecast().as_of == winter + 40 * DAY


def test_too_short_a_series_says_so():
    stream = fed(rows([5, 6, 7]))
    stream.engine.note_unforecast(stream.out)
    assert stream.out.skipped == {"series with not enough history": 1}
    assert not stream.out.forecasts
    with pytest.raises(NotEnoughHistory, match="not enough history"):
        stream.forecast()
