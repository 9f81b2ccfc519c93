"""Confidence intervals for the difference between two models on the same samples.

`groups` has shape (sample_count,). The errors of one group's samples, such as clips of one video,
are correlated, so standard errors are computed over groups.
"""

from dataclasses import dataclass

import numpy as np

from ups.metrics.intervals import get_critical_value, sum_by_group
from ups.metrics.ranking import compute_average_precision, compute_leave_one_out_average_precision

MIN_JACKKNIFE_GROUP_COUNT = 20


@dataclass(frozen=True)
class PairedDifference:
    """A measured difference, and the center and standard error of its interval."""

    value: float
    adjusted_mean: float
    standard_error: float

    def get_interval(self, comparison_count: int = 1) -> tuple[float, float]:
        """Return the 95% interval that holds for `comparison_count` simultaneous comparisons."""
        half_width = self.standard_error * get_critical_value(comparison_count)
        return max(self.adjusted_mean - half_width, -1.0), min(self.adjusted_mean + half_width, 1.0)


def compute_accuracy_gain(
    correct_before: np.ndarray, correct_after: np.ndarray, groups: np.ndarray
) -> PairedDifference:
    """Return the change in accuracy, from (sample_count,) booleans.

    One improved and one worsened group are added (Bonett and Price's adjustment). Without them the
    interval is too narrow when the models rarely disagree.
    """
    differences = correct_after.astype(int) - correct_before
    sizes = sum_by_group(np.ones(len(groups)), groups)
    mean_size = sizes.mean()
    sums = np.append(sum_by_group(differences, groups), [mean_size, -mean_size])
    sizes = np.append(sizes, [mean_size, mean_size])
    adjusted_mean = sums.sum() / sizes.sum()
    standard_error = np.linalg.norm(sums - adjusted_mean * sizes) / sizes.sum()
    return PairedDifference(float(differences.mean()), float(adjusted_mean), float(standard_error))


def compute_map_gain(
    scores_before: np.ndarray, scores_after: np.ndarray, targets: np.ndarray, groups: np.ndarray
) -> PairedDifference:
    """Return the mAP gain with its jackknife error, from (sample_count, class_count) arrays."""
    sample_count = len(targets)
    class_gains = []
    gain_sums = np.zeros(sample_count)
    class_counts = np.zeros(sample_count)
    for class_index in np.flatnonzero((targets > 0).any(0)):
        before = (scores_before[:, class_index], targets[:, class_index])
        after = (scores_after[:, class_index], targets[:, class_index])
        class_gains.append(compute_average_precision(*after) - compute_average_precision(*before))
        leave_one_out_gains = compute_leave_one_out_average_precision(*after)
        leave_one_out_gains -= compute_leave_one_out_average_precision(*before)
        gain_sums += np.nan_to_num(leave_one_out_gains)
        class_counts += ~np.isnan(leave_one_out_gains)
    gain = float(np.mean(class_gains))
    group_count = len(np.unique(groups))
    if group_count < MIN_JACKKNIFE_GROUP_COUNT or not class_counts.all():
        return PairedDifference(gain, gain, np.inf)
    replicates = gain_sums / class_counts
    deviations = sum_by_group(replicates - replicates.mean(), groups)
    correction = (1 - 1 / sample_count) / (1 - 1 / group_count) ** 0.5
    return PairedDifference(gain, gain, float(np.linalg.norm(deviations) * correction))
