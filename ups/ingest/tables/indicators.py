"""Labels from one indicator column for each class (one-hot or multi-hot encoding)."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.errors import DataError
from ups.ingest.annotations import Label
from ups.ingest.names import (
    MISSING_SYMBOL_PATTERN,
    MISSING_VALUE_PATTERN,
    is_unlabeled_name,
    make_spreadsheet_key,
    normalize_name,
)
from ups.ingest.records import ReaderContext

POSITIVE = 1
NEGATIVE = -1
UNKNOWN = 0
TARGET_BY_CELL: dict[str | float, int] = {
    **dict.fromkeys((1.0, "yes", "y", "true", "x"), POSITIVE),
    **dict.fromkeys((0.0, "no", "n", "false"), NEGATIVE),
    **dict.fromkeys((-1.0, "", "na", "undecided", "unknown"), UNKNOWN),
}


def parse_indicator(cell: str) -> int | None:
    """Return POSITIVE, NEGATIVE or UNKNOWN, or None if `cell` is not an indicator."""
    cell = normalize_name(cell)
    if MISSING_VALUE_PATTERN.fullmatch(cell) or MISSING_SYMBOL_PATTERN.fullmatch(cell):
        return UNKNOWN
    return TARGET_BY_CELL.get(make_spreadsheet_key(cell.replace(",", ".")))


def is_indicator_column(column: pa.ChunkedArray) -> bool:
    return all(parse_indicator(cell) is not None for cell in column.unique().to_pylist())


def parse_indicator_columns(table: pa.Table) -> np.ndarray:
    """Return int8 targets of shape (row_count, column_count)."""
    targets = np.zeros(table.shape, np.int8)
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        cells = column.unique()
        values = list(map(parse_indicator, cells.to_pylist()))
        if None in values:
            raise DataError(
                f'its column {name} holds "{cells[values.index(None)]}", '
                "but must hold only 1, 0, yes, no, -1 or blanks."
            )
        targets[:, index] = np.array(values, np.int8)[pc.index_in(column, cells).to_numpy()]
    return targets


def parse_indicator_labels(
    table: pa.Table, context: ReaderContext
) -> tuple[list[Label | None], bool]:
    """Return each row's label, and whether the labels are tags."""
    classes = np.array([normalize_name(name) for name in table.column_names])
    targets = parse_indicator_columns(table)
    class_mask = np.array([not is_unlabeled_name(name, context.config) for name in classes])
    targets[(targets[:, ~class_mask] == POSITIVE).any(axis=1)] = UNKNOWN
    classes = classes[class_mask]
    targets = targets[:, class_mask]
    positive_counts = (targets[targets.any(axis=1)] == POSITIVE).sum(axis=1)
    if context.task is None and (positive_counts == 0).any() and positive_counts.max() < 2:
        raise DataError(
            "some rows mark no class and none marks two. Are those rows unlabelled (set data.task: "
            "single), or is each column a tag that they lack (set data.task: multi)?"
        )
    is_multi_label = context.task == "multi" or bool(
        context.task is None and (positive_counts > 1).any()
    )

    @cache
    def parse_row(row_bytes: bytes) -> Label | None:
        row = np.frombuffer(row_bytes, np.int8)
        positive = frozenset(classes[row == POSITIVE].tolist())
        negative = frozenset(classes[row == NEGATIVE].tolist())
        if is_multi_label:
            return Label(positive, negative, is_exhaustive=False) if row.any() else None
        return Label(positive) if positive else None

    return [parse_row(row.tobytes()) for row in targets], is_multi_label
