"""Keeping only the rows of a prediction table that a person changed or confirmed."""

import json
import re
from functools import cache

import numpy as np
import pyarrow as pa

from ups.errors import DataError
from ups.ingest.names import make_spreadsheet_key, normalize_name
from ups.ingest.records import ReaderContext
from ups.ingest.tables.indicators import (
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    is_indicator_column,
    parse_indicator,
    parse_indicator_columns,
)
from ups.spreadsheets.predictions import (
    CONFIRMED_COLUMN,
    MODEL_OUTPUT_COLUMN,
    TAG_DECISIONS,
    TAG_OUTPUT_PREFIX,
)

SCORE_COLUMN_PATTERN = re.compile(r"confidence|uncertainty|accepted|foreign|score|(mean|var)_.*")
GENERATED_COLUMNS = frozenset(
    {"sample_id", "label", "labels", "given", "suggested", "suggestion", "origin"}
    | {"confidence", "uncertainty", "accepted", "foreign", CONFIRMED_COLUMN, MODEL_OUTPUT_COLUMN}
)
COMPUTED_NUMBER_PATTERN = re.compile(r"0[.,]\d{4,}")
CONFIRMATION_WORDS = ("ok", "confirmed", "\u2713", "\u2714", "wahr", "vrai", "verdadero")
REJECTION_WORDS = ("falsch", "faux", "falso")


def restore_column_names(table: pa.Table, context: ReaderContext) -> pa.Table:
    """Undo edits such as "Model Output" to the header of a table that UPS wrote."""
    names: list[str] = []
    for name in table.column_names:
        key = "_".join(re.split(r"[\s_-]+", name.lower()))
        is_free = key not in (*table.column_names, *names) and name not in context.known_classes
        names.append(key if key in GENERATED_COLUMNS and is_free else name)
    restored = table.rename_columns(names)
    return restored if "suggestion" in names or is_prediction_table(restored) else table


