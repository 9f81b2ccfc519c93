"""data/final/labels.csv as a typed table."""

import pyarrow as pa

from ups.artifacts.labels import LabelSpace
from ups.artifacts.paths import FinalPaths
from ups.artifacts.tables import open_table, translate_read_errors
from ups.spreadsheets.reader import read_sheet

SINGLE_LABEL_TYPES = {
    "confidence": pa.float64(),
    "uncertainty": pa.float64(),
    "accepted": pa.bool_(),
    "foreign": pa.bool_(),
}


def get_label_columns(space: LabelSpace) -> list[str]:
    """Return the columns of labels.csv that hold the prediction."""
    return ["label"] if space.is_single_label else space.classes


def read_delivered_labels(paths: FinalPaths) -> tuple[pa.Table, LabelSpace]:
    """Read labels.csv. Ids and class names stay text."""
    space = LabelSpace.from_metadata(open_table(paths.uncertainty)[1])
    with translate_read_errors(paths.labels):
        paths.labels.stat()
        table = read_sheet(paths.labels)
        types = SINGLE_LABEL_TYPES if space.is_single_label else {}
        schema = pa.schema((name, types.get(name, pa.string())) for name in table.column_names)
        return table.cast(schema), space
