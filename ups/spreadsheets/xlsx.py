"""The visible worksheets of an xlsx workbook, with cells as a spreadsheet displays them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import openpyxl
from openpyxl.utils import range_boundaries


def iter_worksheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the title and rows of each visible worksheet."""
    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for worksheet in workbook.worksheets:
            if worksheet.sheet_state != "visible":
                continue
            worksheet.reset_dimensions()  # some writers store wrong ones, which would drop rows
            rows = [[_format_cell(cell) for cell in row] for row in worksheet.rows]
            for cell_range in _iter_merged_ranges(worksheet):
                _fill_merged_range(rows, cell_range)
            yield worksheet.title, rows


def _format_cell(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) in (int, float) and cell.value == int(cell.value):
        digit_count = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(cell.value)).zfill(digit_count)
    return str(cell.value)


def _iter_merged_ranges(worksheet: Any) -> Iterator[str]:
    # openpyxl exposes merged ranges only in the mode that allocates an object for every cell.
    with worksheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                yield element.attrib["ref"]
            element.clear()


def _fill_merged_range(rows: list[list[str]], cell_range: str) -> None:
    """Repeat the value in each row of the range, but not across columns, as in a title."""
    column_number, first_row_number, _, last_row_number = range_boundaries(cell_range)
    merged_rows = rows[first_row_number - 1 : last_row_number]
    for row in merged_rows:
        row.extend([""] * (column_number - len(row)))
        row[column_number - 1] = merged_rows[0][column_number - 1]
