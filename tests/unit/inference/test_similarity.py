"""Mutual neighbors and prototypes, against brute-force versions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ups.heads.nearest import find_nearest, normalize_rows
from ups.inference import similarity
from ups.models.device import ComputeContext


@given(seed=st.integers(0, 999), sample_count=st.integers(2, 300), k=st.integers(1, 12))
def test_mutual_neighbors_equal_brute_force(seed, sample_count, k):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((sample_count, 5), np.float32)
    candidate_mask = rng.random(sample_count) < 0.7
    candidate_mask[:2] = True

    actual = similarity.find_mutual_neighbors(points, candidate_mask, np.ones(len(points), bool), k)

    points = normalize_rows(points - points[candidate_mask].mean(0))
    cosines = np.where(candidate_mask & ~np.eye(sample_count, dtype=bool), points @ points.T, -2)
    nearest = np.argsort(-cosines, 1)[:, : min(k, candidate_mask.sum() - 1)]
    for row, indices in enumerate(nearest):
        margins = cosines[row, indices] - cosines[indices, nearest[indices, -1]]
        assert set(indices[margins > 1e-5]) <= set(actual[row]) - {row}
        assert set(actual[row]) - {row} <= set(indices[margins > -1e-5])


def test_torch_search_equals_numpy_search():
    points = normalize_rows(np.random.default_rng(0).standard_normal((200, 8)))
    compute = ComputeContext(torch.device("cpu"), torch.float32)
    expected_similarities, expected_indices = find_nearest(points[:50], points, 7)

    similarities, indices = similarity._find_nearest_on_device(points[:50], points, 7, compute)

    assert similarities == pytest.approx(expected_similarities, abs=1e-5)
    assert (indices == expected_indices).all()


def test_held_out_similarity_excludes_own_group():
    embeddings = np.array([[1, 0], [1, 0], [3, 4], [-1, 0], [-1, 0]])
    prototypes = similarity.Prototypes(embeddings, np.array([0, 0, 0, 1, 1]), 2)
    actual = prototypes.compute_held_out_similarity(np.array([0, 0, 1, 2, 3]))
    assert actual == pytest.approx([0.6, 0.6, 0.6, 1, 1])
