import numpy as np
import pytest

from stream_hawkes.models import volume
from stream_hawkes.models.volume_history import DAY_S, history_at
from stream_hawkes.models.volume_network import Networks
from stream_hawkes.models.volume_training import examples_of, train


def halving_case(random):
    """Whatever its past, the series halves from now on."""
    level = random.uniform(200, 2000) * random.lognormal(0, 0.3, 70)
    counts = random.poisson(level * np.repeat([1, 0.5], [40, 30])).astype(float)
    return history_at(counts, np.full(70, np.nan), DAY_S, 40, 30), counts[40:]


def test_training_learns_a_correction_and_its_interval():
    random = np.random.default_rng(0)
    network = train(examples_of((halving_case(random) for _ in range(1024)), random), epochs=100)
    ratios, covered = [], []
    for history, future in (halving_case(random) for _ in range(200)):
        low, count, high = volume.predict(
            history, volume.blank_lessons(), Networks(network, network)
        ).bounds
        ratios.append(count.sum() / future.sum())
        covered.append((low <= future) & (future <= high))
    assert np.median(ratios) == pytest.approx(1, abs=0.04)
    assert np.mean(covered) == pytest.approx(0.8, abs=0.05)
