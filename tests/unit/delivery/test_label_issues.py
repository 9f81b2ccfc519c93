import numpy as np
import pyarrow as pa
import pytest

from tests.unit.delivery.test_estimates import MULTI, SINGLE, create_evidence, simulate_classes
from ups.delivery.label_issues import find_label_issues

SAMPLE_IDS = pa.chunked_array([np.arange(400)])


@pytest.mark.parametrize("scale", [1, 2, 5])
def test_model_errors_on_clean_labels_are_rarely_listed(scale):
    targets, means = simulate_classes(400, skill=2, scale=scale)
    assert np.count_nonzero(targets.argmax(1) != means.argmax(1)) > 50
    assert len(find_label_issues(create_evidence(SINGLE, targets, means), 0, SAMPLE_IDS)) <= 5


@pytest.mark.parametrize("flipped_count", [1, 40])
def test_flipped_labels_are_listed(flipped_count):
    targets, means = simulate_classes(400, skill=4)
    targets[:flipped_count] = np.roll(targets[:flipped_count], 1, axis=1)
    issues = find_label_issues(create_evidence(SINGLE, targets, means), 0, SAMPLE_IDS)
    flipped_mask = issues["sample_id"].to_numpy() < flipped_count
    assert flipped_mask.sum() >= 0.9 * flipped_count
    assert (~flipped_mask).sum() <= 5


def test_only_label_of_its_class_is_not_listed():
    targets = np.eye(4, dtype=np.int8)[np.arange(100) % 3]
    means = targets.astype(np.float32)
    targets[0] = [0, 0, 0, 1]
    assert len(find_label_issues(create_evidence(SINGLE, targets, means), 0, SAMPLE_IDS)) == 0


def test_wrong_and_missing_tags_are_named():
    targets = np.where(np.random.default_rng(0).random((100, 4)) < 0.3, 1, -1).astype(np.int8)
    means = np.where(targets > 0, 0.97, 0.03)
    targets[[5, 7, 9], [0, 2, 1]] = [1, -1, 0]
    means[[5, 7, 9], [0, 2, 1]] = [0.001, 0.99, 0.999]
    issues = find_label_issues(create_evidence(MULTI, targets, means), 0, SAMPLE_IDS)
    assert issues.drop_columns("score").to_pydict() == {
        "sample_id": [5, 7],
        "given": ["a", "not c"],
        "suggested": ["not a", "c"],
    }
