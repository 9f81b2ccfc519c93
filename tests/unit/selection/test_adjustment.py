"""Class priors, their alignment, and label propagation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ups.selection import adjustment

LONG_TAIL_COUNTS = np.array([5000, 1600, 500, 160, 50])
NOISY_COUNTS = [1150, 900, 1000, 1050, 900]


@pytest.mark.parametrize(
    ("label_counts", "predicted_counts", "confidence", "expected", "tolerance"),
    [
        ([15] * 5, NOISY_COUNTS, 0.8, 0.2, 1e-6),
        ([18, 12, 15, 11, 19], NOISY_COUNTS, 0.8, 0.2, 1e-6),
        ([15] * 5, LONG_TAIL_COUNTS, 0.8, LONG_TAIL_COUNTS / LONG_TAIL_COUNTS.sum(), 0.15),
        ([60, 5, 5, 20, 9], [1000] * 5, 0.98, 0.2, 0.1),
    ],
)
def test_class_priors_are_uniform_unless_counts_differ_significantly(
    label_counts, predicted_counts, confidence, expected, tolerance
):
    probabilities = np.eye(5)[np.repeat(np.arange(5), predicted_counts)] * confidence
    priors = adjustment.estimate_class_priors(np.array(label_counts), probabilities)
    assert priors == pytest.approx(expected, rel=tolerance)


@given(seed=st.integers(0, 999))
def test_weights_align_probabilities_with_priors(seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet([1, 2, 6], 400).astype(np.float32)
    priors = rng.dirichlet([9] * 3)

    class_weights = adjustment.compute_sinkhorn_weights(probabilities, priors)
    odds_weights = adjustment.compute_odds_weights(probabilities, priors)

    aligned = adjustment.scale_classes(probabilities, class_weights)
    assert aligned.mean(0) == pytest.approx(priors, abs=0.01)
    aligned_tags = adjustment.scale_odds(probabilities, odds_weights)
    assert (aligned_tags > 0.5).mean(0) == pytest.approx(priors, abs=0.01)


@given(seed=st.integers(0, 999), weight=st.floats(0.1, 0.9))
def test_propagation_equals_loop_over_neighbors(seed, weight):
    rng = np.random.default_rng(seed)
    probabilities = rng.random((12, 3), np.float32)
    neighbors = rng.integers(12, size=(12, 4))
    expected = probabilities
    for _ in range(adjustment.HOP_COUNT):
        averages = np.array([np.mean([expected[index] for index in row], 0) for row in neighbors])
        expected = (1 - weight) * probabilities + weight * averages

    actual = adjustment.propagate_labels(probabilities, neighbors, weight)

    assert actual == pytest.approx(expected, abs=1e-5)
