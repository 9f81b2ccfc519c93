"""The public selection function."""

import numpy as np
import pytest

from ups.errors import DataError, UpsError
from ups.selection.arrays import select_pseudo_labels

MEAN = [[0.7, 0.29, 0.01], [0.9, 0.08, 0.02], [0.5, 0.49, 0.01], [0.01, 0.02, 0.97]]
VARIANCE = np.square([[0.04, 0.04, 0], [0.06, 0.06, 0.006], [0, 0, 0.004], [0, 0, 0.01]])


def test_single_label_selection_follows_paper():
    selection = select_pseudo_labels(MEAN, VARIANCE, tau_p=0.7, kappa_p=0.05)
    assert selection.indices.tolist() == [0, 3]
    assert selection.labels.tolist() == [0, 2]
    assert np.argwhere(selection.negative).tolist() == [[2, 2]]


def test_multi_label_selection_treats_each_class_independently():
    positive, negative = select_pseudo_labels(MEAN, VARIANCE, tau_p=0.45, multi_label=True)
    assert np.argwhere(positive).tolist() == [[0, 0], [2, 0], [2, 1], [3, 2]]
    assert np.argwhere(negative).tolist() == [[0, 2], [2, 2], [3, 0], [3, 1]]


def test_inputs_are_not_modified():
    mean = np.array(MEAN)
    variance = VARIANCE.copy()
    select_pseudo_labels(mean, variance)
    assert mean.tolist() == MEAN
    assert (variance == VARIANCE).all()


def test_empty_input_gives_empty_masks():
    assert select_pseudo_labels(np.empty((0, 3)), np.empty((0, 3))).positive.shape == (0, 3)


@pytest.mark.parametrize(
    ("mean", "variance", "message"),
    [
        (MEAN, VARIANCE[:2], r"shapes \(4, 3\) and \(2, 3\)"),
        (np.log(MEAN), VARIANCE, "Apply softmax"),
        (MEAN, VARIANCE * np.nan, "at least two passes"),
    ],
)
def test_invalid_moments_are_rejected(mean, variance, message):
    with pytest.raises(DataError, match=message):
        select_pseudo_labels(mean, variance)


def test_threshold_above_one_is_rejected():
    with pytest.raises(UpsError, match="tau_p"):
        select_pseudo_labels(MEAN, VARIANCE, tau_p=70)
