"""samples.parquet, and the manifests that refer to its rows by `sample_id`."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import CLASS_LIST_TYPE, RANDOM_ORIGINS, LabelSpace
from ups.artifacts.tables import read_table, write_table_chunks

SCHEMA = pa.schema(
    {
        "sample_id": pa.string(),
        "path": pa.string(),  # relative to data.path
        "split": pa.string(),  # labelled, pool, val, test or withheld
        "positive": CLASS_LIST_TYPE,  # empty in the pool and test splits
        "negative": CLASS_LIST_TYPE,
        "held_out": pa.bool_(),  # a training label that was set aside for validation
        "origin": pa.string(),  # an Origin, or null if the label is not visible
        "group": pa.int64(),  # equal for samples that must share a split, otherwise unique
        "duplicate_group": pa.int64(),  # equal for identical or near-identical content
        "row": pa.int64(),  # index in pixels.npy and features.npy
    }
)


class Samples:
    """The samples of one seed.

    Rows are in hash order, so any contiguous range is a random draw. uncertainty.parquet and
    decisions.parquet have the same order.
    """

    def __init__(self, path: Path) -> None:
        self.table, self.metadata = read_table(path)
        self.space = LabelSpace.from_metadata(self.metadata)
        self.ids: pa.ChunkedArray = self.table["sample_id"]

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def rows(self) -> np.ndarray:
        """Each sample's index in pixels.npy and features.npy."""
        return self.table["row"].to_numpy()

    @cached_property
    def random_draw_mask(self) -> np.ndarray:
        """Which samples have a known label that was drawn at random."""
        known_mask = self.get_split_mask("labelled", "val")
        if "origin" not in self.table.column_names:  # release 0.1.0 did not record it
            return known_mask
        return known_mask & pc.is_in(self.table["origin"], pa.array(RANDOM_ORIGINS)).to_numpy()

    def get_split_mask(self, *splits: str) -> np.ndarray:
        """Return a boolean (sample_count,) mask of the samples in any of `splits`."""
        return pc.is_in(self.table["split"], pa.array(splits)).to_numpy()

    def get_targets(self, indices: np.ndarray) -> np.ndarray:
        """Return the known labels of the samples at `indices`."""
        return self.space.encode_targets(self.table.select(["positive", "negative"]).take(indices))

    def find_indices(self, table: pa.Table) -> np.ndarray:
        """Return the sample index of each row of `table`, matched by `sample_id`."""
        return pc.index_in(table["sample_id"], self.ids).to_numpy()


def build_manifest_rows(
    space: LabelSpace, ids: pa.Array | pa.ChunkedArray, source: str, targets: np.ndarray
) -> pa.Table:
    """Build manifest rows whose `source` is "labelled" or "pseudo"."""
    sources = pa.repeat(source, len(ids))
    return pa.table({"sample_id": ids, "source": sources} | space.decode_targets(targets))


def write_manifest(
    path: Path, space: LabelSpace, chunks: Iterable[pa.Table], **metadata: Any
) -> None:
    """Write a manifest. It has no threshold or timestamp, so equal selections give equal bytes."""
    contiguous_chunks = (chunk.combine_chunks() for chunk in chunks)
    write_table_chunks(path, contiguous_chunks, space.metadata | metadata, write_statistics=False)
