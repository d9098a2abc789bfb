import doctest

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from stream_hawkes import fit_hip
from stream_hawkes.errors import InputError
from stream_hawkes.models import hip, hip_conditional
from stream_hawkes.models.hip import HipFit


def by_formula(mu, theta, strength, c, gamma, eta, stimulus):
    series = []
    for t, pushed in enumerate(stimulus):
        memory = np.dot(series[::-1], (np.arange(1.0, t + 1) + c) ** -(1 + theta))
        series.append((eta if t else gamma) + np.dot(mu, pushed) + strength * memory)
    return np.array(series)


def model(*parameters, stimulus):
    return HipFit(*parameters, np.zeros(len(stimulus)), stimulus[:, None])


def shares(seed, *shape):
    random = np.random.default_rng(seed)
    return random.poisson(3, shape) * random.lognormal(0, 1, shape)


def test_the_example_runs():
    assert doctest.testmod(hip) == (0, 2)


def test_the_recursion_is_the_mean_of_simulated_hawkes_processes():
    random, runs, bins = np.random.default_rng(0), 4000, 30
    mu, theta, strength, c, gamma, eta = parameters = 2.0, 0.8, 1.2, 1.5, 10.0, 0.5
    stimulus = shares(1, bins)
    lags = np.arange(1, bins)
    offspring = strength * (lags + c) ** -(1 + theta)
    # Each event begets its own children, a generation at a time.
    immigrants = random.poisson(np.append(gamma, [eta] * (bins - 1)) + mu * stimulus, (runs, bins))
    generation, counts = (
        np.repeat(np.tile(np.arange(bins), runs), immigrants.ravel()),
        np.zeros(bins),
    )
    while len(generation):
        counts += np.bincount(generation, minlength=bins)
        parents = np.repeat(generation, random.poisson(offspring.sum(), len(generation)))
        born = parents + random.choice(lags, len(parents), p=offspring / offspring.sum())
        generation = born[born < bins]
    assert_allclose(model(*parameters, stimulus=stimulus).fitted, counts / runs, rtol=0.03)


@pytest.mark.parametrize("parameters", [(30, 0.5, 0.4, 1, 500, 20), (2, 3, 40, 3, 0, 5)])
def test_a_series_that_is_all_hip_is_recovered_and_continued(parameters):
    stimulus = shares(2, 120)
    truth = by_formula(*parameters, stimulus)
    fit = fit_hip(truth[:90], stimulus[:90])
    assert fit.mu == pytest.approx(parameters[0], rel=1e-3)
    assert_allclose(fit.fitted, truth[:90], rtol=1e-3, atol=1e-2)
    assert_allclose(fit.forecast(stimulus=stimulus[90:]), truth[90:], rtol=1e-3)
    silent = by_formula(*parameters, np.append(stimulus[:90], np.zeros(30)))
    assert_allclose(fit.forecast(30), silent[90:], rtol=1e-2)


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_is_as_good_as_a_general_optimiser_started_at_the_truth(seed):
    random, stimulus = np.random.default_rng(seed), shares(seed, 40)
    truth = random.uniform([1, 0.2, 0.1, 0, 0, 0], [50, 3, 0.6, 2, 900, 50])
    counts = by_formula(*truth, stimulus) * random.lognormal(0, 0.3, 40)
    rival = least_squares(
        lambda guess: by_formula(*guess, stimulus) - counts, truth, bounds=(0, 1e4), max_nfev=60
    )
    fit = fit_hip(counts, stimulus)
    parameters = fit.mu, fit.theta, fit.C, fit.c, fit.gamma, fit.eta
    assert min(parameters) >= 0
    assert_allclose(fit.fitted, by_formula(*parameters, stimulus))
    assert fit.squared_error <= 1.001 * 2 * rival.cost


def test_several_stimuli_in_columns_or_rows():
    stimulus = shares(3, 90, 3)
    counts = by_formula([5, 0, 40], 1, 0.4, 0.5, 100, 3, stimulus)
    for given in (stimulus, stimulus.T.tolist()):
        fit = fit_hip(counts, given)
        assert_allclose(fit.mu, [5, 0, 40], atol=0.01)
        assert_allclose(fit.viral_potential, fit.mu * fit.endogenous_response)
    twice = fit_hip(by_formula(8, 1, 0.4, 0.5, 100, 3, stimulus[:, 0]), stimulus[:, [0, 0]])
    assert twice.mu.sum() == pytest.approx(8, rel=1e-3)


def test_no_stimulus_and_missing_bins():
    counts = by_formula(0, 1, 0.5, 0.5, 1000, 10, np.zeros(60))
    fit = fit_hip(np.where(np.arange(60) % 7 == 3, np.nan, counts))
    assert (fit.mu, fit.viral_potential) == (0, 0)
    assert_allclose(fit.fitted, counts, rtol=1e-3)
    assert len(fit.forecast(5)) == len(fit.forecast(stimulus=np.zeros(5))) == 5


def test_the_endogenous_response_sums_the_response_to_an_impulse():
    impulse = np.eye(1, 3000)[0]
    fit = model(7, 2, 3, 1, 0, 0, stimulus=impulse)
    assert fit.endogenous_response == pytest.approx(
        by_formula(1, 2, 3, 1, 0, 0, impulse).sum(), 1e-5
    )
    assert fit.viral_potential == pytest.approx(7 / (1 - fit.branching_factor), 1e-5)
    assert not fit.supercritical


def test_growth_without_end_is_called_supercritical():
    fit = fit_hip(10 * 1.2 ** np.arange(40))
    assert fit.supercritical
    assert "supercritical" in repr(fit)
    assert (fit.endogenous_response, fit.viral_potential) == (np.inf, 0)


@pytest.mark.parametrize("level", [0, 1e-9, 7, 1e14])
def test_constant_series_at_any_scale(level):
    assert_allclose(fit_hip([level] * 30, [0] * 30).fitted, level, rtol=1e-4)


@pytest.mark.parametrize(
    ("counts", "stimulus", "message"),
    [
        ([], None, "Not enough history"),
        ([1, 2, 3], None, "Not enough history"),
        ([1] * 9 + [-1], None, "not negative"),
        ([1] * 9 + [np.inf], None, "finite"),
        (["many"] * 10, None, "must be numbers"),
        ([1] * 10, [1] * 9, "one value for each bin"),
        ([1] * 10, [np.nan] * 10, "missing value"),
        ([1] * 20_001, None, "at most 20,000"),
    ],
)
def test_bad_input_is_named(counts, stimulus, message):
    with pytest.raises(InputError, match=message):
        fit_hip(counts, stimulus)


def test_the_conditional_fit_recovers_hip_with_its_own_kernel():
    stimulus = shares(4, 430)
    _, _, strength, theta, c, *_ = hip_conditional.parameters(30, 50, 0.6)
    truth = by_formula(30, theta, strength, c, 0, 50, stimulus)
    eta, mu, branching, error = hip_conditional.fit(truth[:400], stimulus[:400], 30.0)
    assert (mu, branching) == pytest.approx((30, 0.6), rel=0.02)
    assert error < 0.01
    ahead = hip_conditional.run_on(truth[:400], eta + mu * stimulus[400:], branching)
    assert_allclose(ahead, truth[400:], rtol=0.02)
