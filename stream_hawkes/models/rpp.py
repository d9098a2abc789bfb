"""The reinforced Poisson process of Shen, Wang, Song and Barabási (2014): the paper's baseline.

Before the i-th forward the rate is λ f(t) (m + i - 1), where f is a log-normal density in hours.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

from stream_hawkes.models.history import Cascade

PRIOR_FORWARDS = 30  # m

# A log-normal has no density at age 0.
_EARLIEST_H = 0.5 / 3600
_MU_BOUNDS, _SIGMA_BOUNDS = (-10.0, 10.0), (0.1, 10.0)
# The forecast is exponential in what is left of f, and must stay finite.
_MAX_LOG_GROWTH = math.log(1e6)


@dataclass(frozen=True)
class RppFit:
    mu: float
    sigma: float
    spent: float  # λ F(end)
    observed: float
    end_h: float

    def forecast(self, ages_h: np.ndarray) -> np.ndarray:
        """c(t) = (m + N) e^(λ(F(t) - F(end))) - m, held to a million times m + N."""
        at_end = log_ndtr((math.log(self.end_h) - self.mu) / self.sigma)
        gained = log_ndtr((np.log(ages_h) - self.mu) / self.sigma) - at_end
        log_growth = np.minimum(self.spent * np.expm1(np.minimum(gained, 100)), _MAX_LOG_GROWTH)
        return (PRIOR_FORWARDS + self.observed) * np.exp(log_growth) - PRIOR_FORWARDS


def fit_rpp(cascade: Cascade, end_h: float) -> RppFit:
    """Maximum likelihood. λ has a closed form, which leaves a search over μ and σ."""
    counts, forwards = cascade.counts, float(cascade.counts.sum())
    if not forwards:
        return RppFit(0.0, 1.0, 0.0, 0.0, end_h)
    ages_h = np.maximum(cascade.ages_h - cascade.widths_h / 2, _EARLIEST_H)
    log_ages, log_end = np.log(ages_h), math.log(end_h)
    mean = counts @ log_ages / forwards
    spread = math.sqrt(counts @ (log_ages - mean) ** 2 / forwards)

    def exposure(z: np.ndarray, z_end: float) -> float:
        """∫ f(t)(m + forwards by t) dt, over F(end)."""
        return PRIOR_FORWARDS - counts @ np.expm1(log_ndtr(z) - log_ndtr(z_end))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log-likelihood per forward, up to a constant, and its gradient."""
        mu, sigma = parameters
        z, z_end = (log_ages - mu) / sigma, (log_end - mu) / sigma
        log_seen, exposed = log_ndtr(z_end), exposure(z, z_end)
        value = math.log(sigma * exposed) + log_seen + counts @ z**2 / (2 * forwards)
        scale = -log_seen - math.log(2 * math.pi) / 2
        by_z = counts * (z / forwards - np.exp(scale - z**2 / 2) / exposed)
        by_z_end = (PRIOR_FORWARDS + forwards) * math.exp(scale - z_end**2 / 2) / exposed
        gradient = [-by_z.sum() - by_z_end, 1 - by_z @ z - by_z_end * z_end]
        return value, np.array(gradient) / sigma

    start = [mean, np.clip(spread, 0.5, 3)]
    mu, sigma = minimize(loss, start, jac=True, bounds=[_MU_BOUNDS, _SIGMA_BOUNDS]).x
    spent = forwards / exposure((log_ages - mu) / sigma, (log_end - mu) / sigma)
    return RppFit(float(mu), float(sigma), float(spent), forwards, end_h)
