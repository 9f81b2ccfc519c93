"""CSV output that is safe to open in a spreadsheet."""

import codecs
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from ups.spreadsheets.text import escape_formulas


def write_sheet(path: Path, table: pa.Table) -> None:
    """Write `table` as a UTF-8 CSV file in which no text is evaluated as a formula."""
    columns = [escape_formulas(column) for column in table.columns]
    column_names = escape_formulas(pa.array(table.column_names)).to_pylist()
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Excel assumes a legacy code page without it
        pyarrow.csv.write_csv(pa.table(columns, column_names), file)
