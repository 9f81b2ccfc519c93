"""Parquet files with a column of encoded images or clips, as Hugging Face Datasets writes them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ups.config.data import DataConfig
from ups.errors import DataError
from ups.media.array_split import ArraySplit
from ups.media.listing import MediaKind, find_most_common_kind
from ups.media.shards import group_shards_by_split, read_annotations, select_sample_ids

MEDIA_COLUMN_NAMES = ("image", "img", "video")
READ_BATCH_SIZE = 16
READ_BUFFER_BYTES = 2**20


class MediaColumnReader:
    """Streams the encoded samples of several files, holding one small batch in memory."""

    def __init__(self, paths: list[Path], column_path: str) -> None:
        self._column_path = column_path
        self._row_groups = []
        row_counts = []
        for path in paths:
            with _translate_errors(path):
                metadata = pq.read_metadata(path)
            for index in range(metadata.num_row_groups):
                self._row_groups.append((path, metadata, index))
                row_counts.append(metadata.row_group(index).num_rows)
        self._offsets = np.array([0, *accumulate(row_counts)])
        self.sample_count = int(self._offsets[-1])
        self._group_index = -1
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._batch: list[bytes | None] = []
        self._batch_start = 0

    def read_sample(self, index: int) -> bytes:
        """Return the sample's bytes, which are empty if the cell is null."""
        group_index = int(np.searchsorted(self._offsets, index, "right")) - 1
        path, metadata, row_group = self._row_groups[group_index]
        with _translate_errors(path):
            if group_index != self._group_index or index < self._batch_start:
                file = pq.ParquetFile(
                    path, metadata=metadata, buffer_size=READ_BUFFER_BYTES, pre_buffer=False
                )
                self._batches = file.iter_batches(
                    READ_BATCH_SIZE, [row_group], [self._column_path], use_threads=False
                )
                self._group_index = group_index
                self._batch = []
                self._batch_start = int(self._offsets[group_index])
            while index >= self._batch_start + len(self._batch):
                self._batch_start += len(self._batch)
                column = next(self._batches).column(0)
                is_struct = pa.types.is_struct(column.type)
                self._batch = (
                    pc.struct_field(column, "bytes") if is_struct else column
                ).to_pylist()
        return self._batch[index - self._batch_start] or b""


def is_parquet_shard(path: Path) -> bool:
    if path.suffix.lower() != ".parquet":
        return False
    with _translate_errors(path):
        return bool(_list_media_columns(pq.read_schema(path)))


def read_parquet_shards(
    root: Path, shard_names: list[str], config: DataConfig | None
) -> tuple[list[ArraySplit], list[str]]:
    """Return one split for each split name in the paths, and the ignored columns."""
    splits = []
    ignored_columns: set[str] = set()
    for split_name, names in group_shards_by_split(shard_names).items():
        _check_single_subset(root, names)
        paths = [root / name for name in names]
        with _translate_errors(paths[0]):
            split, unused_columns = _read_split(split_name, paths, config)
        ignored_columns.update(unused_columns)
        splits += [split] if split.sample_count else []
    if not splits:
        raise DataError(f"data.path: the Parquet files in {root} have no rows.")
    return splits, sorted(ignored_columns)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {path} as Parquet: {error}") from None


def _list_media_columns(schema: pa.Schema) -> list[str]:
    """Return the {bytes, path} struct columns, and the binary columns named as media."""
    return [
        field.name
        for field in schema
        if (pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
        or (
            field.type in (pa.binary(), pa.large_binary())
            and field.name.lower().startswith(MEDIA_COLUMN_NAMES)
        )
    ]


def _check_single_subset(root: Path, shard_names: list[str]) -> None:
    """Reject a repository with one directory for each configuration of a data set."""
    first_shards = [name for name in shard_names if "-00000-of-" in name]
    directories = sorted({str(root / Path(name).parent) for name in first_shards})
    if len(directories) > 1:
        raise DataError(
            f"data.path: {root} has the subsets {', '.join(directories)}. Set it to one."
        )


def _read_features(schema: pa.Schema) -> dict[str, Any]:
    """Return the column descriptions that Hugging Face Datasets stores in the schema."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return metadata.get("info", {}).get("features") or {}


def _get_class_names(feature: Any) -> list[str] | None:
    """Return the names of a ClassLabel feature, or of a list of them."""
    if isinstance(feature, list):
        return _get_class_names(feature[0])
    if "feature" in feature:
        return _get_class_names(feature["feature"])
    return feature["names"] if feature.get("_type") == "ClassLabel" else None


def _read_split(
    split_name: str, paths: list[Path], config: DataConfig | None
) -> tuple[ArraySplit, list[str]]:
    schema = pq.read_schema(paths[0])
    media_columns = _list_media_columns(schema)
    candidates = [name for name in media_columns if name in MEDIA_COLUMN_NAMES] or media_columns
    if len(candidates) > 1:
        raise DataError(f"{paths[0]} has the media columns {', '.join(candidates)}. Keep one.")
    column = candidates[0]
    field_names = [field.name for field in schema.field(column).flatten()]
    is_struct = f"{column}.bytes" in field_names
    reader = MediaColumnReader(paths, f"{column}.bytes" if is_struct else column)
    features = _read_features(schema)

    file_names: list[str | None] = [None]
    if f"{column}.path" in field_names:
        file_names = _read_columns(paths, [f"{column}.path"]).flatten().column(0).to_pylist()
    is_video = column.startswith("video") or features.get(column, {}).get("_type") == "Video"
    kind: MediaKind = find_most_common_kind(filter(None, file_names)) or (
        "video" if is_video else "image"
    )
    fields: dict[str, Any] = {"ids": select_sample_ids(split_name, file_names)}
    unused_columns = [name for name in media_columns if name != column]
    if config is not None:
        table = _read_columns(paths, [name for name in schema.names if name not in media_columns])
        class_names = {
            name: names
            for name, feature in features.items()
            if (names := _get_class_names(feature))
        }
        annotations, unused_annotations = read_annotations(table, class_names, config)
        fields |= annotations
        unused_columns += unused_annotations
    split = ArraySplit(split_name, reader.sample_count, reader.read_sample, kind=kind, **fields)
    return split, unused_columns


def _read_columns(paths: list[Path], column_paths: list[str]) -> pa.Table:
    tables = [pq.ParquetFile(path).read(column_paths) for path in paths]
    return pa.concat_tables(tables, promote_options="permissive")
