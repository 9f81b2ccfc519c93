"""Reading delimited text, xlsx, Parquet and JSON Lines files as tables of text."""

import csv
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from ups.errors import DataError
from ups.spreadsheets.text import convert_to_text, format_value

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl")
DELIMITERS = "\t;,|"
PREVIEW_ROW_COUNT = 50
CHUNK_ROW_COUNT = 2**14


class Grid(NamedTuple):
    """The non-empty rows of one sheet, as trimmed text."""

    cells: pa.Table
    has_column_names: bool  # false if any title and header are still among the rows
    title: str = ""

    def get_preview(self) -> list[list[str]]:
        """Return the first rows."""
        columns = self.cells.slice(0, PREVIEW_ROW_COUNT).columns
        return [list(row) for row in zip(*(column.to_pylist() for column in columns), strict=True)]

    def apply_header(self, row_index: int) -> pa.Table:
        """Return the rows after `row_index`, with that row as the column names."""
        column_names = [column[row_index].as_py() for column in self.cells.columns]
        return self.cells.slice(row_index + 1).rename_columns(column_names)


def read_sheet(path: Path) -> pa.Table:
    """Read the first sheet of a file as text, without title and empty rows. Blank cells are "".

    Raises:
        DataError: The file is unreadable, or is not UTF-8.
    """
    grids = read_grids(path)
    if not grids:
        return pa.table({})
    grid = grids[0]
    if grid.has_column_names:
        return grid.cells
    return grid.apply_header(count_title_rows(grid.get_preview()))


def read_grids(path: Path) -> list[Grid]:
    """Read each non-empty sheet of a file, without deciding which row is the header."""
    suffix = path.suffix.lower()
    with translate_parse_errors(path):
        if suffix == ".parquet":
            grids = [Grid(_convert_table_to_text(pq.read_table(path)), has_column_names=True)]
        elif suffix == ".jsonl":
            lines = path.read_text("utf-8-sig").split("\n")
            grids = [build_record_grid([json.loads(line) for line in lines if line.strip()])]
        elif suffix == ".xlsx":
            from ups.spreadsheets.xlsx import iter_worksheets

            grids = [_build_grid(rows, title) for title, rows in iter_worksheets(path)]
        else:
            grids = [_build_grid(_iter_delimited_rows(path))]
    return [grid for grid in grids if grid.cells.num_columns]


def build_record_grid(records: list[Any]) -> Grid:
    """Convert JSON objects to a grid with one column for each key."""
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("each record must be a JSON object")
    keys = dict.fromkeys(chain.from_iterable(records))
    columns = {key: [format_value(record.get(key)) for record in records] for key in keys}
    return Grid(_convert_table_to_text(pa.table(columns)), has_column_names=True)


def count_title_rows(rows: list[list[str]]) -> int:
    """Count the leading rows that have too few cells to be a header."""
    cell_counts = [sum(map(bool, row)) for row in rows]
    # A header may leave one index column unnamed.
    min_cell_count = min(max(cell_counts), max(2, median_low(cell_counts) - 1))
    return next(index for index, count in enumerate(cell_counts) if count >= min_cell_count)


@contextmanager
def translate_parse_errors(path: Path) -> Iterator[None]:
    """Raise DataError in place of the errors that reading and parsing `path` can cause."""
    try:
        yield
    except UnicodeDecodeError:
        raise DataError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or xlsx.') from None
    except (OSError, ValueError, KeyError, BadZipFile, ParseError, csv.Error) as error:
        raise DataError(f"{path} cannot be read ({error}).") from None


def _iter_delimited_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        preview_lines = list(islice(file, PREVIEW_ROW_COUNT))
        delimiter = max(DELIMITERS, key=lambda option: _score_delimiter(preview_lines, option))
        lines = chain(preview_lines, file)
        # Without strict, an unclosed quote would consume the rows after it.
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[int, bool, int]:
    """Rank by the number of rows split. A tag separator splits no header, and comes later."""
    first_cells = [row[0] for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1]
    return len(first_cells), delimiter == "\t", -sum(map(len, first_cells))


def _build_grid(rows: Iterable[list[str]], title: str = "") -> Grid:
    filled_rows = (row for row in rows if "".join(row).strip())
    chunks = [pa.table({})]
    while chunk := list(islice(filled_rows, CHUNK_ROW_COUNT)):
        columns = [pa.array(cells, pa.string()) for cells in zip_longest(*chunk, fillvalue="")]
        chunks.append(pa.table(columns, list(map(str, range(len(columns))))))
    table = pa.concat_tables(chunks, promote_options="default")
    return Grid(_convert_table_to_text(table), has_column_names=False, title=title)


def _convert_table_to_text(table: pa.Table) -> pa.Table:
    column_names = convert_to_text(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([convert_to_text(column) for column in table.columns], column_names)
