"""Selection of the samples to label next, by Uncertainty Herding.

Bae, Oliveira and Sutherland, "Uncertainty Herding: One Active Learning Method for All Label
Budgets", ICLR 2025. A sample's coverage is its largest kernel value with a labeled sample, and
each step selects the candidate that adds the most uncertainty-weighted coverage.
"""

import numpy as np

from ups.heads.nearest import normalize_rows

MAX_CANDIDATE_COUNT = 3000  # the kernel matrix then takes 36 MB
LABELED_BATCH_SIZE = 2048
MIN_UNCERTAINTY = 1e-3
# In cosine distance. The paper uses the smallest distance between labeled samples, which two
# near-duplicates would reduce to 0.
KERNEL_BANDWIDTH = 0.5


def compute_uncertainty(confidence: np.ndarray, *, single_label: bool) -> np.ndarray:
    """Return the expected number of wrong labels of each sample.

    `confidence` has shape (sample_count, 1) for the top class, or (sample_count, tag_count).
    """
    return (1 - confidence if single_label else np.minimum(confidence, 1 - confidence)).sum(1)


def select_samples_to_label(
    embeddings: np.ndarray,
    candidate_indices: np.ndarray,
    count: int,
    *,
    labeled_indices: np.ndarray | None = None,
    uncertainty: np.ndarray | None = None,
) -> np.ndarray:
    """Return up to `count` of `candidate_indices`, most informative first.

    Without `labeled_indices` and `uncertainty`, these are the most representative samples. Only a
    bounded subsample of the candidates is read, so `embeddings` can be a large memory map.

    Args:
        embeddings: Shape (sample_count, width).
        candidate_indices: The rows of `embeddings` that may be selected.
        count: The number of samples to select.
        labeled_indices: The rows of `embeddings` that have a label.
        uncertainty: Shape (sample_count,). The non-negative weight of covering each sample.
    """
    weights = np.ones(len(candidate_indices))
    if uncertainty is not None:
        weights = np.maximum(uncertainty[candidate_indices], MIN_UNCERTAINTY)
    subsample, weights = _subsample_by_priority(weights, max(MAX_CANDIDATE_COUNT, 2 * count))
    candidate_indices = candidate_indices[subsample]
    if len(candidate_indices) < 2:
        return candidate_indices[:count]

    center = embeddings[candidate_indices].mean(0, dtype=np.float32)
    points = normalize_rows(embeddings[candidate_indices] - center)
    nearest_cosines = np.full(len(points), -np.inf, np.float32)
    if labeled_indices is not None:
        for start in range(0, len(labeled_indices), LABELED_BATCH_SIZE):
            batch = embeddings[labeled_indices[start : start + LABELED_BATCH_SIZE]]
            cosines = points @ normalize_rows(batch - center).T
            nearest_cosines = np.maximum(nearest_cosines, cosines.max(1))
    # On unit vectors, the Gaussian kernel is exp((cosine - 1) / bandwidth).
    kernel = np.exp((points @ points.T - 1) / KERNEL_BANDWIDTH)
    coverage = np.exp((nearest_cosines - 1) / KERNEL_BANDWIDTH)
    return candidate_indices[_maximize_coverage(kernel, coverage, weights, count)]


def _subsample_by_priority(weights: np.ndarray, max_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `max_count` indices, with weights that keep weighted sums unbiased."""
    if len(weights) <= max_count:
        return np.arange(len(weights)), weights
    priorities = weights / (1 - np.random.default_rng(0).random(len(weights)))
    order = np.argpartition(-priorities, max_count)
    indices = np.sort(order[:max_count])
    return indices, np.maximum(weights[indices], priorities[order[max_count]])


def _maximize_coverage(
    kernel: np.ndarray, coverage: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Return the greedy selection. A step updates only the rows whose coverage it increases."""
    weights = weights.astype(np.float32)
    gains = (weights @ np.maximum(kernel - coverage[:, None], 0)).astype(np.float64)
    selected_indices = np.empty(min(count, len(kernel)), int)
    for step in range(len(selected_indices)):
        best_index = selected_indices[step] = gains.argmax()
        rows = np.flatnonzero(kernel[best_index] > coverage)
        previous = coverage[rows, None]
        coverage[rows] = kernel[best_index, rows]
        gains -= weights[rows] @ (np.clip(kernel[rows], previous, coverage[rows, None]) - previous)
        gains[best_index] = -np.inf
    return selected_indices
