"""The self-excited Hawkes process of Bao, Shen, Jin and Cheng (WWW 2015).

    rate(t) = v e^(-βt) + α Σ_{t_j < t} e^(-β(t - t_j))

Ages count from the post's creation. Forwards at the same age do not excite each other.
"""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from stream_hawkes.errors import InputError
from stream_hawkes.jit import kernel
from stream_hawkes.models.history import Cascade, cascade_of
from stream_hawkes.models.sehp_search import maximise_likelihood

_MAX_SIMULATED = 10_000_000


class SehpFit(msgspec.Struct, frozen=True, eq=False, gc=False):
    """The maximum-likelihood fit. Rates are per unit of the ages that were fitted."""

    v: float  # the post's own pull at age 0
    alpha: float  # the rate that each forward adds
    beta: float  # how fast both fade
    log_likelihood: float
    intensity: float  # the rate just after `end`
    observed: int
    end: float
    cascade: Cascade

    @property
    def branching_ratio(self) -> float:
        """α/β, the forwards that one forward triggers directly. From 1 up, the process explodes."""
        return self.alpha / self.beta

    def forecast(self, ages: ArrayLike) -> Any:
        """The paper's c(t) = N + rate(end)/β · (1 - e^(-β(t - end))), in the shape of `ages`.

        It counts what the post and the N seen forwards trigger directly, so it is finite even
        when α ≥ β. An age before `end` gets the count that was observed by then.
        """
        wanted = np.asarray(ages, np.float64)
        counts = np.empty(wanted.shape)
        to_come = self.intensity / self.beta
        if expect(wanted.ravel(), self.observed, to_come, self.beta, self.end, counts.ravel()):
            if np.isnan(wanted).any():
                raise InputError("The ages to forecast contain NaN.")
            counts = np.where(wanted < self.end, self.cascade.count_by(wanted), counts)
        return counts if counts.ndim else float(counts)

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name):.6g}" for name in self.__struct_fields__[:-1])
        return f"SehpFit({', '.join(shown)})"


def fit_sehp(times: ArrayLike, end: float) -> SehpFit:
    """Fit the forwards of a post that was watched from age 0 to `end`, in any one time unit.

    `times` are the forwards' ages, in any order. β is kept between 0.06/end and 1800/end.

    >>> fit = fit_sehp([0.1, 0.2, 0.2, 0.5, 0.9, 1.4, 2.5, 4.0], end=6)
    >>> fit.forecast([7, 48]).round(2)
    array([8.04, 8.07])
    """
    return fit_cascade(cascade_of(times, end), float(end))


def fit_cascade(cascade: Cascade, end_h: float) -> SehpFit:
    """`fit_sehp` without the checks, for a cascade that has nothing after `end_h`."""
    end_h = float(end_h)
    return SehpFit(*maximise_likelihood(*cascade, end_h), end_h, cascade)


def log_likelihood(times: ArrayLike, end: float, v: float, alpha: float, beta: float) -> float:
    """Σ log rate(t_i) - (v/β)(1 - e^(-β end)) - (α/β) Σ (1 - e^(-β(end - t_i)))."""
    _check_parameters(v, alpha, beta)
    ages, counts, *_ = cascade_of(times, end)
    # rate(t_i) = e^(-β t_i) (v + α Σ_{t_j < t_i} e^(β t_j)), in logs so that nothing overflows.
    with np.errstate(divide="ignore"):
        pulls = np.append(np.log(v), np.log(alpha * counts) + beta * ages)
    log_rates = np.logaddexp.accumulate(pulls)[:-1] - beta * ages
    faded = v * math.expm1(-beta * end) + alpha * counts @ np.expm1(-beta * (end - ages))
    return float(counts @ log_rates + faded / beta)


def simulate_sehp(
    v: float, alpha: float, beta: float, end: float, seed: int | np.random.Generator | None = None
) -> np.ndarray:
    """Draw the ascending ages of one post's forwards up to `end`, a generation at a time."""
    _check_parameters(v, alpha, beta)
    if not end > 0:
        raise InputError(f"end must be above 0, not {end}.")
    random = np.random.default_rng(seed)
    generations, total = [], 0
    parents, pull = np.zeros(1), v
    while len(parents):
        reach = -np.expm1(-beta * (end - parents))
        expected = pull / beta * reach
        if total + expected.sum() > _MAX_SIMULATED:
            raise InputError(
                f"The simulation passes {_MAX_SIMULATED:,} forwards (alpha/beta is "
                f"{alpha / beta:.3g}). Lower v, alpha or end."
            )
        parent = np.repeat(np.arange(len(parents)), random.poisson(expected))
        delays = -np.log1p(-reach[parent] * random.random(len(parent))) / beta
        parents, pull = np.minimum(parents[parent] + delays, end), alpha
        generations.append(parents)
        total += len(parents)
    return np.sort(np.concatenate(generations))


def _check_parameters(v: float, alpha: float, beta: float) -> None:
    if not (v >= 0 and alpha >= 0 and beta > 0 and math.isfinite(v + alpha + beta)):
        raise InputError(
            f"SEHP needs finite v >= 0, alpha >= 0 and beta > 0, not {v}, {alpha} and {beta}."
        )


@kernel(lean=True)
def expect(
    ages: np.ndarray, observed: int, to_come: float, beta: float, end: float, counts: np.ndarray
) -> bool:
    """Fill `counts` with c(t). Returns whether any age was not from `end` on."""
    outside = False
    for i in range(len(ages)):
        outside |= not ages[i] >= end
        exponent = beta * (ages[i] - end)
        counts[i] = observed + (to_come if exponent > 40 else -to_come * math.expm1(-exponent))
    return outside
