"""What Parquet and WebDataset shards share: split names, sample ids and annotation columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.config.data import DataConfig
from ups.errors import DataError
from ups.media.array_split import SPLIT_ALIASES

LABEL_COLUMN_NAMES = ("label", "labels", "cls", "class", "category", "target", "tags")


def group_shards_by_split(shard_names: Iterable[str]) -> dict[str, list[str]]:
    """Group shards by the last split word in their relative path, or under "" if it has none."""
    names_by_split = defaultdict(list)
    for shard_name in shard_names:
        words = reversed(re.findall("[a-z]+", shard_name.lower()))
        split_name = next((SPLIT_ALIASES[word] for word in words if word in SPLIT_ALIASES), "")
        names_by_split[split_name].append(shard_name)
    return dict(sorted(names_by_split.items()))


def select_sample_ids(split_name: str, *candidates: list[str | None]) -> np.ndarray | None:
    """Return the first of `candidates` that names each sample uniquely, prefixed by the split."""
    for names in candidates:
        if all(names) and len(set(names)) == len(names):
            return np.array([f"{split_name}/{name}".lstrip("/") for name in names])
    return None


def select_label_columns(
    column_names: list[str], class_names: Mapping[str, list[str]], config: DataConfig
) -> list[str]:
    """Return data.label_columns if these shards have them, or else the one evident column."""
    if config.label_columns:
        return config.label_columns if set(config.label_columns) <= set(column_names) else []
    candidates = [name for name in column_names if name.lower() in LABEL_COLUMN_NAMES]
    candidates = candidates or [name for name in column_names if name in class_names]
    if len(candidates) > 1:
        raise DataError(
            f"The shards have several possible label columns: {', '.join(candidates)}. "
            "Set data.label_columns to one of them."
        )
    return candidates


def read_annotations(
    table: pa.Table, class_names: Mapping[str, list[str]], config: DataConfig
) -> tuple[dict[str, Any], list[str]]:
    """Convert the scalar columns of shards to the annotation fields of an ArraySplit.

    Args:
        table: One row for each sample.
        class_names: The names of the indices, for the columns that declare them.
        config: Selects the id, label, split and group columns.

    Returns:
        The fields, and the names of the columns that were not used.
    """
    column_by_field = {
        "ids": config.id_column,
        "groups": config.group_column or "group",
        "splits": config.split_column or "split",
    }
    fields: dict[str, Any] = {
        field: _convert_to_strings(table[name])
        for field, name in column_by_field.items()
        if name in table.column_names
    }
    label_columns = select_label_columns(table.column_names, class_names, config)
    if len(label_columns) > 1:
        columns = [_convert_to_strings(table[name]) for name in label_columns]
        fields |= {"labels": np.stack(columns, axis=1), "classes": np.array(label_columns)}
    elif label_columns:
        fields |= _convert_labels(table[label_columns[0]], class_names.get(label_columns[0]))
    used_columns = {*column_by_field.values(), *label_columns}
    return fields, [name for name in table.column_names if name not in used_columns]


def _convert_to_strings(column: pa.ChunkedArray) -> np.ndarray:
    return np.array(column.cast(pa.string()).fill_null("").to_pylist(), str)


def _convert_labels(column: pa.ChunkedArray, class_names: list[str] | None) -> dict[str, Any]:
    """Return `labels` and `classes`. Null and -1 mean unlabelled, and a list holds all tags."""
    if column.null_count == len(column):
        return {}
    classes = None if class_names is None else np.array(class_names)
    if not pa.types.is_nested(column.type):
        if not pa.types.is_integer(column.type):
            return {"labels": _convert_to_strings(column)}
        return {"labels": column.cast(pa.int64()).fill_null(-1).to_numpy(), "classes": classes}
    tags = pc.list_flatten(column)
    if classes is None:
        classes, class_indices = np.unique(_convert_to_strings(tags), return_inverse=True)
    else:
        class_indices = tags.to_numpy()
    sample_indices = pc.list_parent_indices(column).to_numpy()
    multi_hot = np.zeros((len(column), len(classes)), np.int8)
    multi_hot[sample_indices, class_indices] = 1
    multi_hot[column.is_null().to_numpy()] = -1
    multi_hot[sample_indices[class_indices < 0]] = -1
    return {"labels": multi_hot, "classes": classes}
