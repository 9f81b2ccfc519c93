import numpy as np
import pytest

from ups.delivery import active_learning
from ups.delivery.active_learning import select_samples_to_label

CLUSTERS = np.repeat(np.arange(5), [60, 10, 10, 10, 10])
POINTS = np.eye(5)[CLUSTERS] + 0.01 * np.random.default_rng(0).standard_normal((100, 5))


def test_cold_start_covers_every_cluster_largest_first():
    selected = select_samples_to_label(POINTS, np.arange(100), 5)
    assert CLUSTERS[selected[0]] == 0
    assert set(CLUSTERS[selected]) == {0, 1, 2, 3, 4}


def test_clusters_with_labels_are_skipped():
    labeled_indices = np.array([0, 60, 70])
    candidate_indices = np.setdiff1d(np.arange(100), labeled_indices)
    selected = select_samples_to_label(
        POINTS, candidate_indices, 2, labeled_indices=labeled_indices
    )
    assert set(CLUSTERS[selected]) == {3, 4}


def test_uncertain_cluster_is_selected_first():
    uncertainty = np.where(CLUSTERS == 3, 0.5, 0.01)
    selected = select_samples_to_label(POINTS, np.arange(100), 1, uncertainty=uncertainty)
    assert CLUSTERS[selected].tolist() == [3]


@pytest.mark.parametrize("candidate_count", [0, 1, 2, 7])
def test_identical_candidates_are_each_selected_once(candidate_count):
    candidate_indices = np.arange(candidate_count) + 3
    selected = select_samples_to_label(np.ones((10, 4), np.float16), candidate_indices, 100)
    assert sorted(selected) == candidate_indices.tolist()


def test_incremental_gains_match_recomputed_greedy_selection():
    rng = np.random.default_rng(0)
    positions = rng.standard_normal(80)
    kernel = np.exp(-np.square(positions[:, None] - positions) / 0.1).astype(np.float32)
    weights = rng.random(80)
    coverage = kernel[0].copy()
    expected = []
    for _ in range(10):
        expected.append((weights @ np.maximum(kernel - coverage[:, None], 0)).argmax())
        coverage = np.maximum(coverage, kernel[expected[-1]])
    actual = active_learning._maximize_coverage(kernel, kernel[0].copy(), weights, 10)
    assert actual.tolist() == expected


def test_subsample_of_large_pool_keeps_rare_uncertain_cluster(monkeypatch):
    monkeypatch.setattr(active_learning, "MAX_CANDIDATE_COUNT", 200)
    clusters = np.repeat([0, 1, 2], [50_000, 49_960, 40])
    uncertainty = np.where(clusters == 2, 0.9, 0.0)
    selected = select_samples_to_label(
        np.eye(3)[clusters], np.arange(100_000), 3, uncertainty=uncertainty
    )
    assert set(clusters[selected]) == {0, 1, 2}
