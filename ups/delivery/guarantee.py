"""A confidence threshold whose per-sample precision a finite-sample bound certifies.

Each threshold gets an exact binomial (Clopper-Pearson) test. Thresholds are tested in descending
order until one fails, which needs no correction for multiple tests. One early error would end that
search, so SEARCH_COUNT searches start at different thresholds and share the risk.

The samples of a group are not independent, so a group gives at most one trial: a random one of its
accepted samples. To weight samples equally, rejection sampling keeps the trial with probability
`accepted_count / size_cap`. The samples by which the pool's groups exceed the cap count as errors.
"""

from dataclasses import dataclass

import numpy as np

from ups.config.deliver import SEARCH_COUNT, compute_min_calibration_size

THRESHOLD_COUNT = 200
FIRST_START_MARGIN = 1.25  # the first search starts at this multiple of the minimum trial count
LAST_START_FRACTION = 0.7  # of the eligible pool samples


@dataclass(frozen=True)
class CalibrationSet:
    """(sample_count,) arrays. A negative score means that no threshold applies."""

    scores: np.ndarray  # the highest threshold that accepts the sample
    error_scores: np.ndarray  # the highest threshold that accepts a wrong label for it
    groups: np.ndarray
    independent_mask: np.ndarray  # drawn from the pool individually, not with its group


def find_certified_threshold(
    pool_scores: np.ndarray,
    pool_groups: np.ndarray,
    calibration: CalibrationSet,
    precision: float,
    risk: float,
) -> tuple[float | None, int]:
    """Return the lowest certified threshold or None, and the number of independent trials.

    Args:
        pool_scores: Shape (pool_count,). As `CalibrationSet.scores`, for the whole pool.
        pool_groups: Shape (pool_count,).
        calibration: A draw in which every sample had the same probability of being included.
        precision: The fraction of accepted samples that must be correct.
        risk: The highest acceptable probability of returning a threshold that misses `precision`.
    """
    from scipy.special import bdtr  # takes longer to import than the stage takes to run

    eligible_scores = pool_scores[pool_scores >= 0]
    if not len(eligible_scores) or not len(calibration.scores):
        return None, 0
    fractions = np.arange(1, THRESHOLD_COUNT + 1) / THRESHOLD_COUNT
    thresholds = np.quantile(eligible_scores, 1 - fractions, method="lower")
    pool_group_indices = np.unique(pool_groups, return_inverse=True)[1]
    size_caps, error_budgets, trial_rates = np.transpose(
        [
            _select_size_cap(
                np.bincount(pool_group_indices[pool_scores >= threshold]),
                calibration.independent_mask.mean(),
                precision,
            )
            for threshold in thresholds
        ]
    )
    trial_counts, error_counts = _count_trials(calibration, thresholds, size_caps)
    passed_mask = bdtr(error_counts, trial_counts, error_budgets) <= risk / SEARCH_COUNT

    # The starts depend on the number of calibration samples, but never on their labels.
    accepted_count = len(calibration.scores) * len(eligible_scores) / len(pool_scores)
    min_trial_count = FIRST_START_MARGIN * compute_min_calibration_size(precision, risk)
    sufficient_mask = fractions * accepted_count * trial_rates >= min_trial_count
    first_fraction = fractions[sufficient_mask].min(initial=1.0)
    last_fraction = max(first_fraction, LAST_START_FRACTION)
    start_fractions = np.geomspace(first_fraction, last_fraction, SEARCH_COUNT)
    end_indices = [
        start + np.cumprod(passed_mask[start:]).sum() - 1
        for start in np.searchsorted(fractions, start_fractions - 1e-9)
        if passed_mask[start]
    ]
    if not end_indices:
        return None, int(trial_counts[-1])
    return float(thresholds[max(end_indices)]), int(trial_counts[max(end_indices)])


def _select_size_cap(
    group_sizes: np.ndarray, independent_fraction: float, precision: float
) -> tuple[float, float, float]:
    """Return the most powerful size cap, the error rate it tolerates, and its trials per sample.

    A lower cap keeps more trials, but leaves less of `1 - precision` for their errors.
    """
    groups_reaching_size = np.cumsum(np.bincount(group_sizes)[:0:-1])[::-1]
    retained_fractions = np.cumsum(groups_reaching_size) / group_sizes.sum()
    size_caps = np.arange(1, len(retained_fractions) + 1)
    error_budgets = np.maximum(1 - precision / retained_fractions, 0)
    trial_rates = independent_fraction + (1 - independent_fraction) * retained_fractions / size_caps
    best_index = np.argmax(trial_rates * error_budgets**2)
    return size_caps[best_index], error_budgets[best_index], trial_rates[best_index]


def _count_trials(
    calibration: CalibrationSet, thresholds: np.ndarray, size_caps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of independent trials, and of errors among them, at each threshold."""
    independent_mask = calibration.independent_mask
    units = np.where(independent_mask, -1 - np.arange(len(independent_mask)), calibration.groups)
    # In this order, a unit's accepted samples are a prefix of its rows at every threshold.
    order = np.lexsort((-calibration.scores, units))
    offsets = np.unique(units[order], return_index=True)[1]
    accepted_mask = calibration.scores[order] >= thresholds[:, None]
    accepted_counts = np.add.reduceat(accepted_mask, offsets, axis=1, dtype=np.int32)
    unit_caps = np.where(independent_mask[order][offsets], 1, size_caps[:, None])
    uniform = np.random.default_rng(0).random(len(offsets))
    ranks = (uniform * np.maximum(unit_caps, accepted_counts)).astype(int)
    trial_mask = ranks < accepted_counts
    error_scores = calibration.error_scores[order][offsets + ranks * trial_mask]
    return trial_mask.sum(1), (trial_mask & (error_scores >= thresholds[:, None])).sum(1)
