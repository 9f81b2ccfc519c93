"""The result of selection at each point of a grid over the four thresholds.

Each point has three counts: labels selected in the pool, selected labels that validation data can
check, and those of them that are correct.
"""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ups.artifacts.paths import GenerationPaths
from ups.config.select import SelectConfig
from ups.metrics.ground_truth import GroundTruth
from ups.selection import rule
from ups.selection.selector import PseudoLabelSelector

THRESHOLD_STEPS = {
    "tau_p": [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99],
    "kappa_p": [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 1.0],
    "tau_n": [0.001, 0.005, 0.02, 0.05, 0.1, 0.2],
    "kappa_n": [0.001, 0.005, 0.02, 0.05, 1.0],
}


def sweep_thresholds(
    ground_truth: GroundTruth, paths: GenerationPaths, config: SelectConfig, generation: int
) -> dict[str, Any]:
    """Return the grid. `positives` is indexed by tau_p and kappa_p, and `negatives` by all four."""
    current = {name: getattr(config, name) for name in THRESHOLD_STEPS}
    steps = {name: sorted({*values, current[name]}) for name, values in THRESHOLD_STEPS.items()}

    def build_configs(*names: str) -> list[SelectConfig]:
        pairs = product(*(steps[name] for name in names))
        return [config.model_copy(update=dict(zip(names, pair, strict=True))) for pair in pairs]

    positive_configs = build_configs("tau_p", "kappa_p")
    negative_configs = build_configs("tau_n", "kappa_n")
    selector = PseudoLabelSelector(ground_truth.samples, paths, positive_configs[0], generation)
    positives, has_positive = _count_positives(selector, ground_truth, positive_configs)
    negatives = _count_negatives(
        selector, ground_truth, positive_configs, negative_configs, has_positive
    )
    shape = [len(values) for values in steps.values()]
    return {
        "steps": steps,
        "current": current,
        "positives": positives.reshape(*shape[:2], 3).tolist(),
        "negatives": negatives.reshape(*shape, 3).tolist(),
    }


def _count_positives(
    selector: PseudoLabelSelector, ground_truth: GroundTruth, configs: list[SelectConfig]
) -> tuple[np.ndarray, np.ndarray]:
    """Return (config_count, 3) counts, and the (config_count, sample_count) mask of positives."""
    sample_indices = selector.candidates.sample_index
    targets = ground_truth.get_targets(sample_indices, selector.candidates.class_index)
    targets = targets * ground_truth.get_labeled_mask("val")[sample_indices]
    count_masks = (selector.pool_mask[sample_indices], targets != 0, targets > 0)
    counts = []
    has_positive = np.zeros((len(configs), len(selector.samples)), bool)
    for config_index, config in enumerate(configs):
        selected_mask = selector.select_positives(config)
        counts.append([np.count_nonzero(mask & selected_mask) for mask in count_masks])
        has_positive[config_index, sample_indices[selected_mask]] = True
    return np.array(counts), has_positive


def _count_negatives(
    selector: PseudoLabelSelector,
    ground_truth: GroundTruth,
    positive_configs: list[SelectConfig],
    negative_configs: list[SelectConfig],
    has_positive: np.ndarray,
) -> np.ndarray:
    """Return counts with shape (positive_config_count, negative_config_count, 3).

    A positive removes all negatives of its sample in a single-label task, and otherwise only the
    negative of its own class.
    """
    counts = np.zeros((len(positive_configs), len(negative_configs), 3))
    if not selector.config.max_negatives:
        return counts.astype(int)
    candidates = selector.candidates
    val_mask = ground_truth.get_labeled_mask("val")
    select_positives = cache(lambda index: selector.select_positives(positive_configs[index]))
    for group_index, rows in enumerate(selector.scores.row_groups):
        counter = _NegativeCounter(selector, ground_truth, group_index, val_mask[rows])
        row_counts = [counter.count_rows(counter.apply_rule(c)) for c in negative_configs]
        if selector.space.is_single_label:
            counts += (~has_positive[:, rows] @ np.hstack(row_counts)).reshape(counts.shape)
            continue
        group_mask = (candidates.sample_index >= rows.start) & (candidates.sample_index < rows.stop)
        group_counts = np.tile(np.sum(row_counts, 1), (len(positive_configs), 1, 1))
        for positive_index, negative_index in np.ndindex(counts.shape[:2]):
            negative_config = negative_configs[negative_index]
            if positive_configs[positive_index].tau_p >= negative_config.tau_n:
                continue  # no mean can pass both thresholds
            negative_mask = counter.apply_rule(negative_config)
            selected_mask = group_mask & select_positives(positive_index)
            row_indices = candidates.sample_index[selected_mask] - rows.start
            negative_mask[row_indices, candidates.class_index[selected_mask]] = False
            group_counts[positive_index, negative_index] = counter.count_rows(negative_mask).sum(0)
        counts += group_counts
    return counts.astype(int)


class _NegativeCounter:
    """Counts the negatives of one row group."""

    def __init__(
        self,
        selector: PseudoLabelSelector,
        ground_truth: GroundTruth,
        group_index: int,
        val_mask: np.ndarray,
    ) -> None:
        rows = selector.scores.row_groups[group_index]
        self.mean, self.std = selector.read_negative_scores(group_index)
        class_count = self.mean.shape[1]
        self.pool_mask = selector.pool_mask[rows]
        self.max_count = min(selector.config.max_negatives, class_count)
        self.val_mask = val_mask
        self.val_mean = self.mean[val_mask]
        val_indices = np.flatnonzero(val_mask) + rows.start
        self.val_targets = ground_truth.get_targets(val_indices[:, None], np.arange(class_count))

    def apply_rule(self, config: SelectConfig) -> np.ndarray:
        return rule.is_negative(self.mean, self.std, config)

    def count_rows(self, negative_mask: np.ndarray) -> np.ndarray:
        """Return (row_count, 3) counts from a (row_count, class_count) mask."""
        counts = np.zeros((len(negative_mask), 3))
        negative_counts = np.minimum(negative_mask.sum(1, dtype=np.int32), self.max_count)
        counts[:, 0] = negative_counts * self.pool_mask
        targets = self.val_targets * rule.select_top_negatives(
            negative_mask[self.val_mask], self.val_mean, self.max_count
        )
        counts[self.val_mask, 1] = (targets != 0).sum(1)
        counts[self.val_mask, 2] = (targets < 0).sum(1)
        return counts
