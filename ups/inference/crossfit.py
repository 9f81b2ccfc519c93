"""Out-of-fold predictions for the samples with known labels, and crossfit.parquet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ups.artifacts.labels import LabelSpace
from ups.artifacts.predictions import build_class_columns, write_predictions
from ups.inference.self_training import Scores, SelfTraining

BASELINE_GENERATION = -1
HEAD_FOLD_COUNT = 5
MOMENTS = ("mean", "var")


@dataclass(frozen=True)
class KnownLabels:
    """The samples to cross-fit."""

    space: LabelSpace
    targets: np.ndarray
    groups: np.ndarray
    trainable_mask: np.ndarray  # false for a user's own validation split, which is only scored


@dataclass(frozen=True)
class CrossFit:
    """Rows are the samples with known labels. A row that no fold could score is NaN."""

    folds: np.ndarray
    scores: dict[int, Scores]  # `mean` and `var`, by generation
    is_whole_loop: bool


def assign_folds(groups: np.ndarray, targets: np.ndarray, fold_count: int) -> np.ndarray:
    """Return each sample's fold. Groups are assigned round-robin, in the order of their class."""
    _, first_indices, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((first_indices, targets[first_indices].argmax(1)))
    return np.argsort(order)[group_indices] % fold_count


def cross_fit(
    labels: KnownLabels,
    fold_count: int,
    score_fold: Callable[[int, np.ndarray, np.ndarray], dict[int, Scores]],
    *,
    is_whole_loop: bool,
) -> CrossFit:
    """Collect the holdout's scores by generation from `score_fold(fold, training, holdout)`.

    `training` and `holdout` are masks over the rows of `labels`.
    """
    targets = labels.targets
    folds = assign_folds(labels.groups, targets, fold_count)
    scores = {0: _create_missing_scores(targets.shape)}
    for fold in np.unique(folds).tolist():
        holdout_mask = folds == fold
        training_mask = labels.trainable_mask & ~holdout_mask
        if not training_mask.any():
            continue
        unscored_mask = np.zeros(len(targets), bool)
        if labels.space.is_single_label:  # a model cannot predict a class that it never saw
            trained_mask = (targets[training_mask] > 0).any(0)
            unscored_mask = holdout_mask & ~trained_mask[targets.argmax(1)]
        for generation, fold_scores in score_fold(fold, training_mask, holdout_mask).items():
            if generation not in scores:
                scores[generation] = _create_missing_scores(targets.shape)
            for kind in MOMENTS:
                scores[generation][kind][holdout_mask] = fold_scores[kind]
                scores[generation][kind][unscored_mask] = np.nan
    return CrossFit(folds, dict(sorted(scores.items())), is_whole_loop)


def cross_fit_head(loop: SelfTraining, labels: KnownLabels, indices: np.ndarray) -> CrossFit:
    """Repeat the whole loop for each fold, with the fold's samples moved to the pool.

    `indices` has the row in `loop` of each row of `labels`.
    """

    def score_fold(
        fold: int, training_mask: np.ndarray, holdout_mask: np.ndarray
    ) -> dict[int, Scores]:
        known_targets = np.zeros((loop.sample_count, labels.targets.shape[1]), np.int8)
        known_targets[indices[training_mask]] = labels.targets[training_mask]
        history = loop.run(known_targets)
        plain = history[0]["plain"]
        baseline = {BASELINE_GENERATION: {"mean": plain, "var": np.zeros_like(plain)}}
        return {
            generation: {kind: scores[kind][indices[holdout_mask]] for kind in MOMENTS}
            for generation, scores in (baseline | dict(enumerate(history))).items()
        }

    return cross_fit(labels, HEAD_FOLD_COUNT, score_fold, is_whole_loop=True)


def write_crossfit(path: Path, space: LabelSpace, sample_ids: pa.Array, result: CrossFit) -> None:
    """Write a row group for each generation."""

    def iter_tables() -> Iterator[pa.Table]:
        for generation, scores in result.scores.items():
            generations = np.full(len(sample_ids), generation)
            columns = {"sample_id": sample_ids, "generation": generations, "fold": result.folds}
            yield pa.table(columns | build_class_columns(space, scores))

    write_predictions(path, iter_tables(), **space.metadata, whole_loop=result.is_whole_loop)


def _create_missing_scores(shape: tuple[int, ...]) -> Scores:
    return {kind: np.full(shape, np.nan, np.float32) for kind in MOMENTS}
