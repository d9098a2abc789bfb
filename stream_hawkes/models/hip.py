"""The Hawkes Intensity Process as published (Rizoiu et al., WWW 2017).

    ξ[0] = γ + μ s[0]
    ξ[t] = η + μ s[t] + C Σ_{τ=1..t} ξ[t-τ] (τ + c)^-(1+θ)

ξ is the expected count in a bin and s the outside stimulus.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from stream_hawkes.errors import InputError
from stream_hawkes.models.hip_search import excite, search

RESPONSE_STEPS = 10_000
MIN_BINS, MAX_BINS, MAX_STIMULI = 6, 20_000, 16


@dataclass(frozen=True, eq=False, repr=False)
class HipFit:
    """All six parameters are at least 0. Judge θ, C and c by their kernel, not one by one."""

    mu: float | np.ndarray  # counts per unit of stimulus; an array if there are several
    theta: float  # how fast memory fades
    C: float  # how strongly counts breed more counts
    c: float  # the kernel's offset, in bins
    gamma: float  # the unexplained push in the first bin
    eta: float  # the unexplained push in every later bin
    counts: np.ndarray
    stimulus: np.ndarray  # a column for each stimulus

    @cached_property
    def fitted(self) -> np.ndarray:
        """ξ in each observed bin."""
        return self._run(self.stimulus)

    @property
    def squared_error(self) -> float:
        return float(np.nansum((self.fitted - self.counts) ** 2))

    @property
    def branching_factor(self) -> float:
        """The counts that one count causes directly, within 10,000 bins."""
        return float(self._memory(RESPONSE_STEPS).sum())

    @property
    def supercritical(self) -> bool:
        """Whether the response to an impulse grows without end, so that long forecasts explode."""
        return self.branching_factor >= 1

    @cached_property
    def endogenous_response(self) -> float:
        """The counts that follow from a unit impulse in 10,000 bins; inf if that overflows."""
        impulse = np.zeros(RESPONSE_STEPS)
        impulse[0] = 1.0
        with np.errstate(over="ignore"):
            return float(self._respond(impulse).sum())

    @property
    def viral_potential(self) -> float | np.ndarray:
        """The counts that one unit of stimulus brings in all: μ times the endogenous response."""
        with np.errstate(over="ignore"):
            potential = self.mu * np.where(np.greater(self.mu, 0), self.endogenous_response, 0.0)
        return potential if potential.ndim else float(potential)

    def forecast(self, bins: int | None = None, stimulus: ArrayLike | None = None) -> np.ndarray:
        """ξ in the next `bins` bins with no stimulus, or in those of a future `stimulus`."""
        if stimulus is not None:
            future = _stimulus_columns(stimulus, bins)
        elif bins is not None and bins >= 0:
            future = np.zeros((bins, self.stimulus.shape[1]))
        else:
            raise InputError("Give the number of bins to forecast, or their stimulus.")
        if not self.stimulus.size and not future.any():
            future = future[:, :0]
        if future.shape[1] != self.stimulus.shape[1]:
            raise InputError(
                f"The fit has {self.stimulus.shape[1]} stimuli, but {future.shape[1]} were given."
            )
        return self._run(np.concatenate([self.stimulus, future]))[len(self.counts) :]

    def __repr__(self) -> str:
        mu = ", ".join(f"{one:.4g}" for one in np.atleast_1d(self.mu))
        regime = "supercritical: it grows without end" if self.supercritical else "subcritical"
        return (
            f"HipFit(mu={f'[{mu}]' if np.ndim(self.mu) else mu}, theta={self.theta:.4g}, "
            f"C={self.C:.4g}, c={self.c:.4g}, gamma={self.gamma:.4g}, eta={self.eta:.4g}; "
            f"branching factor {self.branching_factor:.3g}, {regime})"
        )

    def _memory(self, bins: int) -> np.ndarray:
        return np.append(0.0, self.C * (np.arange(1.0, bins) + self.c) ** -(1 + self.theta))

    def _run(self, stimulus: np.ndarray) -> np.ndarray:
        drive = (stimulus * self.mu).sum(axis=1)
        drive[0] += self.gamma
        drive[1:] += self.eta
        return self._respond(drive)

    def _respond(self, drive: np.ndarray) -> np.ndarray:
        series = np.empty(len(drive))
        excite(self._memory(len(drive)), drive, series)
        series[np.isnan(series)] = np.inf  # an overflow times a lag that underflowed
        return series


def fit_hip(counts: ArrayLike, stimulus: ArrayLike | None = None) -> HipFit:
    """Fit HIP to counts per bin by least squares.

    `stimulus` is one value per bin, or a column (or row) for each of several. A NaN count is a
    missing bin and is left out of the error. The time taken grows with the square of the bins.

    >>> fit = fit_hip([50, 35, 27.5, 73.75, 46.875, 33.4375, 26.71875], [5, 0, 0, 5, 0, 0, 0])
    >>> round(fit.mu), round(fit.endogenous_response), fit.supercritical
    (10, 2, False)
    """
    observed = as_amounts(counts, "counts")
    if observed.ndim != 1 or len(observed) > MAX_BINS:
        raise InputError(f"counts must be one series of at most {MAX_BINS:,} bins.")
    if (seen := np.count_nonzero(observed >= 0)) < MIN_BINS:
        raise InputError(f"Not enough history: HIP needs {MIN_BINS} counts and has {seen}.")
    bins = len(observed)
    columns = np.empty((bins, 0)) if stimulus is None else _stimulus_columns(stimulus, bins)

    # The rows that γ, η and each μ multiply.
    inputs = np.zeros((2 + columns.shape[1], bins))
    inputs[0, 0] = inputs[1, 1:] = 1.0
    inputs[2:] = columns.T
    strength, theta, c, weights = search(observed, inputs)
    mu = weights[2:] if columns.shape[1] > 1 else float(weights[2:].sum())
    return HipFit(mu, theta, strength, c, float(weights[0]), float(weights[1]), observed, columns)


def as_amounts(values: ArrayLike, name: str) -> np.ndarray:
    """A copy as floats, which may be NaN but not negative or infinite."""
    try:
        amounts = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if (wrong := (amounts < 0) | (amounts > 1e100)).any():
        raise InputError(f"{name} must be finite and not negative, but one is {amounts[wrong][0]}.")
    return amounts


def _stimulus_columns(stimulus: ArrayLike, bins: int | None) -> np.ndarray:
    columns = as_amounts(stimulus, "stimulus")
    if columns.ndim == 1:
        columns = columns[:, None]
    elif columns.ndim == 2 and len(columns) != bins and columns.shape[1] == bins:
        columns = columns.T
    if columns.ndim != 2 or bins not in (None, len(columns)):
        raise InputError(
            f"stimulus needs one value for each bin, but its shape is {np.shape(stimulus)}"
            + (f" and there are {bins} bins." if bins else ".")
        )
    if columns.shape[1] > MAX_STIMULI:
        raise InputError(f"At most {MAX_STIMULI} stimuli can be fitted, not {columns.shape[1]}.")
    if np.isnan(columns).any():
        raise InputError("stimulus has a missing value. HIP needs it in every bin: use 0 for none.")
    return columns
