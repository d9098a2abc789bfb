import numba
import numpy as np
import pytest

from stream_hawkes.models import history
from stream_hawkes.models.history import CAPACITY, TICKS_PER_H, TICKS_PER_S
from stream_hawkes.models.sehp import fit_cascade, fit_sehp, simulate_sehp

SHAPES = {
    "power law": lambda random, size, end: random.pareto(0.6, 2 * size) * end / 10,
    "rising": lambda random, size, end: end * random.random(size) ** 0.3,
    "slow fade": lambda random, size, end: random.exponential(end, 2 * size),
    "late burst": lambda random, size, end: np.append(
        random.pareto(0.6, size) * end / 10, end * (0.97 + random.exponential(0.01, size))
    ),
    "self-excited": lambda random, size, end: simulate_sehp(
        3 * size / end, 29 / end, 30 / end, end, random
    ),
}


@numba.njit
def block_of(ticks):
    block = np.zeros(CAPACITY, np.uint32)
    for forwards in range(len(ticks)):
        history.record(block, forwards, ticks[forwards])
    return block


def ticks_of(ages_h, step_s, end_h):
    step = max(round(step_s * TICKS_PER_S), 1)
    return (ages_h[ages_h <= end_h] * TICKS_PER_H).astype(np.int64) // step * step


def forecast_error(block, ticks, end_h):
    assert len(ticks) > CAPACITY
    ages_h = np.arange(int(end_h) + 1, 49)
    binned = fit_cascade(history.read(block, len(ticks), round(end_h * TICKS_PER_H)), end_h)
    exact = fit_sehp(ticks / TICKS_PER_H, end_h)
    return np.abs(binned.forecast(ages_h) / exact.forecast(ages_h) - 1).max()


def test_a_block_is_within_64_kib_and_exact_for_5000_forwards():
    ticks = np.random.default_rng(0).integers(0, 3000, 5000) * 7
    block = block_of(ticks)
    ages_h, counts, widths_h, *_ = history.read(block, len(ticks), 14_000)
    assert block.nbytes <= 64 * 1024
    assert (np.repeat(ages_h, counts.astype(int)) == np.sort(ticks[ticks <= 14_000]) / 36e6).all()
    assert not widths_h.any()


@pytest.mark.parametrize("step_s", [0, 1, 7, 60])
def test_binned_counts_are_exact_at_every_whole_minute(step_s):
    ticks = ticks_of(np.random.default_rng(1).uniform(0, 48, 50_000), step_s, 48)
    block, minutes = block_of(ticks), np.arange(48 * 60 + 1) * 60 * TICKS_PER_S
    truth = np.searchsorted(np.sort(ticks), minutes, "right")
    whole_life = history.read(block, len(ticks), 48 * TICKS_PER_H)
    assert (whole_life.count_by(minutes / TICKS_PER_H) == truth).all()
    assert history.read(block, len(ticks), minutes[15]).counts.sum() == truth[15]


def test_record_reports_every_word_that_it_changed():
    ticks = np.random.default_rng(2).integers(0, 9000, CAPACITY + 300) * TICKS_PER_S
    ticks[-100] += 1
    block, stored = np.zeros((2, CAPACITY), np.uint32)
    rewrites = 0
    for forwards, age in enumerate(ticks):
        index = history.record(block, forwards, age)
        changed = slice(None) if index < 0 else index
        stored[changed] = block[changed]
        stored[-4:] = block[-4:]
        rewrites += index < 0
    assert (stored == block).all()
    assert rewrites == 1


@pytest.mark.parametrize("step_s", [0, 0.001, 1, 60])
@pytest.mark.parametrize("shape", SHAPES)
def test_binned_forecasts_are_within_half_a_percent(shape, step_s):
    random = np.random.default_rng(3)
    for end_h in (0.25, 0.5, 1, 2, 3, 6, 12, 24):
        for size in (10_000, 60_000):
            ticks = ticks_of(SHAPES[shape](random, size, end_h), step_s, end_h)
            assert forecast_error(block_of(ticks), ticks, end_h) < 0.005


@pytest.mark.parametrize(
    ("rounded_s", "precise_s", "precise_share"),
    [(1, 0.001, 0.001), (1, 0.001, 0.1), (1, 0.001, 0.4), (60, 1, 0.001)],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_precise_times_among_rounded_ones(shape, precise_share, rounded_s, precise_s):
    random = np.random.default_rng(6)
    for end_h in (0.5, 1, 2, 3, 6, 12, 24):
        ages_h = SHAPES[shape](random, 20_000, end_h)
        precise, rounded = (ticks_of(ages_h, step_s, end_h) for step_s in (precise_s, rounded_s))
        ticks = np.where(random.random(len(precise)) < precise_share, precise, rounded)
        assert forecast_error(block_of(ticks), ticks, end_h) < 0.005


@pytest.mark.parametrize(("shape", "step_s"), [("rising", 0.001), ("power law", 1)])
def test_ten_million_forwards(shape, step_s):
    ticks = ticks_of(SHAPES[shape](np.random.default_rng(4), 10_000_000, 0.5), step_s, 0.5)
    assert forecast_error(block_of(ticks), ticks, 0.5) < 0.005


@pytest.mark.parametrize("step_s", [0, 1])
@pytest.mark.parametrize("shift_s", [0.3, 777, 5000.5])
def test_a_shifted_block_forecasts_like_one_with_the_right_ages(shift_s, step_s):
    ticks = ticks_of(SHAPES["rising"](np.random.default_rng(5), 500_000, 3), step_s, 3)
    ticks = ticks[ticks + shift_s * TICKS_PER_S <= 2.99 * TICKS_PER_H]
    arena = np.append(block_of(ticks), np.full(5, 9, np.uint32))
    history.shift(arena, len(ticks), round(shift_s * TICKS_PER_S))
    assert (arena[CAPACITY:] == 9).all()
    assert history.read(arena, len(ticks), 48 * TICKS_PER_H).counts.sum() == len(ticks)
    assert forecast_error(arena, ticks + round(shift_s * TICKS_PER_S), 3) < 0.005
