"""Reads and writes a head's model.safetensors."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ups.artifacts.tables import encode_metadata, translate_read_errors
from ups.heads.ensemble import Classifier, Ensemble, Head
from ups.heads.feature_map import FeatureMap
from ups.models.spec import ModelSpec, read_model_spec

PREFIX = "ups_head."  # distinguishes the file from a network's state dict
FEATURE_MAP_ARRAYS = (
    "center",
    "block_starts",
    "view_priors",
    "embedding_projection",
    "anchor_embeddings",
    "name_weights",
)
ENSEMBLE_ARRAYS = ("view_weights", "plain_weights", "plain_bias")
CLASSIFIERS = ("supervised", "self_trained")


def is_head_file(path: Path) -> bool:
    """Return whether `path` holds a head. Release 0.1.0 stored its heads as networks."""
    with translate_read_errors(path, SafetensorError), safe_open(path, "np") as file:
        return f"{PREFIX}center" in set(file.keys())


def save_head(path: Path, head: Head, spec: ModelSpec) -> None:
    """Write the arrays of `head`, with `spec` as the file's metadata."""
    arrays = {name: getattr(head.feature_map, name) for name in FEATURE_MAP_ARRAYS}
    arrays |= {name: getattr(head.ensemble, name) for name in ENSEMBLE_ARRAYS}
    for name in CLASSIFIERS:
        fields = getattr(head.ensemble, name)._asdict()
        arrays |= {f"{name}.{field}": array for field, array in fields.items()}
    for index, projection in enumerate(head.feature_map.projections):
        arrays[f"projections.{index}"] = projection
    tensors = {PREFIX + name: np.ascontiguousarray(array) for name, array in arrays.items()}
    path.write_bytes(save(tensors, encode_metadata(spec.to_metadata())))


def load_head(path: Path) -> Head:
    """Read a file that `save_head` wrote."""
    spec = read_model_spec(path)
    with translate_read_errors(path, SafetensorError, KeyError), safe_open(path, "np") as file:
        arrays = {key.removeprefix(PREFIX): value for key, value in file.get_tensors().items()}
        view_count = sum(name.startswith("projections.") for name in arrays)
        feature_map = FeatureMap(
            projections=[arrays[f"projections.{index}"] for index in range(view_count)],
            **{name: arrays[name] for name in FEATURE_MAP_ARRAYS},
        )
        supervised, self_trained = (
            Classifier(*(arrays[f"{name}.{field}"] for field in Classifier._fields))
            for name in CLASSIFIERS
        )
        ensemble = Ensemble(
            supervised,
            self_trained,
            is_single_label=spec.space.is_single_label,
            dropout_rate=spec.model.dropout,
            view_widths=feature_map.view_widths,
            seed=(spec.seed, spec.generation),
            **{name: arrays[name] for name in ENSEMBLE_ARRAYS},
        )
    return Head(feature_map, ensemble)
