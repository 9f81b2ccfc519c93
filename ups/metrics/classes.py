"""Per-class metrics of single-label predictions."""

# These do not call sklearn.metrics: importing it takes 4.4 times the CPU time of all the other
# libraries that evaluate imports (2.1 s against 0.48 s), in every generation. The tests use
# scikit-learn as the oracle.

import numpy as np


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide element-wise, with NaN where `denominator` is 0."""
    quotient = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=quotient, where=denominator > 0)


def compute_class_metrics(
    true_labels: np.ndarray, predicted_labels: np.ndarray, class_count: int
) -> dict[str, np.ndarray]:
    """Return (class_count,) arrays by metric name, from (sample_count,) class indices."""
    support = np.bincount(true_labels, minlength=class_count)
    predicted_counts = np.bincount(predicted_labels, minlength=class_count)
    true_positives = np.bincount(
        true_labels[true_labels == predicted_labels], minlength=class_count
    )
    return {
        "examples": support,
        "recall": divide_or_nan(true_positives, support),
        "precision": divide_or_nan(true_positives, predicted_counts),
        "f1": divide_or_nan(2 * true_positives, support + predicted_counts),
    }


def compute_confusion_matrix(
    true_labels: np.ndarray, predicted_labels: np.ndarray, class_count: int
) -> np.ndarray:
    """Return the non-zero cells as rows of (true class, predicted class, count), largest first."""
    flat_indices = true_labels.astype(np.int64) * class_count + predicted_labels
    cells, counts = np.unique(flat_indices, return_counts=True)
    entries = np.column_stack([*np.divmod(cells, class_count), counts])
    return entries[np.argsort(-counts, kind="stable")]
