"""Mutual nearest neighbors and class prototypes in a model's embedding space."""

from typing import TYPE_CHECKING

import numpy as np

from ups.artifacts.samples import Samples
from ups.heads.nearest import find_nearest, normalize_rows

if TYPE_CHECKING:
    from ups.models.device import ComputeContext

GPU_QUERY_COUNT = 4096


def find_mutual_neighbors(
    embeddings: np.ndarray,
    candidate_mask: np.ndarray,
    query_mask: np.ndarray,
    k: int,
    compute: "ComputeContext | None" = None,
) -> np.ndarray:
    """Return (sample_count, k) indices of the nearest other candidates, by centred cosine.

    A sample's own index replaces a neighbor that is missing or not mutual, and all neighbors of a
    sample outside `query_mask`. The search runs in torch if `compute` is an accelerator.
    """
    own_indices = np.arange(len(embeddings), dtype=np.int32)[:, None]
    neighbors = own_indices.repeat(k, 1)
    candidate_indices = np.flatnonzero(candidate_mask)
    neighbor_count = min(k, len(candidate_indices) - 1)
    if neighbor_count < 1:
        return neighbors
    points = normalize_rows(embeddings - embeddings[candidate_indices].mean(0, dtype=np.float32))
    arguments = points[query_mask], points[candidate_indices], neighbor_count + 1
    if compute is None or compute.device.type == "cpu":
        similarities, indices = find_nearest(*arguments)
    else:
        similarities, indices = _find_nearest_on_device(*arguments, compute)
    indices = candidate_indices[indices]
    is_self = indices == own_indices[query_mask]
    other_columns = np.argsort(is_self, axis=1, kind="stable")[:, :neighbor_count]
    indices = np.take_along_axis(indices, other_columns, 1)
    similarities = np.take_along_axis(similarities, other_columns, 1)
    min_similarities = np.zeros(len(embeddings), np.float32)
    min_similarities[query_mask] = similarities[:, -1]
    # Without mutuality, an outlier or a small class takes the labels of the nearest cluster.
    is_mutual = similarities >= min_similarities[indices]
    neighbors[query_mask, :neighbor_count] = np.where(is_mutual, indices, own_indices[query_mask])
    return neighbors


def _find_nearest_on_device(
    queries: np.ndarray, keys: np.ndarray, k: int, compute: "ComputeContext"
) -> tuple[np.ndarray, np.ndarray]:
    import torch

    key_tensor = torch.from_numpy(keys).to(compute.device, compute.dtype)
    query_tensor = torch.from_numpy(queries).to(key_tensor)
    results = [(batch @ key_tensor.T).topk(k) for batch in query_tensor.split(GPU_QUERY_COUNT)]
    similarities, indices = (torch.cat(parts).cpu() for parts in zip(*results, strict=True))
    return similarities.float().numpy(), indices.numpy()


class Prototypes:
    """The sum of each class's normalized labelled embeddings."""

    def __init__(self, embeddings: np.ndarray, labels: np.ndarray, class_count: int) -> None:
        self._points = normalize_rows(embeddings)
        self._labels = labels
        self.sums = np.zeros((class_count, embeddings.shape[1]), np.float32)
        np.add.at(self.sums, labels, self._points)

    def compute_held_out_similarity(self, groups: np.ndarray) -> np.ndarray:
        """Return each labelled sample's familiarity, with its group removed from its class."""
        pairs = np.stack([groups, self._labels])
        pair_indices = np.unique(pairs, axis=1, return_inverse=True)[1].ravel()
        pair_sums = np.zeros_like(self._points)
        np.add.at(pair_sums, pair_indices, self._points)
        held_out_prototypes = normalize_rows(self.sums[self._labels] - pair_sums[pair_indices])
        cosines = self._points @ normalize_rows(self.sums).T
        cosines[np.arange(len(cosines)), self._labels] = np.vecdot(
            self._points, held_out_prototypes
        )
        return cosines.max(1)


def compute_prototypes(samples: Samples, embeddings: np.ndarray) -> Prototypes:
    """Return the prototypes of the labelled split. `embeddings` has a row for each sample."""
    indices = np.flatnonzero(samples.get_split_mask("labelled"))
    targets = samples.get_targets(indices)
    return Prototypes(embeddings[indices], targets.argmax(1), targets.shape[1])


def compute_prototype_similarity(embeddings: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """Return each embedding's largest cosine with a prototype, the `familiarity` column."""
    return (normalize_rows(embeddings) @ normalize_rows(prototypes).T).max(1)


def compute_familiarity(
    samples: Samples, embeddings: np.ndarray, batch_size: int = 8192
) -> np.ndarray:
    """Return the out-of-sample familiarity of every sample, including the labelled ones."""
    prototypes = compute_prototypes(samples, embeddings)
    batches = np.split(embeddings, range(batch_size, len(embeddings), batch_size))
    familiarity = np.concatenate(
        [compute_prototype_similarity(batch, prototypes.sums) for batch in batches]
    )
    labeled_mask = samples.get_split_mask("labelled")
    groups = samples.table["group"].to_numpy()[labeled_mask]
    familiarity[labeled_mask] = prototypes.compute_held_out_similarity(groups)
    return familiarity
