"""Conversion between typed columns and cell text."""

import json

import pyarrow as pa
import pyarrow.compute as pc

type Column = pa.Array | pa.ChunkedArray
# A spreadsheet evaluates text with this prefix as a formula, unless an apostrophe precedes it.
FORMULA_PREFIX = r"('*\s*[=+\-@])"


def convert_to_text(column: Column) -> Column:
    """Return the trimmed, unescaped text of each cell. Null becomes "", and lists become JSON."""
    if pa.types.is_nested(column.type):
        column = pa.array(map(format_value, column.to_pylist()), pa.string())
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column.cast(pa.float64())), None, column)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    return pc.replace_substring_regex(text, f"^'{FORMULA_PREFIX}", r"\1")


def format_value(value: object) -> str:
    """Return the cell text of a JSON value."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def escape_formulas(column: Column) -> Column:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string()):
        return column
    return pc.replace_substring_regex(column, f"^{FORMULA_PREFIX}", r"'\1")
