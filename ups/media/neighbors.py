"""Search for pairs of points that are much closer to each other than to their other neighbors.

A forest of random projection trees partitions the points into leaves of bounded size, and only
points in one leaf are compared. Time is O(n log n), and memory is O(n).
"""

from collections.abc import Iterator

import numpy as np

TREE_COUNT = 4
MAX_LEAF_SIZE = 256


def find_isolated_pairs(points: np.ndarray, neighbor_rank: int, max_ratio: float) -> np.ndarray:
    """Return the (pair_count, 2) indices of the pairs whose distance is relatively small.

    Args:
        points: float32 (point_count, dimension_count).
        neighbor_rank: A point's scale is its distance to the neighbor of this rank.
        max_ratio: Largest ratio of a pair's distance to the smaller scale of its two points.
    """
    rng = np.random.default_rng(0)
    squared_scales = np.full(len(points), np.inf, np.float32)
    pair_chunks = [np.empty((0, 2), np.int64)]
    for _ in range(TREE_COUNT if len(points) > MAX_LEAF_SIZE else 1):
        for leaf in _iter_leaves(points, rng):
            if len(leaf) < 2:
                continue
            squared_distances = _compute_squared_distances(points[leaf])
            rank = min(neighbor_rank, len(leaf) - 1)  # rank 0 is the point itself
            leaf_scales = np.partition(squared_distances, rank, axis=1)[:, rank]
            squared_scales[leaf] = np.minimum(squared_scales[leaf], leaf_scales)
            is_close = squared_distances < max_ratio**2 * squared_scales[leaf]
            pair_chunks.append(leaf[np.argwhere(np.triu(is_close & is_close.T, 1))])
    pairs = np.unique(np.sort(np.concatenate(pair_chunks), axis=1), axis=0)
    pair_distances = np.square(points[pairs[:, 0]] - points[pairs[:, 1]]).sum(axis=1)
    return pairs[pair_distances < max_ratio**2 * squared_scales[pairs].min(axis=1)]


def _iter_leaves(points: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the indices in each leaf of one tree, which splits at the median of a projection."""
    nodes = [np.arange(len(points))]
    while nodes:
        indices = nodes.pop()
        if len(indices) <= MAX_LEAF_SIZE:
            yield indices
            continue
        first, second = points[rng.choice(indices, 2, replace=False)]
        middle = len(indices) // 2
        order = np.argpartition(points[indices] @ (first - second), middle)
        nodes += [indices[order[:middle]], indices[order[middle:]]]


def _compute_squared_distances(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(axis=0)  # limits cancellation among nearly equal points
    products = points @ points.T
    squared_norms = products.diagonal()
    return np.maximum(squared_norms[:, None] + squared_norms - 2 * products, 0)
