import itertools

import msgspec
import numpy as np
import pytest

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules, SpikeRules, Watchlist
from stream_hawkes.engine.spike_alerts import SpikeWatch, new_watch, observe
from stream_hawkes.engine.state import encode_row, row_decoder

DAY = 86400


def daily(days, bin_s=300, level=50, shape=10, seed=0):
    starts = 19_700 * DAY + np.arange(int(days * DAY / bin_s)) * float(bin_s)
    mean = level * (1 + 0.7 * np.sin(2 * np.pi * starts / DAY))
    random = np.random.default_rng(seed)
    return starts, random.poisson(random.gamma(shape, mean / shape)).astype(float)


def alerts_of(starts, counts, forecasts=None, rules=None, series_id="s"):
    out, watch = Outputs(), new_watch(starts[1] - starts[0])
    forecasts = starts * np.nan if forecasts is None else forecasts
    observe(watch, series_id, starts, counts, forecasts, rules or Rules(), out)
    return out.alerts


def start_bins(starts, *arguments, **options):
    alerts = alerts_of(starts, *arguments, **options)
    return [int(starts.searchsorted(a.time)) for a in alerts if a.status == "started"]


@pytest.mark.parametrize("bin_s", [3600, DAY])
def test_the_days_after_an_outage_are_no_spike(bin_s):
    starts, counts = daily(40, bin_s, level=1000, shape=100)
    counts[28 * DAY // bin_s : 32 * DAY // bin_s] = 0
    assert start_bins(starts, counts) == []


def test_an_episode_starts_escalates_and_ends():
    starts, counts = daily(10)
    counts[2000:2006] = 400, 400, 1200, 1200, 9000, 500
    alerts = alerts_of(starts, counts)
    assert [(a.status, a.severity) for a in alerts] == [
        ("started", "notice"),
        ("escalated", "warning"),
        ("escalated", "critical"),
        ("ended", "critical"),
    ]
    assert {(a.time, a.episode) for a in alerts} == {(starts[2000], alerts[0].episode)}
    assert [a.step_time for a in alerts[:3]] == starts[[2000, 2002, 2004]].tolist()
    assert alerts[-1].step_time < starts[2000] + DAY
    assert len({a.id for a in alerts}) == 4
    assert alerts[0].observed == 400
    assert alerts[0].expected == pytest.approx(35, rel=0.3)
    assert "peaked at 9,000" in alerts[-1].why


@pytest.mark.parametrize("bin_s", [60, 300, 3600, DAY])
def test_a_spike_is_found_at_any_bin_width_and_does_not_hide_the_next(bin_s):
    starts, counts = daily(100 if bin_s == DAY else 14, bin_s)
    first, second = int(0.6 * len(counts)), int(0.8 * len(counts))
    counts[[first, second]] = 20_000, 800
    assert start_bins(starts, counts) == [first, second]


def test_noise_with_a_daily_rhythm_stays_quiet_at_any_level():
    kinds = itertools.product((0.2, 5, 100, 100_000), (1, 5, 200), range(3))
    raised = [len(start_bins(*daily(14, 300, *kind))) for kind in kinds]
    assert max(raised) <= 1
    assert np.mean(raised) < 0.2


def test_a_rise_too_slow_for_one_bin_to_show_is_found():
    starts, counts = daily(10, level=10, shape=2)
    counts[2000:2100] = np.random.default_rng(0).poisson(45, 100)
    [alert, *_] = alerts_of(starts, counts)
    assert starts[2000] < alert.time < starts[2060]
    assert "over the last" in alert.why


@pytest.mark.parametrize(("every_days", "at_most"), [(1, 1), (7, 2)])
def test_a_habit_is_learned(every_days, at_most):
    starts, counts = daily(42)
    counts[(starts - starts[0]) % (every_days * DAY) // 3600 == 12] *= 12
    assert 1 <= len(start_bins(starts, counts)) <= at_most


def test_a_lasting_rise_is_one_episode_that_ends():
    starts, counts = daily(25)
    counts[3000:] *= 6
    alerts = alerts_of(starts, counts)
    assert [a.status for a in alerts if a.status != "escalated"] == ["started", "ended"]


def test_a_series_some_hours_old_can_alert():
    starts, counts = daily(0.25)
    counts[40] *= 15
    assert start_bins(starts, counts) == [40]


@pytest.mark.parametrize(("growth", "by_count"), [(2.5, 40), (1.2, 60)])
def test_a_take_off_from_nothing_alerts_early(growth, by_count):
    counts = np.r_[np.zeros(24), np.floor(growth ** np.arange(30))]
    [at] = start_bins(np.arange(len(counts)) * 300.0, counts)
    assert counts[at] <= by_count


def test_a_forecast_excuses_a_rise_that_it_foretold_but_not_one_that_it_followed():
    starts, counts = daily(10)
    counts[2000:2030] = 1000
    foretold = np.where(counts == 1000, 950, np.nan)
    assert start_bins(starts, counts, foretold) == []
    assert start_bins(starts, counts, np.roll(counts, 1)) == [2000]
    counts[2010] = 5000
    assert start_bins(starts, counts, foretold) == [2010]


def test_missing_bins_are_not_zeros():
    starts, counts = daily(40)
    counts[1500 : 1500 + 20 * 288] = np.nan
    counts[::7] = np.nan
    assert start_bins(starts, counts) == []
    counts[-300] = 2000
    assert start_bins(starts, counts) == [len(counts) - 300]


def test_flat_series_need_a_real_rise():
    starts = np.arange(2000) * 300.0
    for level, harmless, spike in [(0, 9, 12), (10**6, 1.5 * 10**6, 3 * 10**6)]:
        counts = np.full(2000, float(level))
        counts[[1000, 1900]] = harmless, spike
        assert start_bins(starts, counts) == [1900]


def test_rules_raise_the_bar_and_choose_the_series():
    starts, counts = daily(10)
    counts[2000] = 400
    assert alerts_of(starts, counts, rules=Rules(watch=Watchlist(series=frozenset("s"))))
    assert not alerts_of(starts, counts, rules=Rules(watch=Watchlist(series=frozenset("x"))))
    assert not alerts_of(starts, counts, rules=Rules(spike=SpikeRules(threshold=5)))
    assert not alerts_of(starts, counts, rules=Rules(spike=SpikeRules(min_excess=500)))


def test_bin_by_bin_through_stored_state_gives_the_same_alerts():
    starts, counts = daily(5)
    counts[[100, 1000, 1001]] = 3000, 5000, 90_000
    out, row = Outputs(), encode_row(new_watch(300))
    for at in range(len(counts)):
        watch, one = row_decoder(SpikeWatch)(row), slice(at, at + 1)
        observe(watch, "s", starts[one], counts[one], starts[one] * np.nan, Rules(), out)
        row = encode_row(watch)
        assert len(row) < 2000
    assert len(out.alerts) >= 4
    assert msgspec.json.encode(out.alerts) == msgspec.json.encode(alerts_of(starts, counts))
