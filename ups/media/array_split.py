"""Samples that are stored in an archive, and not as one file each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ups.media.listing import MediaKind

SPLIT_ALIASES = {
    **dict.fromkeys(("train", "training", "labelled", "labeled"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("unlabelled", "unlabeled"), "unlabelled"),
}


@dataclass
class ArraySplit:
    """One sequence of samples in an archive, with their annotations."""

    name: str  # a key of SPLIT_ALIASES, or "" if the archive does not name the split
    sample_count: int
    # Returns the sample at an index, fastest in increasing order, and is not thread-safe. A sample
    # is the bytes of an encoded file, a ([frames,] height, width[, channels]) array, or a float32
    # (embedding_dim,) array.
    read_sample: Callable[[int], Any]
    labels: np.ndarray | None = None  # (sample_count,), or (sample_count, class_count) multi-hot
    classes: np.ndarray | None = None  # the names of the label indices or columns
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    splits: np.ndarray | None = None
    kind: MediaKind = "image"
    embedding_dim: int = 0
    is_uint8: bool = False  # whether every sample is known to be a uint8 array

    def get_sample_ids(self) -> list[str]:
        if self.ids is not None:
            return self.ids.astype(str).tolist()
        return [f"{self.name}/{index}".lstrip("/") for index in range(self.sample_count)]
