"""The threshold for out-of-distribution samples."""

import numpy as np

from ups.selection.ood import find_ood_threshold


def test_outliers_are_flagged_and_clean_pool_is_not():
    rng = np.random.default_rng(0)
    reference = rng.normal(0.6, 0.1, 200)
    inliers = rng.normal(0.6, 0.1, 7000)
    outliers = rng.normal(0.2, 0.08, 3000)

    threshold = find_ood_threshold(reference, np.concatenate([inliers, outliers]))

    assert (outliers < threshold).mean() > 0.95
    assert (inliers < threshold).mean() < 0.15
    assert (inliers < find_ood_threshold(reference, inliers)).mean() < 0.01
