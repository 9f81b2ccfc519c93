"""The unsupervised part of a head: each block's principal components, and a neighbor graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ups.artifacts.backbone import FeatureBlock
from ups.artifacts.class_embeddings import ClassEmbeddings
from ups.artifacts.labels import LabelSpace
from ups.heads.backend import NUMPY_BACKEND, Array, Backend, scale_to_unit_norm

MAX_ANCHOR_COUNT = 4096
NEIGHBOR_COUNT = 9  # an anchor is one of its own neighbors
EMBEDDING_WIDTH = 128
# Few components keep a head from memorizing its pseudo-labels. More classes or labels need more.
MIN_COMPONENT_COUNT = 64
MAX_COMPONENT_COUNT = 512
COMPONENTS_PER_CLASS = 2
LABELS_PER_COMPONENT = 8
POOLED_VIEW_PRIOR = 2  # of a backbone's pooled output, against 1 for any other view
OVERSAMPLING = 8
POWER_ITERATION_COUNT = 2


class Encoding(NamedTuple):
    """Samples as the classifiers of a head read them."""

    components: Array  # (sample_count, width): the concatenated views
    embedding: Array  # (sample_count, embedding_width), with unit norm
    anchor_indices: Array  # (sample_count, k): the nearest anchors


@dataclass(frozen=True)
class FeatureMap:
    """Projects features onto views. A view is a set of principal components of one block.

    If `name_weights` is not empty, a last view holds the similarities to the class names instead.
    The anchors are the samples on which the map was fitted.
    """

    center: np.ndarray  # (feature_width,)
    projections: list[np.ndarray]  # for each view, (block width, component count)
    block_starts: np.ndarray  # (view_count,): the first feature that each view reads
    view_priors: np.ndarray  # (view_count,): relative weights before any label is seen
    embedding_projection: np.ndarray  # (width, embedding_width)
    anchor_embeddings: np.ndarray  # (anchor_count, embedding_width)
    name_weights: np.ndarray  # (class_count, class_count): maps the last view to the similarities

    @property
    def view_widths(self) -> np.ndarray:
        return np.array([projection.shape[1] for projection in self.projections])

    def encode(self, features: Array, backend: Backend = NUMPY_BACKEND) -> Encoding:
        """Encode (sample_count, feature_width) float32 features, each row independently."""
        xp = backend.xp
        views: list[Array] = []
        for start, projection in zip(self.block_starts.tolist(), self.projections, strict=True):
            columns = slice(start, start + len(projection))
            view = (features[:, columns] - xp.asarray(self.center[columns])) @ xp.asarray(
                projection
            )
            is_name_view = self.name_weights.size and len(views) == len(self.projections) - 1
            views.append(view if is_name_view else scale_to_unit_norm(view))
        components = xp.concat(views, axis=1)
        embedding = scale_to_unit_norm(components @ xp.asarray(self.embedding_projection))
        k = min(NEIGHBOR_COUNT, len(self.anchor_embeddings))
        _, indices = backend.find_nearest(embedding, xp.asarray(self.anchor_embeddings), k)
        return Encoding(components, embedding, indices)


def fit_feature_map(
    anchor_features: np.ndarray,
    blocks: Sequence[FeatureBlock],
    space: LabelSpace,
    label_count: int,
    class_embeddings: ClassEmbeddings | None = None,
) -> FeatureMap:
    """Fit a feature map to at most MAX_ANCHOR_COUNT randomly drawn rows of features."""
    class_count = len(space.classes)
    component_count = max(COMPONENTS_PER_CLASS * class_count, label_count // LABELS_PER_COMPONENT)
    component_count = int(np.clip(component_count, MIN_COMPONENT_COUNT, MAX_COMPONENT_COUNT))
    # A single block gets a second, wider view, in case the classes differ in minor components.
    view_widths = [component_count] if len(blocks) > 1 else [component_count, MAX_COMPONENT_COUNT]
    centers = []
    projections = []
    block_starts = []
    view_priors = []
    views = []
    start = 0
    for block in blocks:
        points = anchor_features[:, start : start + block.width].astype(np.float32)
        centers.append(points.mean(0))
        points -= centers[-1]
        std = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
        varying_mask = std > 1e-5 * np.abs(centers[-1])
        # The floor keeps a feature that is rarely active from dominating the samples that have it.
        scale = varying_mask / np.maximum(std, max(np.median(std), 1e-20))
        points *= scale
        axes = compute_principal_axes(points, max(view_widths))
        for index, width in enumerate(view_widths):
            # Dropout would remove a whole principal component. In a random basis it does not.
            basis = axes[:, :width] @ _get_random_rotation(min(width, axes.shape[1]))
            projections.append(scale[:, None] * basis)
            views.append(scale_to_unit_norm(points @ basis))
            block_starts.append(start)
            view_priors.append(1 if index or "/layer" in block.name else POOLED_VIEW_PRIOR)
        start += block.width

    name_weights = np.empty((0, class_count), np.float32)
    if class_embeddings:
        block_index = [block.name for block in blocks].index(class_embeddings.block_name)
        rotation = _get_random_rotation(class_count)
        name_weights = rotation.T
        vectors = class_embeddings.vectors
        if space.is_single_label:  # what all names share cancels in a softmax, unless dropped out
            vectors = vectors - vectors.mean(0, dtype=np.float64).astype(np.float32)
        projections.append(vectors.T @ rotation)
        views.append(np.zeros((len(anchor_features), class_count), np.float32))
        block_starts.append(sum(block.width for block in blocks[:block_index]))
        view_priors.append(0)  # keeps it out of the embedding

    components = np.hstack(views)
    scale = np.sqrt(np.repeat(view_priors, [view.shape[1] for view in views]), dtype=np.float32)
    embedding_width = max(EMBEDDING_WIDTH, min(component_count, 2 * EMBEDDING_WIDTH))
    projection = scale[:, None] * compute_principal_axes(components * scale, embedding_width)
    return FeatureMap(
        np.concatenate(centers),
        projections,
        np.array(block_starts),
        np.array(view_priors, np.float32),
        projection,
        scale_to_unit_norm(components @ projection),
        name_weights,
    )


def compute_principal_axes(points: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` leading principal axes of centered `points`, as orthonormal columns.

    This is randomized subspace iteration (Halko et al., 2011). scikit-learn has it too, but
    importing that takes longer than a whole stage.
    """
    width = points.shape[1]
    count = min(count, width, len(points))
    if 3 * count >= width:
        return np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :count].copy()
    basis = np.random.default_rng(0).standard_normal((width, count + OVERSAMPLING), np.float32)
    for _ in range(POWER_ITERATION_COUNT):
        basis = np.linalg.qr(points.T @ (points @ basis))[0]
    projected = points @ basis
    return basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count]


@cache
def _get_random_rotation(size: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(0).standard_normal((size, size), np.float32))[0]
