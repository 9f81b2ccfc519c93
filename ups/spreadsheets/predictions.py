"""Prediction tables in which a person's edits can be told from model output.

Each row carries a copy of its own prediction, so no other file is needed, and sorting or filtering
cannot separate the two. A single label is copied as plain text: a spreadsheet that converts "007"
to 7 then converts both cells, and the row still compares as unchanged.
"""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CONFIRMED_COLUMN = "row_confirmed"
MODEL_OUTPUT_COLUMN = "model_output"
TAG_DECISIONS = ("yes", "no", "undecided")
TAG_OUTPUT_PREFIX = '{"yes": ['


def append_review_columns(table: pa.Table, label_columns: Sequence[str]) -> pa.Table:
    """Append a blank `row_confirmed` column, and `model_output`, a copy of each row's prediction.

    Args:
        table: The predictions, one row for each sample.
        label_columns: The columns that a person may edit: `["label"]` or `["given"]`, or one
            column of "yes", "no" or "undecided" for each tag.
    """
    if list(label_columns) in (["label"], ["given"]):
        model_output = table[label_columns[0]].cast(pa.string())
    else:
        model_output = _encode_tag_decisions(table.select(list(label_columns)))
    table = table.append_column(CONFIRMED_COLUMN, pa.nulls(len(table), pa.string()))
    return table.append_column(MODEL_OUTPUT_COLUMN, model_output)


def _encode_tag_decisions(table: pa.Table) -> pa.Array:
    """Encode each row as JSON: `{"yes": [...], "undecided": [...]}`. Other tags are "no"."""
    quoted_tags = pa.array([json.dumps(tag, ensure_ascii=False) for tag in table.column_names])

    def join_tags(decision: str) -> pa.Array:
        columns = (column.cast(pa.string()).fill_null("undecided") for column in table.columns)
        mask = np.stack([pc.equal(column, decision).to_numpy() for column in columns], axis=1)
        offsets = np.concatenate([[0], mask.sum(axis=1).cumsum()]).astype(np.int32)
        tag_lists = pa.ListArray.from_arrays(offsets, quoted_tags.take(mask.nonzero()[1]))
        return pc.binary_join(tag_lists, ", ")

    return pc.binary_join_element_wise(
        TAG_OUTPUT_PREFIX, join_tags("yes"), '], "undecided": [', join_tags("undecided"), "]}", ""
    )
