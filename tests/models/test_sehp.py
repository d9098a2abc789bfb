import doctest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import minimize

import stream_hawkes
from stream_hawkes.errors import InputError
from stream_hawkes.models import history, sehp
from stream_hawkes.models.sehp import fit_cascade, fit_sehp, log_likelihood, simulate_sehp


def slow_rates(at, times, v, alpha, beta):
    lags = np.subtract.outer(at, times)
    return v * np.exp(-beta * at) + alpha * np.exp(-beta * np.where(lags > 0, lags, np.inf)).sum(-1)


def slow_log_likelihood(times, end, v, alpha, beta):
    expected = v * (1 - np.exp(-beta * end)) + alpha * (1 - np.exp(-beta * (end - times))).sum()
    return np.log(slow_rates(times, times, v, alpha, beta)).sum() - expected / beta


def slow_best(times, end):
    """A general optimiser on all three parameters, from many starts."""

    def loss(logs):
        with np.errstate(divide="ignore"):
            return min(-slow_log_likelihood(times, end, *np.exp(logs)), 1e9)

    bounds = [(-10, 15), (-25, 15), (np.log(0.06 / end), np.log(1800 / end))]
    return -min(
        minimize(loss, np.log([len(times) * beta / 2, beta * ratio, beta]), bounds=bounds).fun
        for beta in np.geomspace(0.1, 500, 7) / end
        for ratio in (0.02, 0.8)
    )


