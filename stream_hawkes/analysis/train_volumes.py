"""Build the volume correction from real series and simulated ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_hawkes.analysis.read_volumes import WholeSeries
from stream_hawkes.models.volume import MIN_OBSERVED_BINS
from stream_hawkes.models.volume_history import DAY_S, HOUR_S, VolumeHistory, history_at
from stream_hawkes.models.volume_network import Networks, is_wide, learned_leads
from stream_hawkes.models.volume_simulation import simulate_series
from stream_hawkes.models.volume_training import Examples, examples_of, train

Case = tuple[VolumeHistory, np.ndarray]

_NARROW_WIDTHS_S = (60, 60, 300, 300, 300, 900, HOUR_S, HOUR_S, 3 * HOUR_S, 6 * HOUR_S)
_WIDE_WIDTHS_S = (12 * HOUR_S, DAY_S, DAY_S, DAY_S, DAY_S)
_CASES_PER_SIMULATION = 8
# Cases of each kind: (real, simulated).
_NARROW_CASES, _WIDE_CASES = (15_000, 35_000), (110_000, 25_000)


def simulated_examples(seed: int = 0) -> tuple[Examples, Examples]:
    """For narrow bins and for wide ones."""
    random = np.random.default_rng(seed)
    return (
        examples_of(_simulated_cases(_NARROW_WIDTHS_S, _NARROW_CASES[1], random), random),
        examples_of(_simulated_cases(_WIDE_WIDTHS_S, _WIDE_CASES[1], random), random),
    )


def train_networks(
    series: Sequence[WholeSeries], simulated: tuple[Examples, Examples], seed: int = 0
) -> Networks:
    random = np.random.default_rng(seed)
    whole = [one for one in series if np.isfinite(one.counts).all() and len(one.counts) > 30]
    networks = []
    for wide, (cases, _), examples in zip(
        (False, True), (_NARROW_CASES, _WIDE_CASES), simulated, strict=True
    ):
        if real := [one for one in whole if is_wide(one.bin_s) == wide]:
            more = examples_of(_real_cases(real, cases, random), random)
            examples = Examples(*map(np.concatenate, zip(examples, more, strict=True)))
        networks.append(train(examples, seed, epochs=28))
    return Networks(*networks)


def _real_cases(
    series: Sequence[WholeSeries], cases: int, random: np.random.Generator
) -> Iterator[Case]:
    """Series as they are, and also thinned, merged into wider bins, or begun later."""
    for number in range(cases):
        _, _, bin_s, counts, stimulus = series[number % len(series)]
        if random.random() < 0.15:
            stimulus = np.full(len(counts), np.nan)
        if random.random() < (0.1 if is_wide(bin_s) else 0.8):
            begin = random.integers(len(counts) * 3 // 4)
            counts, stimulus = counts[begin:], stimulus[begin:]
        merged = 1 if is_wide(bin_s) else int(random.choice([1, 1, 1, 3, 12, 36]))
        if merged > 1 and len(counts) > 30 * merged and not is_wide(bin_s * merged):
            whole = len(counts) // merged * merged
            counts, stimulus = (v[:whole].reshape(-1, merged).sum(1) for v in (counts, stimulus))
            bin_s *= merged
        if random.random() < 0.4:
            counts = random.binomial(counts.astype(int), np.exp(random.uniform(-2, 0))) * 1.0
        yield _case(counts, stimulus, bin_s, random)


def _simulated_cases(
    widths_s: Sequence[float], cases: int, random: np.random.Generator
) -> Iterator[Case]:
    for _ in range(cases // _CASES_PER_SIMULATION):
        bin_s = float(random.choice(widths_s))
        bins = int(random.integers(3, 9) * learned_leads(bin_s))
        counts, stimulus = simulate_series(random, bin_s, bins)
        for _ in range(_CASES_PER_SIMULATION):
            yield _case(counts, stimulus, bin_s, random)


def _case(
    counts: np.ndarray, stimulus: np.ndarray, bin_s: float, random: np.random.Generator
) -> Case:
    """A forecast from a random moment, often an early one, and sometimes with an outage or gaps."""
    last = len(counts) - 4
    if random.random() < 0.2:
        now = int(np.exp(random.uniform(np.log(MIN_OBSERVED_BINS), np.log(last))))
    else:
        now = int(random.integers(max(MIN_OBSERVED_BINS, last // 4), last + 1))
    if random.random() < 0.03:
        counts = _with_outage(counts, now, random)
    history = history_at(counts, stimulus, bin_s, now, learned_leads(bin_s))
    if random.random() < 0.05:
        missing = np.append(random.random(len(history.counts) - 1) < random.uniform(0, 0.5), False)
        history = history._replace(counts=np.where(missing, np.nan, history.counts))
    return history, counts[now:][: len(history.planned)]


def _with_outage(counts: np.ndarray, now: int, random: np.random.Generator) -> np.ndarray:
    """Counts that were lost from shortly before `now`: mostly for a bin or two, or for good."""
    start = now - int(now ** (random.random() ** 2))
    bins = len(counts) if random.random() < 0.25 else 1 + int(random.pareto(1.0))
    counts, lost = counts.copy(), slice(start, start + bins)
    counts[lost] = np.floor(counts[lost] * max(random.uniform(-0.3, 0.1), 0))
    return counts
