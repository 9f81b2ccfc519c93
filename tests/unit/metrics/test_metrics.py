from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as reference

from ups.artifacts.labels import LabelSpace
from ups.metrics.calibration import compute_ece
from ups.metrics.classes import compute_class_metrics, compute_confusion_matrix
from ups.metrics.ranking import (
    compute_11_point_average_precision,
    compute_average_precision,
    compute_leave_one_out_average_precision,
    count_errors_in_top_half,
)
from ups.metrics.splits import MultiLabelPredictions

TIED_SCORES = st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.floats(0, 1, width=32)
TARGETS = st.integers(-1, 1)


def generate_columns(*strategies):
    rows = st.lists(st.tuples(*strategies), min_size=1, max_size=30)
    return rows.map(lambda rows: [np.array(column) for column in zip(*rows, strict=True)])


def test_ece_matches_worked_example():
    # Bin (0.8, 1]: confidence 0.95, accuracy 0.5. Bin (0.4, 0.6]: confidence 0.5, accuracy 1.
    actual = compute_ece(np.array([0.9, 1.0, 0.5]), np.array([True, False, True]), bin_count=5)
    assert actual == pytest.approx(2 / 3 * 0.45 + 1 / 3 * 0.5)


@given(generate_columns(TIED_SCORES, st.booleans()))
def test_ece_matches_loop_over_bins(columns):
    confidence, correct = columns
    expected = 0
    for index in range(15):
        mask = ((confidence > index / 15) | (index == 0)) & (confidence <= (index + 1) / 15)
        if mask.any():
            expected += mask.mean() * abs(correct[mask].mean() - confidence[mask].mean())
    assert compute_ece(confidence, correct) == pytest.approx(expected)


@given(generate_columns(st.integers(0, 3), st.integers(0, 3)))
def test_class_metrics_match_scikit_learn(columns):
    expected = reference.precision_recall_fscore_support(
        *columns, labels=range(5), average=None, zero_division=np.nan
    )
    actual = compute_class_metrics(*columns, 5)
    np.testing.assert_allclose(
        [actual[name] for name in ("precision", "recall", "f1", "examples")], expected
    )


@given(generate_columns(st.integers(0, 3), st.integers(0, 3)))
def test_confusion_matrix_matches_scikit_learn(columns):
    matrix = reference.confusion_matrix(*columns, labels=range(5))
    entries = [[*cell, count] for cell, count in np.ndenumerate(matrix) if count]
    expected = sorted(entries, key=lambda entry: -entry[2])
    assert compute_confusion_matrix(*columns, 5).tolist() == expected


@given(generate_columns(TIED_SCORES, TARGETS))
def test_average_precision_matches_scikit_learn_on_known_entries(columns):
    scores, targets = columns
    assume((targets > 0).any())
    expected = reference.average_precision_score(targets[targets != 0] > 0, scores[targets != 0])
    assert compute_average_precision(scores, targets) == pytest.approx(expected)


def test_11_point_average_precision_matches_worked_example():
    # The best precision is 1 at the 4 levels up to 0.3, and 3 / 4 at the other 7.
    scores = np.array([0.9, 0.8, 0.7, 0.6])
    targets = np.array([1, -1, 1, 1])
    actual = compute_11_point_average_precision(scores, targets)
    assert actual == pytest.approx((4 + 7 * 3 / 4) / 11)


@given(generate_columns(TIED_SCORES, TARGETS))
def test_11_point_average_precision_matches_interpolated_curve(columns):
    scores, targets = columns
    assume((targets > 0).any())
    precision, recall, _ = reference.precision_recall_curve(
        targets[targets != 0] > 0, scores[targets != 0]
    )
    levels = [float(Fraction(step, 10)) for step in range(11)]
    # The last point of the curve, at recall 0 and precision 1, belongs to no threshold.
    expected = np.mean([precision[:-1][recall[:-1] >= level].max() for level in levels])
    assert compute_11_point_average_precision(scores, targets) == pytest.approx(expected)


@given(generate_columns(TIED_SCORES, TARGETS))
def test_leave_one_out_average_precision_matches_deleting_each_sample(columns):
    expected = [
        compute_average_precision(*(np.delete(column, index) for column in columns))
        for index in range(len(columns[0]))
    ]
    np.testing.assert_allclose(compute_leave_one_out_average_precision(*columns), expected)


def test_map_excludes_and_names_classes_without_positives():
    targets = np.array([[1, -1, 0], [-1, -1, 0], [1, 0, 0]])
    means = np.array([[0.9, 0.1, 0.5], [0.8, 0.2, 0.5], [0.7, 0.3, 0.5]])
    space = LabelSpace("multi", ["a", "b", "c"])
    overall, _ = MultiLabelPredictions(space, targets, means, np.arange(3)).compute_metrics()
    assert overall["map"] == pytest.approx((1 + 2 / 3) / 2)
    assert overall["map_11_point"] == pytest.approx((6 + 5 * 2 / 3) / 11)
    assert overall["left_out"] == ["b", "c"]


@given(generate_columns(TIED_SCORES | st.just(-np.inf), st.booleans()))
def test_top_half_error_count_matches_stable_sort(columns):
    scores, error_mask = columns
    top_indices = np.argsort(-scores, kind="stable")[: len(scores) // 2]
    assert count_errors_in_top_half(scores, error_mask) == error_mask[top_indices].sum()
