"""Labels in their stored and in-memory representations.

In tables, `positive` and `negative` are lists of class names. In memory, labels are targets: an
int8 array (sample_count, class_count) of POSITIVE, NEGATIVE and UNKNOWN. A single-label positive
is one POSITIVE entry, which implies that the other classes are negative.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CLASS_LIST_TYPE = pa.list_(pa.string())
POSITIVE = 1
NEGATIVE = -1
UNKNOWN = 0


class Origin(StrEnum):
    """How a sample came to be labelled."""

    GIVEN = "given"  # supplied with the data, and assumed to be a random draw
    SPOT_CHECK = "spot_check"  # drawn at random from the pool
    REQUESTED = "requested"  # selected by active learning
    CORRECTION = "correction"  # a prediction that a person edited or confirmed


# The other origins are biased toward hard samples, so quality estimates exclude them.
RANDOM_ORIGINS = (Origin.GIVEN, Origin.SPOT_CHECK)


@dataclass(frozen=True)
class LabelSpace:
    """The task and its classes, stored in the metadata of every table that holds labels."""

    task: Literal["single", "multi"]
    classes: list[str]

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        return cls(metadata["task"], metadata["classes"])

    @property
    def metadata(self) -> dict[str, Any]:
        return {"task": self.task, "classes": self.classes}

    @property
    def is_single_label(self) -> bool:
        return self.task == "single"

    def encode_classes(self, names: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """Return the index of each class name, or -1 for an unknown name."""
        return pc.index_in(names, pa.array(self.classes, pa.string())).fill_null(-1).to_numpy()

    def decode_classes(self, indices: np.ndarray) -> pa.Array:
        return pa.array(self.classes, pa.string()).take(indices)

    def encode_targets(self, table: pa.Table) -> np.ndarray:
        """Convert a table's `positive` and `negative` columns to targets."""
        targets = np.full((len(table), len(self.classes)), UNKNOWN, np.int8)
        for column_name, value in (("positive", POSITIVE), ("negative", NEGATIVE)):
            class_lists = table[column_name]
            row_indices = pc.list_parent_indices(class_lists).to_numpy()
            targets[row_indices, self.encode_classes(pc.list_flatten(class_lists))] = value
        return targets

    def decode_mask(self, mask: np.ndarray) -> pa.Array:
        """Convert a boolean (sample_count, class_count) mask to lists of class names."""
        flat_indices = np.flatnonzero(mask)
        sample_count, class_count = mask.shape
        offsets = np.searchsorted(flat_indices, np.arange(sample_count + 1) * class_count)
        names = self.decode_classes(flat_indices % class_count)
        return pa.ListArray.from_arrays(offsets.astype(np.int32), names, CLASS_LIST_TYPE)

    def decode_targets(self, targets: np.ndarray) -> dict[str, pa.Array]:
        """Convert targets to the `positive` and `negative` columns."""
        return {
            "positive": self.decode_mask(targets == POSITIVE),
            "negative": self.decode_mask(targets == NEGATIVE),
        }
