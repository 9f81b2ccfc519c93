"""Access to the samples that files.parquet lists."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ups.media.archives import read_archive
from ups.media.array_split import ArraySplit
from ups.media.digests import UNREADABLE_DIGEST, hash_sample
from ups.media.listing import MediaKind
from ups.media.samples import ScannedFile, create_changed_error


class SampleSource:
    """Reads scanned samples, and rejects any that has changed since. It is not thread-safe."""

    def __init__(self, root: Path, files: pa.Table, metadata: dict[str, Any]) -> None:
        """Take data.path, and the table and metadata of files.parquet."""
        self.root = root
        self.kind: MediaKind = metadata["kind"]
        self.embedding_dim: int = metadata["dim"]
        self.archive_name: str | None = metadata["bundle"]
        self.files = files.combine_chunks()

    @property
    def may_exceed_8_bits(self) -> bool:
        """Whether any sample may need an intensity range. Encoded clips are decoded to 8 bits."""
        if self.kind != "embedding" and self._is_npz:
            return not all(split.is_uint8 for split in self._splits.values())
        return self.kind == "image"

    @property
    def _is_npz(self) -> bool:
        name = self.archive_name
        return name is not None and (self.root / name).suffix.lower() == ".npz"

    def get_entries(self, rows: np.ndarray | list[int]) -> list[dict[str, Any]]:
        return self.files.take(rows).to_pylist()

    def read_sample(self, entry: dict[str, Any]) -> ScannedFile | np.ndarray | bytes:
        if entry["digest"] == UNREADABLE_DIGEST:
            raise ValueError("cannot be opened")
        if self.archive_name is None:
            return ScannedFile(self.root / entry["path"], entry["digest"])
        split = self._splits.get(entry["path"])
        if split is None or entry["index"] >= split.sample_count:
            raise create_changed_error(self.root)
        sample = split.read_sample(entry["index"])
        if hash_sample(sample) != entry["digest"]:
            raise create_changed_error(self.root)
        return sample

    @cached_property
    def _splits(self) -> dict[str, ArraySplit]:
        splits, _ = read_archive(self.root / str(self.archive_name))
        return {split.name: split for split in splits}
