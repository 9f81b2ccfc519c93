"""Finding the sheet and the header of a label table, from the cells that name samples."""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from ups.errors import DataError
from ups.ingest.matching import SampleMatcher
from ups.media.listing import get_media_kind
from ups.spreadsheets.reader import Grid, count_title_rows

ID_HEADER_PATTERN = re.compile(
    r"(?=.)(sample|image|img|file|photo|picture|video|clip)?"
    r"[ _-]?(id|name|path|file|filename|url)?",
    re.IGNORECASE,
)
UNNAMED_HEADER_PATTERN = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
NOTES_TITLE_PATTERN = re.compile(r"read[ _-]?me|instructions?|notes?|about|help|legend", re.I)
UNNAMED_PREFIX = "unnamed "
Rows = list[list[str]]


def extract_table(grids: list[Grid], matcher: SampleMatcher) -> pa.Table:
    """Return the data rows of the one sheet that names samples, with unique column names."""
    grids = [grid for grid in grids if not NOTES_TITLE_PATTERN.fullmatch(grid.title)] or grids
    if len(grids) > 1:
        label_grids = [
            grid for grid in grids if _find_id_column(grid.get_preview(), matcher) is not None
        ]
        if len(label_grids) != 1:
            titles = ", ".join(grid.title for grid in label_grids or grids)
            raise DataError(f"it has several sheets ({titles}). Save each label sheet alone.")
        grids = label_grids
    if not grids:
        return pa.table({})
    grid = grids[0]
    table = grid.cells if grid.has_column_names else _apply_detected_header(grid, matcher)
    column_names = [
        f"{UNNAMED_PREFIX}{number}" if UNNAMED_HEADER_PATTERN.fullmatch(name) else name
        for number, name in enumerate(table.column_names, start=1)
    ]
    if duplicates := [name for name, count in Counter(column_names).items() if count > 1]:
        raise DataError(f"more than one column is called {', '.join(duplicates)}.")
    return table.rename_columns(column_names)


def _apply_detected_header(grid: Grid, matcher: SampleMatcher) -> pa.Table:
    if grid.cells.num_columns == 1:
        grid = _split_path_label_lines(grid, matcher)
    rows = grid.get_preview()
    id_index = _find_id_column(rows, matcher)
    if id_index is None:
        return grid.apply_header(count_title_rows(rows))
    row_index, is_header = _find_first_row(rows, id_index, matcher)
    if is_header:
        table = grid.apply_header(row_index)
        # Concatenated files repeat their header.
        return table.filter(pc.not_equal(table.column(id_index), rows[row_index][id_index]))
    table = grid.cells.slice(row_index)
    used_indices = [
        index for index, column in enumerate(table.columns) if pc.max(column).as_py() != ""
    ]
    if len(used_indices) == 2:
        column_names = ["id" if index == id_index else "label" for index in used_indices]
    else:
        column_names = [f"column {index + 1}" for index in used_indices]
    return table.select(used_indices).rename_columns(column_names)


def _find_id_column(rows: Rows, matcher: SampleMatcher) -> int | None:
    """Return the index of the column that names the most samples, preferring file names."""
    scores = []
    for column in zip(*rows, strict=True):
        cells = {cell for cell in column if _is_sample_name(cell, matcher)}
        scores.append((sum(get_media_kind(cell) is not None for cell in cells), len(cells)))
    if not scores or max(scores) == (0, 0):
        return None
    return scores.index(max(scores))


def _is_sample_name(cell: str, matcher: SampleMatcher) -> bool:
    return bool(cell and not ID_HEADER_PATTERN.fullmatch(cell) and matcher.find_samples(cell))


def _find_first_row(rows: Rows, id_index: int, matcher: SampleMatcher) -> tuple[int, bool]:
    """Return the index of the first row after any title, and whether it is a header."""
    cells = [row[id_index] for row in rows]
    file_rows = [index for index, cell in enumerate(cells) if get_media_kind(cell)]
    matched_rows = [index for index, cell in enumerate(cells) if _is_sample_name(cell, matcher)]
    has_extensions = 2 * len(file_rows) > len(matched_rows)
    first_data_row = min(file_rows if has_extensions else matched_rows)
    for index in reversed(range(first_data_row)):
        if ID_HEADER_PATTERN.fullmatch(cells[index]):
            return index, True
    title_row_count = count_title_rows(rows)
    if title_row_count >= first_data_row:
        return first_data_row, False
    index = first_data_row - 1 if has_extensions else title_row_count
    # A row whose sample is missing is still data if one of its values recurs below it.
    has_recurring_value = any(
        cell and cell == row[column_index]
        for row in rows[index + 1 :]
        if row != rows[index]
        for column_index, cell in enumerate(rows[index])
        if not cell.isdigit() or len(row) == 2  # one-hot columns may be named by numbers
    )
    return index, not has_recurring_value


def _split_path_label_lines(grid: Grid, matcher: SampleMatcher) -> Grid:
    """Split "path label" lines in two columns, unless the lines are ids that contain spaces."""
    if not any(" " in line and not matcher.find_samples(line) for (line,) in grid.get_preview()):
        return grid
    paths, labels = zip(*map(_split_line, grid.cells.column(0).to_pylist()), strict=True)
    return grid._replace(cells=pa.table([pa.array(paths), pa.array(labels)], ["0", "1"]))


def _split_line(line: str) -> tuple[str, str]:
    """Split after the first media extension, since a path may contain spaces."""
    tokens = line.split(" ")
    path_length = next((n for n, token in enumerate(tokens, 1) if get_media_kind(token)), 1)
    return " ".join(tokens[:path_length]), " ".join(tokens[path_length:]).strip()
