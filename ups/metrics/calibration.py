"""Calibration metrics. `confidence` and `correct` have one entry for each prediction."""

import numpy as np

BIN_COUNT = 15


def compute_reliability_curve(
    confidence: np.ndarray, correct: np.ndarray, bin_count: int = BIN_COUNT
) -> np.ndarray:
    """Return each bin's size, confidence sum and correct count, with shape (3, bin_count).

    The bins have equal width, and each includes its upper edge.
    """
    upper_edges = np.ceil(confidence.astype(np.float64) * bin_count).astype(int)
    bin_indices = np.clip(upper_edges - 1, 0, bin_count - 1)
    return np.stack(
        [np.bincount(bin_indices, weights, bin_count) for weights in (None, confidence, correct)]
    )


def compute_ece(confidence: np.ndarray, correct: np.ndarray, bin_count: int = BIN_COUNT) -> float:
    """Return the expected calibration error."""
    sizes, confidence_sums, correct_counts = compute_reliability_curve(
        confidence, correct, bin_count
    )
    return float(np.abs(correct_counts - confidence_sums).sum() / sizes.sum())


def compute_ece_by_uncertainty(
    confidence: np.ndarray, correct: np.ndarray, uncertainty: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Return, for each threshold, the ECE of the predictions with at most that uncertainty."""
    masks = (uncertainty <= threshold for threshold in thresholds)
    return np.array([compute_ece(confidence[mask], correct[mask]) for mask in masks])