def is_prediction_table(table: pa.Table) -> bool:
    """Return whether `table` holds model output, with or without the review columns."""
    names = table.column_names
    if MODEL_OUTPUT_COLUMN in names or CONFIRMED_COLUMN in names:
        return True
    if "sample_id" not in names:
        return False
    if any(f"var_{name[5:]}" in names for name in names if name.startswith("mean_")):
        return True
    if "label" in names:
        confidences = table["confidence"].unique().to_pylist() if "confidence" in names else []
        has_model_columns = not {"uncertainty", "accepted", "foreign"}.isdisjoint(names)
        return has_model_columns or any(map(COMPUTED_NUMBER_PATTERN.match, confidences))
    # Release 0.1.0's table of tags has no scores. Its rows are full, and use "undecided".
    decisions = [
        np.array(table[name].to_pylist())
        for name in names
        if name != "sample_id" and {*TAG_DECISIONS} & {*table[name].unique().to_pylist()}
    ]
    if len(decisions) < max(1, len(names) // 2):
        return False
    is_full = np.isin(decisions, TAG_DECISIONS).all(axis=0)
    return bool((is_full & (np.array(decisions) == "undecided").any(axis=0)).any())


def select_reviewed_rows(table: pa.Table, context: ReaderContext) -> tuple[pa.Table, list[str]]:
    """Return the changed or confirmed rows, without the model's columns, and the label columns."""
    names = table.column_names
    outputs = table[MODEL_OUTPUT_COLUMN].to_pylist() if MODEL_OUTPUT_COLUMN in names else []
    reviewed_mask = _parse_confirmations(table)
    has_tags = not {"label", "given"} & {*names} or any(
        output.startswith(TAG_OUTPUT_PREFIX) for output in outputs
    )
    if has_tags:
        label_columns = _find_tag_columns(table, context)
    else:
        label_columns = ["label" if "label" in names else "given"]
    configured_columns = context.config.label_columns or []
    if configured_columns and {*configured_columns} <= {*names} - {*label_columns}:
        return table, configured_columns  # a person added these columns
    if not any(outputs):
        if not reviewed_mask.any():
            raise DataError(
                f"it is a table of predictions without {MODEL_OUTPUT_COLUMN} values, so your "
                f"edits cannot be told from model output. Add a column {CONFIRMED_COLUMN}, with "
                "an x in each row that you changed or checked. Other rows are then ignored."
            )
    elif has_tags:
        reviewed_mask |= _find_changed_tags(table.select(label_columns), outputs)
    else:
        make_key = cache(make_spreadsheet_key)
        pairs = zip(table[label_columns[0]].to_pylist(), outputs, strict=True)
        reviewed_mask |= np.array([make_key(cell) != make_key(output) for cell, output in pairs])
    context.report.warnings.append(
        f"{context.source_name} holds predictions, so only its {reviewed_mask.sum():,} changed or "
        f"confirmed rows of {len(table):,} are labels"
    )
    model_columns = [name for name in names if name not in label_columns and _is_model_column(name)]
    return table.drop_columns(model_columns).filter(reviewed_mask), label_columns


def _is_model_column(name: str) -> bool:
    is_review_column = name in (CONFIRMED_COLUMN, MODEL_OUTPUT_COLUMN)
    return is_review_column or SCORE_COLUMN_PATTERN.fullmatch(name) is not None


def _parse_confirmations(table: pa.Table) -> np.ndarray:
    if CONFIRMED_COLUMN not in table.column_names:
        return np.zeros(len(table), bool)
    cells = table[CONFIRMED_COLUMN].to_pylist()
    confirmations = set()
    for cell in set(cells):
        target = parse_indicator(cell)
        if target == POSITIVE or cell.lower() in CONFIRMATION_WORDS:
            confirmations.add(cell)
        elif target is None and cell.lower() not in REJECTION_WORDS:
            raise DataError(
                f'its column {CONFIRMED_COLUMN} holds "{cell}". Write x to confirm a row, and put '
                "a corrected label in the label column."
            )
    return np.array([cell in confirmations for cell in cells], bool)


def _find_tag_columns(table: pa.Table, context: ReaderContext) -> list[str]:
    """Return the columns of tags. Columns of notes, ids and scores are not among them."""

    def is_tag_column(name: str) -> bool:
        if normalize_name(name) in context.known_classes:
            return True
        cells = set(table[name].unique().to_pylist())
        if _is_model_column(name):
            return name != CONFIRMED_COLUMN and bool(cells) and cells <= {*TAG_DECISIONS}
        return bool(cells & {*TAG_DECISIONS}) or (
            is_indicator_column(table[name]) and POSITIVE in map(parse_indicator, cells)
        )

    return [name for name in table.column_names if name != "sample_id" and is_tag_column(name)]


def _find_changed_tags(table: pa.Table, outputs: list[str]) -> np.ndarray:
    """Return a mask of the rows in which a tag differs from the model's decision."""
    index_by_tag = {normalize_name(name): index for index, name in enumerate(table.column_names)}

    @cache
    def decode_output(output: str) -> np.ndarray:
        targets = np.full(table.num_columns, NEGATIVE if output else UNKNOWN, np.int8)
        if not output:  # a row that a person added
            return targets
        try:
            decisions = json.loads(output)
            tags_by_target = {POSITIVE: decisions["yes"], UNKNOWN: decisions["undecided"]}
        except (ValueError, KeyError, TypeError):
            raise DataError(f"its column {MODEL_OUTPUT_COLUMN} was edited. Restore it.") from None
        for target, tags in tags_by_target.items():
            for tag in map(normalize_name, tags):
                if tag not in index_by_tag:
                    raise DataError(f"its column {tag} was renamed or removed. Restore it.")
                targets[index_by_tag[tag]] = target
        return targets

    predicted = np.stack(list(map(decode_output, outputs)))
    actual = parse_indicator_columns(table)
    # A blank cell asserts nothing. It is the usual content of a column that a person added.
    return np.asarray(((actual != predicted) & (actual != UNKNOWN)).any(axis=1))
