import numpy as np
import pytest

from ups.config.deliver import compute_min_calibration_size
from ups.delivery.guarantee import CalibrationSet, find_certified_threshold

RISK = 0.05
TRIAL_COUNT = 100
MAX_MISS_COUNT = 9  # exceeded with probability 0.03 at a miss rate of exactly RISK


def certify_draw(scores, error_mask, groups, indices, precision, *, independent=False):
    calibration = CalibrationSet(
        scores=scores[indices],
        error_scores=np.where(error_mask, scores, -1)[indices],
        groups=groups[indices],
        independent_mask=np.full(len(indices), independent),
    )
    return find_certified_threshold(scores, groups, calibration, precision, RISK)


def simulate_group_draws(scores, error_mask, groups, fraction, precision):
    """Return the true precision at the certified threshold of each draw that has one."""
    rng = np.random.default_rng(1)
    precisions = []
    for _ in range(TRIAL_COUNT):
        indices = np.flatnonzero((rng.random(groups.max() + 1) < fraction)[groups])
        threshold, _ = certify_draw(scores, error_mask, groups, indices, precision)
        if threshold is not None:
            precisions.append(1 - error_mask[scores >= threshold].mean())
    return np.array(precisions)


@pytest.mark.parametrize(("base_rate", "slope", "min_certified"), [(0, 0.06, 10), (0.023, 0, 0)])
def test_miss_rate_is_within_risk_for_independent_samples(base_rate, slope, min_certified):
    rng = np.random.default_rng(0)
    scores = rng.random(5000)
    # With no slope, every threshold is just short of the target: the worst case for the bound.
    error_mask = rng.random(5000) < base_rate + slope * (1 - scores)
    precisions = simulate_group_draws(scores, error_mask, np.arange(5000), 0.2, 0.98)
    assert np.count_nonzero(precisions < 0.98) <= MAX_MISS_COUNT
    assert len(precisions) >= min_certified


@pytest.mark.parametrize("correlated", [False, True])
def test_miss_rate_is_within_risk_per_sample_when_large_groups_are_harder(correlated):
    rng = np.random.default_rng(0)
    large_mask = np.arange(5000) % 20 == 0
    groups = np.repeat(np.arange(5000), np.where(large_mask, 10, 1))
    units = groups if correlated else np.arange(len(groups))
    scores = rng.random(len(groups))[units]
    error_rates = np.where(large_mask[groups], 0.9 * (1 - scores) ** 2, 0)
    error_mask = rng.random(len(groups))[units] < error_rates
    # Accepting everything would be 98% right per group, but misses the target per sample.
    assert error_mask.mean() > 0.09
    precisions = simulate_group_draws(scores, error_mask, groups, 0.4, 0.95)
    assert np.count_nonzero(precisions < 0.95) <= MAX_MISS_COUNT
    assert len(precisions) > TRIAL_COUNT / 4


@pytest.mark.parametrize("copy_count", [1, 5])
@pytest.mark.parametrize(
    ("extra_count", "error_count", "expected"), [(0, 0, 1.0), (-1, 0, None), (0, 1, None)]
)
def test_min_calibration_size_counts_copies_once(copy_count, extra_count, error_count, expected):
    group_count = compute_min_calibration_size(0.98, RISK) + extra_count
    groups = np.repeat(np.arange(group_count), copy_count)
    actual = certify_draw(
        np.ones(len(groups)), groups < error_count, groups, np.arange(len(groups)), 0.98
    )
    assert actual == (expected, group_count)


def test_spot_checks_count_individually_in_grouped_pool():
    groups = np.repeat(np.arange(20), 100)
    indices = np.random.default_rng(0).choice(2000, 100, replace=False)
    actual = certify_draw(
        np.ones(2000), np.zeros(2000, bool), groups, indices, 0.95, independent=True
    )
    assert actual == (1.0, 100)


@pytest.mark.parametrize(("large_size", "expected"), [(50, 1.0), (500, None)])
def test_unsampled_large_group_counts_as_errors(large_size, expected):
    groups = np.concatenate([np.arange(5000), np.full(large_size, 5000)])
    threshold, _ = certify_draw(np.ones(len(groups)), groups == 5000, groups, np.arange(300), 0.95)
    assert threshold == expected
