"""The rows of a project that a head is fitted on."""

import json

import numpy as np
import pyarrow as pa

from ups.artifacts.backbone import list_feature_blocks
from ups.artifacts.class_embeddings import ClassEmbeddings
from ups.artifacts.samples import Samples
from ups.heads.ensemble import Head
from ups.heads.feature_map import MAX_ANCHOR_COUNT, Encoding, fit_feature_map
from ups.heads.fitting import HeadConfig, fit_ensemble
from ups.heads.supervised import EncodedSamples, SupervisedFit
from ups.models.spec import ModelSpec

# The larger of these limits the pool samples that a head is fitted on, and so its time and memory.
MIN_POOL_LIMIT = 8192
POOL_LIMIT_PER_CLASS = 200
BATCH_SIZE = 2048


def is_head(spec: ModelSpec) -> bool:
    """Return whether a new model of `spec` is a head. A user's module is always a network."""
    return spec.reads_features and spec.backbone["kind"] != "user"


def encode_samples(
    spec: ModelSpec,
    samples: Samples,
    input_rows: np.ndarray,
    class_embeddings: ClassEmbeddings | None,
    sample_mask: np.ndarray,
    pool_limit: int,
) -> tuple[np.ndarray, EncodedSamples]:
    """Encode `sample_mask`, the anchors and the first `pool_limit` pool samples.

    Returns their sample indices, ascending, and their encoding.
    """
    anchor_indices = np.flatnonzero(samples.get_split_mask("labelled", "pool"))[:MAX_ANCHOR_COUNT]
    feature_map = fit_feature_map(
        input_rows[samples.rows[anchor_indices]],
        list_feature_blocks(spec.backbone, spec.stored_shape),
        spec.space,
        int(samples.get_split_mask("labelled").sum()),
        class_embeddings,
    )
    pool_indices = np.flatnonzero(samples.get_split_mask("pool"))[:pool_limit]
    indices = np.unique(np.concatenate([np.flatnonzero(sample_mask), anchor_indices, pool_indices]))
    batches = [
        feature_map.encode(input_rows[rows].astype(np.float32))
        for rows in np.split(samples.rows[indices], range(BATCH_SIZE, len(indices), BATCH_SIZE))
    ]
    return indices, EncodedSamples(
        feature_map,
        Encoding(*map(np.concatenate, zip(*batches, strict=True))),
        np.searchsorted(indices, anchor_indices),
        samples.random_draw_mask[indices],
        spec.space.is_single_label,
    )


def fit_head(
    spec: ModelSpec,
    samples: Samples,
    manifest: pa.Table,
    input_rows: np.ndarray,
    class_embeddings: ClassEmbeddings | None,
) -> Head:
    """Fit a head on the labels and pseudo-labels in `manifest`."""
    manifest_indices = samples.find_indices(manifest)
    labeled_mask = np.zeros(len(samples), bool)
    labeled_mask[manifest_indices] = manifest["source"].to_numpy() == "labelled"
    pool_limit = max(MIN_POOL_LIMIT, POOL_LIMIT_PER_CLASS * len(spec.space.classes))
    indices, encoded = encode_samples(
        spec, samples, input_rows, class_embeddings, labeled_mask, pool_limit
    )
    manifest_mask = np.isin(manifest_indices, indices)
    rows = np.searchsorted(indices, manifest_indices[manifest_mask])
    targets = np.zeros((len(indices), len(spec.space.classes)), np.int8)
    targets[rows] = spec.space.encode_targets(manifest.filter(manifest_mask))
    known_targets = targets * labeled_mask[indices, None]
    metadata = json.loads((manifest.schema.metadata or {}).get(b"ups", "{}"))
    ensemble = fit_ensemble(
        SupervisedFit(encoded, known_targets),
        targets - known_targets,
        HeadConfig(spec.train, spec.model.dropout, spec.seed, spec.generation),
        np.array(metadata["class_priors"]) if "class_priors" in metadata else None,
    )
    return Head(encoded.feature_map, ensemble)
