"""A summary of a model's errors that stays readable for any number of classes."""

from typing import Any

import numpy as np

from ups.metrics.classes import compute_confusion_matrix
from ups.metrics.splits import MultiLabelPredictions, SingleLabelPredictions

MAX_MATRIX_CLASS_COUNT = 20
MAX_ROW_COUNT = 20


def summarize_errors(predictions: SingleLabelPredictions | MultiLabelPredictions) -> dict[str, Any]:
    """Return a `caption`, and either a confusion `matrix` or a table's `header` and `rows`."""
    classes = predictions.space.classes
    if isinstance(predictions, MultiLabelPredictions):
        predicted_mask = predictions.means >= 0.5
        positive_mask = predictions.targets > 0
        outcome_masks = (
            positive_mask & predicted_mask,
            positive_mask & ~predicted_mask,
            (predictions.targets < 0) & predicted_mask,
        )
        counts = np.transpose([mask.sum(0) for mask in outcome_masks])
        class_indices = np.argsort(-counts[:, 1:].sum(1), kind="stable")[:MAX_ROW_COUNT]
        return {
            "caption": "The tags with the most errors, at a threshold of 0.5.",
            "header": ["tag", "true positives", "false negatives", "false positives"],
            "rows": [[classes[index], *counts[index].tolist()] for index in class_indices],
        }
    cells = compute_confusion_matrix(
        predictions.true_labels, predictions.predicted_labels, len(classes)
    )
    if len(classes) > MAX_MATRIX_CLASS_COUNT:
        errors = cells[cells[:, 0] != cells[:, 1]][:MAX_ROW_COUNT].tolist()
        return {
            "caption": "The most frequent errors." if errors else "There were no errors.",
            "header": ["true class", "predicted", "samples"],
            "rows": [
                [classes[true], classes[predicted], count] for true, predicted, count in errors
            ],
        }
    matrix = np.zeros((len(classes), len(classes)), int)
    matrix[cells[:, 0], cells[:, 1]] = cells[:, 2]
    return {"caption": "Rows are true classes, and columns predicted.", "matrix": matrix.tolist()}
