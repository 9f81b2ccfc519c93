"""Folds, and which labels each fold may train on."""

import numpy as np

from ups.artifacts.labels import LabelSpace
from ups.inference.crossfit import KnownLabels, assign_folds, cross_fit


def test_folds_keep_groups_together_and_spread_each_class():
    groups = np.arange(60) // 2
    labels = groups % 3
    folds = assign_folds(groups, np.eye(3)[labels], 5)
    assert (folds[::2] == folds[1::2]).all()
    assert (np.bincount(5 * labels + folds) == 4).all()


def test_fold_excludes_holdout_and_untrainable_labels_and_skips_unseen_classes():
    labels = np.array([0, 0, 0, 1, 1, 1, 2, 0])
    trainable_mask = np.arange(8) < 7
    space = LabelSpace("single", list("abc"))
    known_labels = KnownLabels(
        space, np.eye(3, dtype=np.int8)[labels], np.arange(8), trainable_mask
    )

    def score_fold(fold, training_mask, holdout_mask):
        assert (training_mask == trainable_mask & ~holdout_mask).all()
        return {0: {"mean": np.full((holdout_mask.sum(), 3), fold), "var": 0}}

    result = cross_fit(known_labels, 3, score_fold, is_whole_loop=False)

    expected = np.where(labels == 2, np.nan, result.folds)
    np.testing.assert_array_equal(result.scores[0]["mean"][:, 0], expected)
