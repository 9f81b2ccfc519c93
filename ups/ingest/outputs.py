"""Writing a catalog as files.parquet and labels.parquet."""

from pathlib import Path

import pyarrow as pa

from ups.artifacts.labels import CLASS_LIST_TYPE, LabelSpace
from ups.artifacts.tables import write_json, write_table
from ups.ingest.annotations import HELD_OUT_SPLITS, Label
from ups.ingest.catalog import Catalog
from ups.ingest.contents import ContentIndex
from ups.ingest.names import make_natural_sort_key

UNKNOWN_LABEL = Label(frozenset(), is_exhaustive=False)


def write_files_table(path: Path, catalog: Catalog, contents: ContentIndex) -> None:
    """Write one row for each distinct content. The table does not depend on the labels."""
    indices = [contents.sample_indices[offset] for offset in contents.first_occurrences]
    columns = {"digest": contents.digests.take(contents.first_occurrences)}
    if catalog.archive_name is None:
        columns["path"] = [catalog.ids[index] for index in indices]
    else:
        archive_rows = [catalog.archive_rows[index] for index in indices]
        columns["path"] = [split.name for split, _ in archive_rows]
        columns["index"] = [row for _, row in archive_rows]
    write_table(
        path,
        pa.table(columns),
        kind=catalog.kind,
        dim=catalog.embedding_dim,
        bundle=catalog.archive_name,
    )


def write_classes(path: Path, catalog: Catalog) -> None:
    """Write the class names by themselves, for a stage that must not rerun for each new label."""
    write_json(path, {"kind": catalog.kind, "classes": _list_classes(catalog)})


def _list_classes(catalog: Catalog) -> list[str]:
    return sorted(catalog.annotations.classes, key=make_natural_sort_key)


def write_labels_table(
    path: Path, catalog: Catalog, contents: ContentIndex, warnings: list[str]
) -> None:
    """Write one row for each sample, with `warnings` in the metadata."""
    annotations = catalog.annotations
    indices = contents.sample_indices
    space = LabelSpace(catalog.task, _list_classes(catalog))
    class_ranks = {name: rank for rank, name in enumerate(space.classes)}
    code_by_label: dict[Label, int] = {}
    labels = (annotations.labels.get(index, UNKNOWN_LABEL) for index in indices)
    codes = [code_by_label.setdefault(label, len(code_by_label)) for label in labels]
    positives = []
    negatives = []
    for label in code_by_label:
        has_implied_negatives = label.is_exhaustive and not space.is_single_label
        negative = class_ranks.keys() - label.positive if has_implied_negatives else label.negative
        positives.append(sorted(label.positive, key=class_ranks.__getitem__))
        negatives.append(sorted(negative, key=class_ranks.__getitem__))
    splits = map(annotations.splits.get, indices)
    table = pa.table(
        {
            "sample_id": [catalog.ids[index] for index in indices],
            "digest": contents.digests,
            "row": contents.rows,
            "split": [split if split in HELD_OUT_SPLITS else "train" for split in splits],
            "group": pa.array(map(annotations.groups.get, indices), pa.string()),
            "positive": pa.array(positives, CLASS_LIST_TYPE).take(codes),
            "negative": pa.array(negatives, CLASS_LIST_TYPE).take(codes),
            "corrected": [index in catalog.corrected_indices for index in indices],
            "origin": pa.array(map(annotations.get_origin, indices), pa.string()),
        }
    )
    write_table(path, table, **space.metadata, notes=warnings, files=catalog.archive_name is None)
