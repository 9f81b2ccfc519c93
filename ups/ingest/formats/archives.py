"""The catalog of an archive: a .npz file, Parquet or WebDataset shards, CIFAR or the digits."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.errors import DataError
from ups.ingest.annotations import POOL_SPLIT, SPLIT_BY_CELL, Label, create_label
from ups.ingest.catalog import Catalog
from ups.ingest.matching import SampleMatcher
from ups.ingest.records import ReaderContext
from ups.ingest.tables.cells import UNKNOWN_CELLS, parse_name_labels
from ups.ingest.tables.indicators import parse_indicator_labels
from ups.media.archives import read_archive
from ups.media.array_split import ArraySplit
from ups.spreadsheets.text import convert_to_text


def read_archive_catalog(
    root: Path, archive_name: str, config: DataConfig, report: ValidationReport
) -> Catalog:
    """Read the ids and annotations of the archive at `root / archive_name`."""
    path = root / archive_name
    splits, ignored_names = read_archive(path, config)
    if len({(split.kind, split.embedding_dim) for split in splits}) > 1:
        shapes = (f"{split.name} {np.shape(split.read_sample(0))}" for split in splits)
        raise DataError(f"{path}: its samples differ in shape: {', '.join(shapes)}.")
    catalog = Catalog(root, splits[0].kind, [], archive_name, splits)
    task = None if config.task == "auto" else config.task
    context = ReaderContext(path.name, config, SampleMatcher(catalog.ids), report, task)
    for split in splits:
        _add_split(catalog, split, context)
    duplicate_ids = (sample_id for sample_id, count in Counter(catalog.ids).items() if count > 1)
    report.add_error("Ids used twice", duplicate_ids)
    report.add_warning("Ignored arrays", ignored_names)
    listed_classes = create_label(*(name for split in splits for name in _list_classes(split)))
    report.add_warning(
        f"Classes that {path.name} lists, but no sample has",
        listed_classes.positive - catalog.annotations.classes,
    )
    return catalog


def _add_split(catalog: Catalog, split: ArraySplit, context: ReaderContext) -> None:
    annotations = catalog.annotations
    start = len(catalog.ids)
    catalog.ids += split.get_sample_ids()
    split_cells = [
        cell.lower() or split.name or "train" for cell in _read_cells(split.splits, split)
    ]
    context.report.add_error(
        "Splits that are not train, val, test or pool", set(split_cells) - SPLIT_BY_CELL.keys()
    )
    for index, cell in enumerate(split_cells, start):
        annotations.splits[index] = SPLIT_BY_CELL.get(cell, "train")
    group_cells = enumerate(_read_cells(split.groups, split), start)
    annotations.groups |= {index: group for index, group in group_cells if group}
    if split.labels is None:
        return
    if annotations.is_multi_label:
        context = replace(context, task="multi")
    try:
        labels, annotations.is_multi_label = _parse_labels(
            split.labels, _list_classes(split), context
        )
    except DataError as error:
        raise DataError(f"{context.source_name}: in its labels, {error}") from None
    for index, label in enumerate(labels, start):
        if label and annotations.splits[index] != POOL_SPLIT:
            annotations.labels[index] = label


def _list_classes(split: ArraySplit) -> list[str]:
    """Return the names of the label indices or columns. Unnamed columns are numbered."""
    if split.classes is not None:
        return _convert_array(split.classes).to_pylist()
    if split.labels is not None and split.labels.ndim == 2:
        return list(map(str, range(split.labels.shape[1])))
    return []


def _read_cells(values: np.ndarray | None, split: ArraySplit) -> list[str]:
    return [""] * split.sample_count if values is None else _convert_array(values).to_pylist()


def _convert_array(values: np.ndarray) -> pa.ChunkedArray:
    return convert_to_text(pa.chunked_array([values]))


def _parse_labels(
    values: np.ndarray, class_names: list[str], context: ReaderContext
) -> tuple[list[Label | None], bool]:
    context = replace(context, known_classes=set(class_names))
    if values.ndim == 2:
        if len(set(class_names)) != values.shape[1]:
            raise DataError(
                f"there are {values.shape[1]} columns for {len(set(class_names))} classes."
            )
        table = pa.table(list(map(_convert_array, values.T)), class_names)
        return parse_indicator_labels(table, context)
    cells = _convert_array(values)
    if class_names and values.dtype.kind not in "UO":
        name_by_cell = dict.fromkeys(UNKNOWN_CELLS, "")
        name_by_cell |= {str(index): name for index, name in enumerate(class_names)}
        if invalid_cells := sorted(set(cells.unique().to_pylist()) - name_by_cell.keys()):
            raise DataError(
                f"{invalid_cells[0]} is not among the classes 0 to {len(class_names) - 1}, or -1."
            )
        cells = pa.chunked_array([[name_by_cell[cell] for cell in cells.to_pylist()]])
    return parse_name_labels(cells, context)
