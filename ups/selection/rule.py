"""The four thresholds and the class quotas, as pure functions.

`mean` is a probability's mean over the passes and `std` its sample standard deviation.
"""

import numpy as np

from ups.config.select import SelectConfig

PAPER_MIN_QUOTA = 25
# Adjusted means concentrate near 1, so a penalty of one standard deviation would dominate them.
UNCERTAINTY_PENALTY = 0.25


def is_positive(mean: np.ndarray, std: np.ndarray, config: SelectConfig) -> np.ndarray:
    """Return where `mean >= tau_p` and `std < kappa_p`."""
    return (mean >= config.tau_p) & (std < config.kappa_p)


def is_negative(mean: np.ndarray, std: np.ndarray, config: SelectConfig) -> np.ndarray:
    """Return where `mean < tau_n` and `std < kappa_n`."""
    return (mean < config.tau_n) & (std < config.kappa_n)


def compute_ranking_score(mean: np.ndarray, std: np.ndarray, config: SelectConfig) -> np.ndarray:
    """Return the score that orders the candidates of a class, highest first."""
    return -std if config.balance == "equal" else mean - UNCERTAINTY_PENALTY * std


def compute_class_quotas(
    passed_counts: np.ndarray, expected_counts: np.ndarray, config: SelectConfig, generation: int
) -> np.ndarray:
    """Return the maximum number of positives for each class.

    Args:
        passed_counts: Shape (class_count,). Pool samples that passed the thresholds.
        expected_counts: Shape (class_count,). Estimated class sizes in the pool.
        config: Provides `balance` and `keep`.
        generation: Index into `config.keep`, whose last value repeats.
    """
    if config.balance == "equal":
        return np.minimum(passed_counts, max(PAPER_MIN_QUOTA, passed_counts.min()))
    if config.balance == "shares":
        keep_fraction = config.keep[min(generation, len(config.keep) - 1)]
        return np.minimum(passed_counts, np.ceil(keep_fraction * expected_counts).astype(int))
    return passed_counts


def apply_class_quotas(
    class_indices: np.ndarray, counted_mask: np.ndarray, quotas: np.ndarray
) -> np.ndarray:
    """Return a mask of the candidates that rank within the quota of their class.

    Args:
        class_indices: Shape (candidate_count,), sorted by class and then by descending score.
        counted_mask: Shape (candidate_count,). Only these candidates consume quota; for the
            others the result says whether they would have been selected.
        quotas: Shape (class_count,).
    """
    preceding_counts = np.cumsum(counted_mask) - counted_mask
    class_counts = np.bincount(class_indices[counted_mask], minlength=len(quotas))
    class_offsets = np.cumsum(class_counts) - class_counts
    ranks = preceding_counts - class_offsets[class_indices]
    return (ranks < quotas[class_indices]) | (quotas >= class_counts)[class_indices]


def select_top_negatives(negative_mask: np.ndarray, mean: np.ndarray, max_count: int) -> np.ndarray:
    """Limit each row of `negative_mask` to the `max_count` entries with the lowest `mean`."""
    excess_rows = np.flatnonzero(negative_mask.sum(1) > max_count)
    limited_mask = negative_mask.copy()
    if len(excess_rows):
        sort_keys = np.where(negative_mask[excess_rows], mean[excess_rows], np.inf)
        columns = np.argpartition(sort_keys, max_count, axis=1)[:, :max_count]
        limited_mask[excess_rows] = False
        limited_mask[excess_rows[:, None], columns] = True
    return limited_mask
