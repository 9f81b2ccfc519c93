"""Confidence intervals for proportions measured on grouped samples."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

SIGNIFICANCE_LEVEL = 0.05
SHRINKAGE_WEIGHT = 4


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its 95% confidence interval."""

    estimate: float
    low: float
    high: float


def get_critical_value(comparison_count: int = 1) -> float:
    """Return the normal quantile of a two-sided 95% interval, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2 / comparison_count)


def sum_by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the sum of `values` for each distinct entry of `groups`, in ascending order."""
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def compute_effective_count(successes: np.ndarray, totals: np.ndarray, groups: np.ndarray) -> float:
    """Return the number of independent trials that are as informative as the grouped ones.

    This is the binomial variance over the cluster-robust variance. With few groups or few failures
    that ratio is unreliable, so it is shrunk toward Kish's count for fully correlated groups.
    Copies of a sample within its group add nothing. See `estimate_proportion` for the arguments.
    """
    group_totals = sum_by_group(totals, groups)
    total = group_totals.sum()
    proportion = successes.sum() / total
    residuals = sum_by_group(successes, groups) - proportion * group_totals
    variance = np.square(residuals / total).sum()
    kish_count = total**2 / np.square(group_totals).sum()
    shrinkage = SHRINKAGE_WEIGHT / kish_count**2
    count = (proportion * (1 - proportion) + shrinkage) / (variance + shrinkage / kish_count)
    return float(min(count, total))


def estimate_proportion(successes: np.ndarray, totals: np.ndarray, groups: np.ndarray) -> Estimate:
    """Estimate sum(successes) / sum(totals), with Wilson's interval at the effective count.

    Args:
        successes: Shape (sample_count,). For accuracy, whether each prediction is correct.
        totals: Shape (sample_count,), with a positive sum. For accuracy, ones.
        groups: Shape (sample_count,). Equal for samples that are not independent.
    """
    effective_count = compute_effective_count(successes, totals, groups)
    proportion = float(successes.sum() / totals.sum())
    prior_weight = get_critical_value() ** 2 / effective_count
    center = (proportion + prior_weight / 2) / (1 + prior_weight)
    variance = prior_weight * proportion * (1 - proportion) + prior_weight**2 / 4
    half_width = np.sqrt(variance) / (1 + prior_weight)
    return Estimate(
        proportion,
        float(np.clip(center - half_width, 0, proportion)),
        float(np.clip(center + half_width, proportion, 1)),
    )
