"""Class priors, logit scales and biases."""

import numpy as np
import pytest

from ups.heads import calibration
from ups.heads.backend import compute_probabilities


@pytest.mark.parametrize(
    ("counts", "expected", "tolerance"),
    [
        ([7, 3, 5, 6, 4], [0.2] * 5, 0.02),
        ([71, 10, 9, 5, 5], [0.71, 0.1, 0.09, 0.05, 0.05], 0.04),
    ],
)
def test_frequencies_are_uniform_unless_counts_are_skewed(counts, expected, tolerance):
    actual = calibration.compute_posterior_frequencies(np.array(counts))
    assert actual == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([5, 5], True), ([16, 16, 16, 12, 7, 4], True), ([35, 5, 4, 2, 2, 2], False), ([8, 2], False)],
)
def test_stratified_counts_are_detected(counts, expected):
    assert calibration.is_stratified(np.array(counts)) is expected


def test_logit_scale_recovers_generating_scale():
    rng = np.random.default_rng(0)
    outputs = rng.standard_normal((2000, 4), np.float32)
    labels = (2 * outputs + rng.gumbel(size=outputs.shape)).argmax(1)
    scale, error_rate, _ = calibration.fit_logit_scale(
        outputs, np.eye(4, dtype=np.int8)[labels], np.full(4, 0.25), is_single_label=True
    )
    assert scale == pytest.approx(2, rel=0.15)
    assert error_rate == pytest.approx(np.mean(outputs.argmax(1) != labels), abs=0.001)


@pytest.mark.parametrize("is_single_label", [True, False])
def test_bias_aligns_uncertain_logits_with_priors(is_single_label):
    logits = np.random.default_rng(0).standard_normal((1000, 3), np.float32) + np.float32([1, 0, 0])
    priors = np.array([0.1, 0.2, 0.7])
    bias = calibration.fit_bias(logits, priors, 100, is_single_label=is_single_label)
    actual = compute_probabilities(logits + bias, is_single_label).mean(0)
    assert actual == pytest.approx(priors, abs=0.01)
