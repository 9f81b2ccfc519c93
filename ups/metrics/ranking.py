"""Ranking metrics. A target is 1 (positive), -1 (negative) or 0 (unknown, and ignored)."""

import numpy as np

from ups.metrics.classes import divide_or_nan

RECALL_STEP_COUNT = 10


def compute_average_precision(scores: np.ndarray, targets: np.ndarray) -> float:
    """Return one class's all-point average precision, or NaN if it has no positive.

    This is the mean precision at the positives, without interpolation, as in scikit-learn.
    """
    positive_scores, true_positives, retrieved = _count_at_positives(scores, targets)
    return float(np.mean(true_positives / retrieved)) if len(positive_scores) else np.nan


def compute_11_point_average_precision(scores: np.ndarray, targets: np.ndarray) -> float:
    """Return one class's average precision as VOC2007 defines it, or NaN if it has no positive.

    This is the mean, over r = 0, 0.1, ..., 1, of the highest precision at a recall of at least r.
    """
    positive_scores, true_positives, retrieved = _count_at_positives(scores, targets)
    if not len(positive_scores):
        return np.nan
    # In integers, since a recall of 3 / 10 is below 3 * 0.1 in floating point.
    levels = np.arange(RECALL_STEP_COUNT + 1)[:, None] * len(positive_scores)
    reached_mask = RECALL_STEP_COUNT * true_positives >= levels
    return float((reached_mask * (true_positives / retrieved)).max(1).mean())


def compute_leave_one_out_average_precision(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the all-point average precision without each sample, with shape (sample_count,).

    Removing a sample changes the precision only at the positives that score no higher, so
    cumulative sums give all the values in O(n log n).
    """
    positive_scores, true_positives, retrieved = _count_at_positives(scores, targets)
    precision = true_positives / retrieved
    remaining = np.maximum(retrieved - 1, 1)
    precision_without = {-1: true_positives / remaining, 1: (true_positives - 1) / remaining}
    ranks = np.searchsorted(positive_scores, scores, "right")
    sums = np.full(len(scores), precision.sum())
    for target, changed_precision in precision_without.items():
        cumulative_change = np.append(0, np.cumsum(changed_precision - precision))
        sums[targets == target] += cumulative_change[ranks[targets == target]]
    # A removed positive also loses its own term, which equals that of its ties.
    sums[targets > 0] -= precision_without[1][ranks[targets > 0] - 1]
    return divide_or_nan(sums, len(positive_scores) - (targets > 0))


def count_errors_in_top_half(scores: np.ndarray, error_mask: np.ndarray) -> int:
    """Count the errors in the half with the highest scores. Ties go to the lower index."""
    half_count = len(scores) // 2
    threshold = np.partition(scores, -half_count - 1)[-half_count - 1]
    above_mask = scores > threshold
    tied_errors = error_mask[scores == threshold][: half_count - above_mask.sum()]
    return int(error_mask[above_mask].sum() + tied_errors.sum())


def _count_at_positives(
    scores: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positives' sorted scores, and how many positives and known samples reach each."""
    positive_scores = np.sort(scores[targets > 0])
    known_scores = np.sort(scores[targets != 0])
    true_positives = len(positive_scores) - np.searchsorted(positive_scores, positive_scores)
    retrieved = len(known_scores) - np.searchsorted(known_scores, positive_scores)
    return positive_scores, true_positives, retrieved