def power_law_post(seed, size=60):
    random = np.random.default_rng(seed)
    first = random.pareto(0.6, size) * random.lognormal(-1.5, 1)
    wave = random.uniform(0, 6) + random.exponential(0.1, random.integers(size // 2))
    ages = np.append(first, wave)
    return np.sort(np.round(ages[ages < 6] * 60) / 60 if seed % 2 else ages[ages < 6])


@pytest.mark.parametrize("parameters", [(20, 0.5, 1), (3, 0, 0.2), (5, 9, 4), (0.1, 80, 100)])
def test_the_likelihood_matches_the_quadratic_sum(parameters):
    times = power_law_post(1)
    assert log_likelihood(times, 6, *parameters) == pytest.approx(
        slow_log_likelihood(times, 6, *parameters), rel=1e-10
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_fit_is_the_best_that_a_slow_search_finds(seed):
    times = power_law_post(seed)
    fit = fit_sehp(times, 6)
    assert fit.log_likelihood == pytest.approx(
        slow_log_likelihood(times, 6, fit.v, fit.alpha, fit.beta), abs=1e-8
    )
    assert fit.log_likelihood > slow_best(times, 6) - 0.005


def test_the_forecast_integrates_the_rate_of_what_was_seen():
    times = np.append(simulate_sehp(30, 0.5, 0.8, 6, seed=1), 6)
    fit = fit_sehp(times, 6)

    def rate(at):
        return slow_rates(np.array(at), times, fit.v, fit.alpha, fit.beta)

    assert fit.intensity == pytest.approx(rate(6 + 1e-12))
    for age in (6, 7, 48):
        assert fit.forecast(age) == pytest.approx(len(times) + quad(rate, 6, age)[0])


def test_the_forecast_keeps_the_shape_of_its_ages_and_knows_the_past():
    fit = fit_sehp([1, 2, 2, 5], 6)
    assert isinstance(fit.forecast(7), float)
    assert fit.forecast([[0, 2], [5.5, 6]]).tolist() == [[0, 3], [4, 4]]
    assert fit.forecast(np.inf) == pytest.approx(4 + fit.intensity / fit.beta)
    with pytest.raises(InputError, match="NaN"):
        fit.forecast([7, np.nan])


@pytest.mark.parametrize("truth", [(3000, 28.0, 30.0), (1000, 39.5, 40.0), (500, 20.4, 20.0)])
def test_simulated_parameters_are_recovered(truth):
    fits = [fit_sehp(simulate_sehp(*truth, 6, seed), 6) for seed in range(200)]
    found = np.median([(fit.v, fit.alpha, fit.beta) for fit in fits], axis=0)
    assert found == pytest.approx(truth, rel=0.1)


def test_a_smooth_cascade_pins_down_v_and_the_net_decay():
    fits = [fit_sehp(simulate_sehp(600, 1.4, 2.0, 6, seed), 6) for seed in range(100)]
    found = np.median([(fit.v, fit.beta - fit.alpha) for fit in fits], axis=0)
    assert found == pytest.approx((600, 0.6), rel=0.05)


def test_simulated_counts_have_the_theoretical_mean():
    v, alpha, beta, end = 40, 1.5, 2.0, 3
    mean = np.mean([len(simulate_sehp(v, alpha, beta, end, seed)) for seed in range(2000)])
    assert mean == pytest.approx(v / (beta - alpha) * (1 - np.exp((alpha - beta) * end)), rel=0.03)


def test_an_exploding_simulation_stops_with_an_error(monkeypatch):
    monkeypatch.setattr(sehp, "_MAX_SIMULATED", 100_000)
    with pytest.raises(InputError, match="alpha/beta"):
        simulate_sehp(100, 1.05, 1, 1e6, seed=0)


@pytest.mark.parametrize("unit", [3600, 1 / 24, 3.6e12])
def test_the_fit_is_free_of_the_time_unit(unit):
    for seed in range(10):
        times = power_law_post(seed)
        hours, other = fit_sehp(times, 6), fit_sehp(times * unit, 6 * unit)
        assert other.beta * unit == pytest.approx(hours.beta, rel=1e-6)
        assert other.forecast(48 * unit) == pytest.approx(hours.forecast(48), rel=1e-6)


def test_the_engine_fit_agrees_with_the_public_one():
    ticks = np.round(power_law_post(4) * history.TICKS_PER_H).astype(np.uint32)
    cascade = history.read(ticks[::-1].copy(), len(ticks), 6 * history.TICKS_PER_H)
    assert repr(fit_cascade(cascade, 6)) == repr(fit_sehp(ticks / history.TICKS_PER_H, 6))


def test_order_does_not_matter_and_the_input_is_left_alone():
    times = np.random.default_rng(0).permutation(power_law_post(2))
    before = times.copy()
    assert repr(fit_sehp(times, 6)) == repr(fit_sehp(sorted(times), 6))
    assert (times == before).all()


def test_ties_do_not_send_beta_to_its_bound():
    times = simulate_sehp(800, 1.0, 2.0, 6, seed=3)
    rounded = fit_sehp(np.ceil(times * 60) / 60, 6)
    assert rounded.beta < 5
    assert rounded.forecast(48) == pytest.approx(fit_sehp(times, 6).forecast(48), rel=0.01)


def test_no_forwards_forecast_none():
    fit = fit_sehp([], 6)
    assert (fit.v, fit.alpha, fit.log_likelihood, fit.forecast(48)) == (0, 0, 0, 0)


@pytest.mark.parametrize("times", [[2.0], [0.0], [6.0], [0.0] * 50, [3.0] * 50, [6.0] * 50])
def test_forwards_at_one_instant_excite_nothing(times):
    fit = fit_sehp(times, 6)
    assert fit.alpha == 0
    assert fit.v / fit.beta * -np.expm1(-6 * fit.beta) == pytest.approx(len(times))
    assert len(times) <= fit.forecast(48) < 8 * len(times)


def test_a_supercritical_fit_has_a_finite_forecast():
    times = simulate_sehp(20, 3, 2, 5, seed=0)
    fit = fit_sehp(times, 5)
    assert fit.branching_ratio > 1
    assert len(times) < fit.forecast(1e9) < 3 * len(times)


def test_a_rate_too_small_for_a_float_does_not_break_the_likelihood():
    times = np.append(np.linspace(0, 0.01, 5000), 6)
    fit = fit_sehp(times, 6)
    assert fit.beta * 6 > 800
    assert fit.log_likelihood == pytest.approx(log_likelihood(times, 6, fit.v, fit.alpha, fit.beta))


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1, allow_subnormal=False), max_size=40), st.floats(1e-6, 1e9))
def test_any_ages_give_a_finite_fit_that_explains_them(fractions, end):
    times = np.array(fractions) * end
    fit = fit_sehp(times, end)
    curve = fit.forecast(end * np.array([1, 1.1, 8]))
    assert np.isfinite([fit.v, fit.alpha, fit.log_likelihood, *curve]).all()
    assert curve[0] == len(times)
    assert (np.diff(curve) >= 0).all()
    assert fit.log_likelihood == pytest.approx(
        log_likelihood(times, end, fit.v, fit.alpha, fit.beta), abs=1e-3
    )


@pytest.mark.parametrize(
    ("times", "end", "cause"),
    [
        ([1, np.nan], 6, "NaN"),
        ([1, np.inf], 6, "infinity"),
        ([-1, 2], 6, "from 0 to end"),
        ([1, 7], 6, "from 0 to end"),
        ([[1, 2]], 6, "shape"),
        (["soon"], 6, "plain numbers"),
        (np.array([1, 2], "m8[s]"), 6, "plain numbers"),
        ([1], None, "plain numbers"),
        ([], 0, "end must"),
        ([1], np.nan, "end must"),
    ],
)
def test_unusable_input_is_named(times, end, cause):
    with pytest.raises(InputError, match=cause):
        stream_hawkes.fit_sehp(times, end)


def test_the_docstring_example_runs():
    assert doctest.testmod(sehp) == (0, 2)
