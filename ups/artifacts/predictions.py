"""uncertainty.parquet, written and read one row group at a time."""

import math
import threading
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ups.artifacts.labels import LabelSpace
from ups.artifacts.tables import open_table, translate_read_errors, write_table_chunks

MAX_GROUP_ROW_COUNT = 65_536
STATISTICS = ("mean", "var", "tempered_mean", "tempered_var")  # each has a column for each class


def partition_row_groups(row_count: int) -> list[slice]:
    """Split rows into groups of nearly equal size. Neighbour search stays within a group."""
    group_count = math.ceil(row_count / MAX_GROUP_ROW_COUNT)
    boundaries = np.linspace(0, row_count, group_count + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(boundaries)]


def build_summary_columns(space: LabelSpace, scores: dict[str, np.ndarray]) -> dict[str, Any]:
    """Build the single-label columns for the top class from (sample_count, class_count) arrays."""
    if not space.is_single_label:
        return {}
    row_indices = np.arange(len(scores["mean"]))
    top_classes = scores["mean"].argmax(1)
    return {
        "predicted": space.decode_classes(top_classes),
        "confidence": scores["mean"][row_indices, top_classes],
        "uncertainty": np.sqrt(scores["var"][row_indices, top_classes]),
        "plain_predicted": space.decode_classes(scores["plain"].argmax(1)),
        "plain_confidence": scores["plain"].max(1),
    }


def build_class_columns(space: LabelSpace, scores: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Build a `<statistic>_<class>` column for each of STATISTICS that `scores` has."""
    return {
        f"{statistic}_{name}": column
        for statistic in STATISTICS
        if statistic in scores
        for name, column in zip(
            space.classes, np.ascontiguousarray(scores[statistic].T), strict=True
        )
    }


def write_predictions(path: Path, row_groups: Iterable[pa.Table], **metadata: Any) -> None:
    # Probabilities hardly compress, and plain pages are several times faster to write and read.
    write_table_chunks(
        path, row_groups, metadata, compression="none", use_dictionary=False, write_statistics=False
    )


class PredictionReader:
    """Reads uncertainty.parquet, whose rows are those of samples.parquet in the same order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file, self.metadata = open_table(path)
        self.space = LabelSpace.from_metadata(self.metadata)
        self._lock = threading.Lock()
        sizes = [self.file.metadata.row_group(i).num_rows for i in range(self.file.num_row_groups)]
        self.row_groups = [slice(*pair) for pair in pairwise(np.cumsum([0, *sizes]).tolist())]

    def read_column(self, name: str) -> pa.ChunkedArray:
        with translate_read_errors(self.path):
            return self.file.read([name])[name]

    def read_row_group(self, statistic: str, group_index: int) -> np.ndarray:
        """Return one of STATISTICS as a column-major (row_count, class_count) array."""
        column_names = [f"{statistic}_{name}" for name in self.space.classes]
        with self._lock, translate_read_errors(self.path):
            table = self.file.read_row_group(group_index, column_names)
        return np.stack([column.to_numpy() for column in table.columns]).T

    def read_masked_rows(self, statistic: str, row_mask: np.ndarray) -> np.ndarray:
        """Return one of STATISTICS for the samples in the boolean (sample_count,) `row_mask`."""
        chunks = [np.empty((0, len(self.space.classes)), np.float32)]
        for group_index, rows in enumerate(self.row_groups):
            if row_mask[rows].any():
                chunks.append(self.read_row_group(statistic, group_index)[row_mask[rows]])
        return np.concatenate(chunks)
