"""class_embeddings.parquet: the class names, as the text tower of a backbone embeds them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ups.artifacts.tables import read_table, write_table


class ClassEmbeddings(NamedTuple):
    block_name: str  # the block of features.npy that shares their space
    vectors: np.ndarray  # (class_count, block width), with unit norm


def write_class_embeddings(
    path: Path, classes: list[str], embeddings: ClassEmbeddings | None
) -> None:
    """Write a row for each class, or no rows if `embeddings` is None."""
    schema = pa.schema({"class": pa.string(), "embedding": pa.list_(pa.float32())})
    columns = [classes, list(embeddings.vectors)] if embeddings else [[], []]
    block_name = embeddings.block_name if embeddings else None
    write_table(path, pa.table(columns, schema=schema), block=block_name)


def read_class_embeddings(path: Path) -> ClassEmbeddings | None:
    """Return None if no backbone has a text tower."""
    table, metadata = read_table(path)
    if not len(table):
        return None
    return ClassEmbeddings(metadata["block"], np.stack(table["embedding"].to_numpy()))
