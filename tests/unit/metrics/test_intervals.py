from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import binomtest

from ups.metrics.intervals import estimate_proportion
from ups.metrics.paired import compute_accuracy_gain, compute_map_gain


@pytest.mark.parametrize(("success_count", "sample_count"), [(0, 1), (30, 30), (41, 50), (0, 9)])
def test_proportion_interval_matches_scipy_wilson_interval(success_count, sample_count):
    indices = np.arange(sample_count)
    expected = binomtest(success_count, sample_count).proportion_ci(method="wilson")
    actual = estimate_proportion(indices < success_count, np.ones(sample_count), indices)
    assert astuple(actual) == pytest.approx((success_count / sample_count, *expected))


def test_proportion_interval_covers_truth_with_unequal_groups():
    rng = np.random.default_rng(0)
    expected = (0.9 * 0.95 + 0.1 * 20 * 0.6) / (0.9 + 0.1 * 20)
    covered = []
    for _ in range(500):
        large_mask = rng.random(200) < 0.1
        groups = np.repeat(np.arange(200), np.where(large_mask, 20, 1))
        correct = (rng.random(200) < np.where(large_mask, 0.6, 0.95))[groups]
        estimate = estimate_proportion(correct, np.ones(len(groups)), groups)
        covered.append(estimate.low <= expected <= estimate.high)
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize(
    ("sample_count", "improved_rate", "worsened_rate"),
    [(20, 0.2, 0.05), (100, 0.02, 0.02), (100, 0.1, 0.01), (1000, 0.06, 0.03)],
)
def test_accuracy_gain_interval_has_95_percent_coverage(sample_count, improved_rate, worsened_rate):
    trials = np.random.default_rng(0).random((2000, sample_count))
    groups = np.arange(sample_count)
    intervals = [
        compute_accuracy_gain(
            trial < worsened_rate, trial > 1 - improved_rate, groups
        ).get_interval()
        for trial in trials
    ]
    low, high = np.transpose(intervals)
    expected = improved_rate - worsened_rate
    assert np.mean((low <= expected) & (expected <= high)) > 0.935
    variance = (improved_rate + worsened_rate + 2 / sample_count) / sample_count
    assert np.mean(high - low) < 5 * np.sqrt(variance)


def test_map_gain_interval_has_95_percent_coverage():
    rng = np.random.default_rng(0)

    def simulate_gain(sample_count):
        targets = np.where(rng.random((sample_count, 3)) < [0.1, 0.2, 0.4], 1, -1)
        before = 0.6 * targets + rng.normal(size=targets.shape)
        after = before + 0.2 * targets + rng.normal(0, 0.5, targets.shape)
        return compute_map_gain(before, after, targets, np.arange(sample_count))

    expected = simulate_gain(200_000).value
    low, high = np.transpose([simulate_gain(150).get_interval() for _ in range(400)])
    assert 0.92 < np.mean((low <= expected) & (expected <= high)) < 0.99


def test_map_gain_is_unbounded_with_few_samples():
    targets = np.array([[1], [1], [-1], [-1]])
    assert compute_map_gain(-targets, targets, targets, np.arange(4)).get_interval() == (-1, 1)


def test_copies_within_group_do_not_narrow_intervals():
    rng = np.random.default_rng(0)
    groups = np.arange(200)
    targets = rng.choice([1, -1], (200, 2))
    before, after = targets + rng.normal(size=(2, 200, 2))
    for compute_gain, arrays in (
        (compute_accuracy_gain, [before[:, 0] > 0, after[:, 0] > 0, groups]),
        (compute_map_gain, [before, after, targets, groups]),
    ):
        expected = compute_gain(*arrays).get_interval()
        actual = compute_gain(*(array.repeat(10, 0) for array in arrays)).get_interval()
        assert actual == pytest.approx(expected, abs=0.002)
    arrays = [before[:, 0] > 0, np.ones(200), groups]
    actual = estimate_proportion(*(array.repeat(10) for array in arrays))
    assert astuple(actual) == pytest.approx(astuple(estimate_proportion(*arrays)))
