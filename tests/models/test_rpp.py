import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import lognorm

from stream_hawkes.models.history import cascade_of
from stream_hawkes.models.rpp import PRIOR_FORWARDS, fit_rpp


def simulate(fitness, mu, sigma, end, seed):
    """In the time λF(t) the process is a pure birth process."""
    waits = np.random.default_rng(seed).exponential(1 / (PRIOR_FORWARDS + np.arange(20_000)))
    delay, spent = lognorm(sigma, scale=np.exp(mu)), np.cumsum(waits) / fitness
    return delay.ppf(spent[spent < delay.cdf(end)])


def test_the_fit_matches_a_search_over_the_plain_likelihood():
    times = simulate(3, 0.5, 1.2, 6, seed=0)
    pull = PRIOR_FORWARDS + np.arange(len(times) + 1)

    def loss(parameters):
        fitness, mu, sigma = parameters
        delay = lognorm(sigma, scale=np.exp(mu))
        expected = fitness * pull @ np.diff(delay.cdf([0, *times, 6]))
        return expected - np.log(fitness * delay.pdf(times) * pull[:-1]).sum()

    fitness, mu, sigma = minimize(loss, [3, 0.5, 1.2], method="Nelder-Mead").x
    delay, ages = lognorm(sigma, scale=np.exp(mu)), np.array([6, 7, 48])
    expected = pull[-1] * np.exp(fitness * (delay.cdf(ages) - delay.cdf(6))) - PRIOR_FORWARDS
    fit = fit_rpp(cascade_of(times, 6), 6)
    assert (fit.mu, fit.sigma) == pytest.approx((mu, sigma), rel=0.01)
    assert fit.forecast(ages) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("times", [[], [0], [0] * 20, [6] * 20, np.linspace(5.9, 6, 500)])
def test_degenerate_posts_get_a_finite_rising_forecast(times):
    curve = fit_rpp(cascade_of(times, 6), 6).forecast(np.arange(6, 49))
    assert np.isfinite(curve).all()
    assert curve[0] == pytest.approx(len(times))
    assert (np.diff(curve) >= 0).all()
