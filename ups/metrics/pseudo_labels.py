"""The `pseudo` part of metrics.json: the quality of a generation's selection."""

from pathlib import Path
from typing import Any

import numpy as np

from ups.artifacts.paths import GenerationPaths
from ups.artifacts.tables import read_table
from ups.metrics.classes import divide_or_nan
from ups.metrics.ground_truth import TARGET_BY_COLUMN, GroundTruth, iter_manifest_entries
from ups.metrics.ranking import count_errors_in_top_half

OUTCOME_COUNT = 3  # incorrect, unknown, correct


def evaluate_manifest(
    manifest_path: Path, ground_truth: GroundTruth
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the count and precision of the pseudo-labels, overall and per class."""
    shape = (len(ground_truth.space.classes), OUTCOME_COUNT)
    pool_mask = ground_truth.samples.get_split_mask("pool")
    outcome_counts = {column: np.zeros(shape, np.int64) for column in TARGET_BY_COLUMN}
    entries = iter_manifest_entries(manifest_path, ground_truth.samples)
    for column, sample_indices, class_indices in entries:
        targets = ground_truth.get_targets(sample_indices, class_indices)
        cells = class_indices * OUTCOME_COUNT + targets * TARGET_BY_COLUMN[column] + 1
        counts = np.bincount(cells[pool_mask[sample_indices]], minlength=shape[0] * shape[1])
        outcome_counts[column] += counts.reshape(shape)

    overall: dict[str, Any] = {}
    per_class = {}
    for column, counts in outcome_counts.items():
        overall[f"{column}s"] = int(counts.sum())
        per_class[f"{column}s"] = counts.sum(1)
        incorrect_counts, _, correct_counts = counts.T
        known_counts = correct_counts + incorrect_counts
        if known_counts.any():
            overall[f"{column}_precision"] = float(correct_counts.sum() / known_counts.sum())
            per_class[f"{column}_precision"] = divide_or_nan(correct_counts, known_counts)
    return overall, per_class


def evaluate_rankings(generation: GenerationPaths, ground_truth: GroundTruth) -> dict[str, int]:
    """Count the errors in the top half of the pool, as ranked by selection and by a plain pass."""
    row_mask = ground_truth.get_labeled_mask("pool")
    if not ground_truth.space.is_single_label or row_mask.sum() < 2:
        return {}
    rankings = {
        "half_errors": (generation.decisions, "label", "score"),
        "half_errors_plain": (generation.uncertainty, "plain_predicted", "plain_confidence"),
    }
    error_counts = {}
    for name, (path, label_column, score_column) in rankings.items():
        table = read_table(path, [label_column, score_column])[0].filter(row_mask)
        predicted_labels = ground_truth.space.encode_classes(table[label_column])
        error_mask = predicted_labels != ground_truth.labels[row_mask]
        error_counts[name] = count_errors_in_top_half(table[score_column].to_numpy(), error_mask)
    return error_counts
