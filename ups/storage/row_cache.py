"""A content-addressed cache of array rows, so that only new rows are computed.

The cache directory holds segments. A segment is an array of rows and an index of their keys and
checksums. Each computed block is a segment, so an interrupted job resumes. `RowCache.write`
replaces all segments with one, which is a hard link to the stage's output.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ups.progress import track_batches
from ups.storage import files

INDEX_DTYPE = np.dtype([("key", "S32"), ("crc", "u4")])
# Maps indices into `keys` to their rows, and a mask of the rows that are valid.
RowFunction = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def write_rows(path: Path, row_count: int, blocks: Iterable[np.ndarray]) -> None:
    """Stream `blocks` to a .npy file. Unlike a memory map, this raises ENOSPC on a full disk."""
    with path.open("wb") as file:
        for rows in map(np.ascontiguousarray, blocks):
            if not file.tell():
                header = np.lib.format.header_data_from_array_1_0(rows)
                shape = (row_count, *rows.shape[1:])
                np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
            file.write(rows.data)


class RowCache:
    """The cached rows for `keys`, which are strings of at most 32 ASCII characters."""

    def __init__(self, directory: Path, keys: np.ndarray, block_size: int) -> None:
        self.directory = directory
        self.keys = keys.astype("S32")
        self.blocks = np.split(np.arange(len(keys)), range(block_size, len(keys), block_size))
        self._segment_paths: list[Path] = []
        self._locations = np.full((len(keys), 2), -1)  # segment index, row index; -1 if missing
        self._key_order = np.argsort(self.keys)
        self._sorted_keys = self.keys[self._key_order]
        for index_path in sorted(directory.glob("*.index.npy")):
            self._load_segment(index_path)

    def fill(
        self,
        compute_rows: RowFunction,
        label: str,
        owns_block: Callable[[int], bool],
        map_blocks: Callable[..., Iterator[tuple[np.ndarray, np.ndarray]]] = map,
    ) -> int:
        """Compute and store the missing rows of the owned blocks, and return their count.

        `map_blocks` may be an executor's `map`, to compute blocks while earlier ones are written.
        """
        owned_blocks = (block for index, block in enumerate(self.blocks) if owns_block(index))
        batches = [block[self._locations[block, 0] < 0] for block in owned_blocks]
        batches = [indices for indices in batches if len(indices)]
        results = map_blocks(compute_rows, batches)
        for indices in track_batches(batches, label):
            rows, valid_mask = next(results)
            index = _build_index(np.where(valid_mask, self.keys[indices], b""), rows)
            segment_path = self._get_segment_path(index)
            _write_array(segment_path, rows)
            _write_array(_get_index_path(segment_path), index)
            self._locations[indices[valid_mask], 0] = len(self._segment_paths)
            self._locations[indices[valid_mask], 1] = np.flatnonzero(valid_mask)
            self._segment_paths.append(segment_path)
        return sum(map(len, batches))

    def write(self, path: Path, row_shape: tuple[int, ...], dtype: type) -> None:
        """Write all rows to the .npy file `path`. Invalid rows are zeros."""
        block_indexes = []

        def read_blocks() -> Iterator[np.ndarray]:
            for block in self.blocks:
                rows: np.ndarray = np.zeros((len(block), *row_shape), dtype)
                segment_indices, row_indices = self._locations[block].T
                for segment_index in np.unique(segment_indices[segment_indices >= 0]):
                    segment = np.load(self._segment_paths[segment_index], mmap_mode="r")
                    row_mask = segment_indices == segment_index
                    rows[row_mask] = segment[row_indices[row_mask]]
                valid_keys = np.where(segment_indices >= 0, self.keys[block], b"")
                block_indexes.append(_build_index(valid_keys, rows))
                yield rows

        write_rows(path, len(self.keys), read_blocks())
        index = np.concatenate(block_indexes)
        segment_path = self._get_segment_path(index)
        with files.write_atomically(segment_path) as temporary_path:
            files.link_or_copy(path, temporary_path)
        _write_array(_get_index_path(segment_path), index)
        obsolete_paths = {*self.directory.iterdir()} - {segment_path, _get_index_path(segment_path)}
        for obsolete_path in sorted(obsolete_paths):  # an index sorts before its rows
            obsolete_path.unlink()

    def _get_segment_path(self, index: np.ndarray) -> Path:
        return self.directory / f"{hashlib.sha256(index.data).hexdigest()[:16]}.rows.npy"

    def _load_segment(self, index_path: Path) -> None:
        """Record the locations of the requested rows that pass their checksum."""
        segment_path = index_path.with_name(index_path.name.replace(".index", ".rows"))
        try:
            index = np.load(index_path)
            rows = np.asarray(np.load(segment_path, mmap_mode="r"))
        except (OSError, ValueError, EOFError):
            return  # the rows of a corrupt segment are recomputed
        if index.dtype != INDEX_DTYPE or len(index) != len(rows):
            return
        starts = np.searchsorted(self._sorted_keys, index["key"], "left")
        stops = np.searchsorted(self._sorted_keys, index["key"], "right")
        for row_index in np.flatnonzero(stops > starts):
            if zlib.crc32(rows[row_index].data) == index["crc"][row_index]:
                key_indices = self._key_order[starts[row_index] : stops[row_index]]
                self._locations[key_indices] = (len(self._segment_paths), row_index)
        self._segment_paths.append(segment_path)


def _get_index_path(segment_path: Path) -> Path:
    return segment_path.with_name(segment_path.name.replace(".rows", ".index"))


def _write_array(path: Path, array: np.ndarray) -> None:
    with files.write_atomically(path) as temporary_path:
        write_rows(temporary_path, len(array), [array])


def _build_index(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    index = np.empty(len(keys), INDEX_DTYPE)
    index["key"] = keys
    index["crc"] = [zlib.crc32(row.data) for row in np.ascontiguousarray(rows)]
    return index
