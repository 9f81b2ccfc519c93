"""The reader of label tables, including those that UPS wrote and a person filled in."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import Origin
from ups.ingest.annotations import SPLIT_BY_CELL, Label, create_label
from ups.ingest.names import normalize_name
from ups.ingest.records import LabelRecord, LabelSource, ReaderContext
from ups.ingest.tables.cells import parse_name_labels
from ups.ingest.tables.columns import find_column_roles, has_origin_column
from ups.ingest.tables.indicators import is_indicator_column, parse_indicator_labels
from ups.ingest.tables.predictions import (
    is_prediction_table,
    restore_column_names,
    select_reviewed_rows,
)
from ups.spreadsheets.predictions import MODEL_OUTPUT_COLUMN

REVIEW_FILE_NAME = "review.csv"  # written by `ups review`
NEGATION_PREFIX = "not "  # label_issues.csv writes an absent tag as "not TAG"


def read_label_table(table: pa.Table, context: ReaderContext) -> LabelSource:
    """Convert a table of text to records."""
    if not len(table):
        return LabelSource([])
    table = restore_column_names(table, context)
    config = context.config
    is_generated = "suggested" in table.column_names
    if is_prediction_table(table):
        table = _append_origins(table, Origin.CORRECTION, MODEL_OUTPUT_COLUMN, context)
        table, label_columns = select_reviewed_rows(table, context)
        if not len(table):
            return LabelSource([])
        config = config.model_copy(update={"label_columns": label_columns})
        is_generated = True
    elif "suggestion" in table.column_names:
        table = _append_origins(table, Origin.REQUESTED, "suggestion", context)
        is_generated = True
    require_configured = not (is_generated or context.is_correction)
    roles = find_column_roles(table, config, context.matcher, require_configured=require_configured)
    labels, is_multi_label = _parse_labels(table, roles.labels, context, is_generated=is_generated)

    names, splits, groups, origin_cells = (
        table[name].to_pylist() if name else [""] * len(table)
        for name in (roles.id, roles.split, roles.group, roles.origin)
    )
    context.report.add_error(
        f"Splits in {context.source_name} that are not train, val, test or pool",
        (cell for cell in set(splits) if cell and cell.lower() not in SPLIT_BY_CELL),
    )
    context.report.add_warning(f"Ignored columns in {context.source_name}", roles.ignored)
    splits = [SPLIT_BY_CELL.get(cell.lower(), "") for cell in splits]
    origins = [Origin(cell) if cell else None for cell in origin_cells]
    records = list(map(LabelRecord, names, labels, splits, groups, origins))
    has_one_tag_per_record = is_multi_label and all(
        label.is_exhaustive and len(label.positive) == 1 for label in set(labels) if label
    )
    declared_classes = create_label(*roles.labels).positive
    if len(roles.labels) == 1 or not require_configured:
        declared_classes = frozenset()
    return LabelSource(records, is_multi_label, has_one_tag_per_record, declared_classes)


def _append_origins(
    table: pa.Table, origin: Origin, marker_column: str, context: ReaderContext
) -> pa.Table:
    """Give `origin` to the rows that UPS wrote, which may be pasted among given labels."""
    if "origin" in context.known_classes or has_origin_column(table):
        return table
    origins = pa.repeat(origin.value, len(table))
    if marker_column in table.column_names and not context.is_correction:
        origins = pc.if_else(pc.equal(table[marker_column], ""), "", origins)
    other_columns = [name for name in table.column_names if name != "origin"]
    return table.select(other_columns).append_column("origin", origins)


def _parse_labels(
    table: pa.Table, label_columns: list[str], context: ReaderContext, *, is_generated: bool
) -> tuple[list[Label | None], bool]:
    if not label_columns:
        return [None] * len(table), False
    name = label_columns[0]
    column = table[name]
    if len(label_columns) > 1 or (name in context.known_classes and is_indicator_column(column)):
        return parse_indicator_labels(table.select(label_columns), context)
    if _is_review_table(table, context):
        if name == "label":  # literal class names
            return [create_label(cell) if cell else None for cell in column.to_pylist()], False
        context = replace(context, task=context.task or "multi")
    if name == "given" and is_generated and context.task == "multi":
        return [_parse_single_tag(cell, context) for cell in column.to_pylist()], True
    if is_generated and any(";" in cell for cell in column.unique().to_pylist()):
        # The tags may be copied from the suggestion column, whatever data.tag_separator is.
        context = replace(context, config=context.config.model_copy(update={"tag_separator": None}))
    return parse_name_labels(column, context, is_tag_column=name.lower() == "tags")


def _is_review_table(table: pa.Table, context: ReaderContext) -> bool:
    return context.source_name == REVIEW_FILE_NAME and has_origin_column(table)


def _parse_single_tag(cell: str, context: ReaderContext) -> Label | None:
    """Parse a cell of label_issues.csv, which says nothing about the sample's other tags."""
    if not (name := normalize_name(cell)):
        return None
    if name not in context.known_classes and name.startswith(NEGATION_PREFIX):
        absent_tags = frozenset([name.removeprefix(NEGATION_PREFIX)])
        return Label(frozenset(), absent_tags, is_exhaustive=False)
    return Label(frozenset([name]), is_exhaustive=False)
