"""The role of each column of a label table. An ambiguity raises an error that names a setting."""

import re
from typing import NamedTuple

import pyarrow as pa

from ups.artifacts.labels import Origin
from ups.config.data import DataConfig
from ups.errors import DataError
from ups.ingest.matching import SampleMatcher
from ups.ingest.tables.header import UNNAMED_PREFIX
from ups.ingest.tables.indicators import is_indicator_column
from ups.media.listing import get_media_kind

ID_PATTERN = re.compile(
    r"(^|[\W_])(id|image|img|file|path|name|photo|video|clip)|(id|name|path)$", re.IGNORECASE
)
ROW_NUMBER_PATTERN = re.compile(rf"{UNNAMED_PREFIX}\d+|#|(row|line|index|idx|n[or]?)\W*", re.I)
LABEL_WORDS = r"((label|class|tag|target|choice)(s|es)?|categor(y|ies))"
LABEL_PATTERN = re.compile(LABEL_WORDS, re.IGNORECASE)
QUALIFIED_LABEL_PATTERN = re.compile(rf"{LABEL_WORDS}[ _-]?(id|name|index)?", re.IGNORECASE)
PREDICTION_PATTERN = re.compile(r"(suggest(ion|ed)|pred(icted|ictions?)?)([ _-].*)?", re.IGNORECASE)
PROBE_ROW_COUNT = 1000
MAX_PROBED_COLUMNS = 20
# An unnamed label column with more distinct values than this is probably free text or a measure.
MAX_DISTINCT_FRACTION = 0.9
MIN_ROWS_FOR_DISTINCT_TEST = 20


class ColumnRoles(NamedTuple):
    id: str
    labels: list[str]
    split: str | None
    group: str | None
    origin: str | None
    ignored: list[str]


def find_column_roles(
    table: pa.Table, config: DataConfig, matcher: SampleMatcher, *, require_configured: bool
) -> ColumnRoles:
    """Assign the roles. With `require_configured`, columns that `config` names must exist."""
    column_names = table.column_names

    def get_configured(key: str, value: str | list[str] | None) -> list[str]:
        names = [value] if isinstance(value, str) else value or []
        missing_names = [name for name in names if name not in column_names]
        if missing_names and require_configured:
            raise DataError(
                f"data.{key} names {', '.join(missing_names)}, "
                f"but the columns are {', '.join(column_names)}."
            )
        return [] if missing_names else names

    label_columns = get_configured("label_columns", config.label_columns)

    def find_optional(key: str, value: str | None, *default_names: str) -> str | None:
        defaults = [name for name in column_names if name.lower() in default_names]
        names = get_configured(key, value) + [n for n in defaults if n not in label_columns]
        return names[0] if names else None

    split = find_optional("split_column", config.split_column, "split", "subset")
    group = find_optional("group_column", config.group_column, "group")
    origin = "origin" if has_origin_column(table) else None
    assigned_names = {split, group, origin, *label_columns}
    unassigned = [name for name in column_names if name not in assigned_names]
    candidates = [name for name in unassigned if not PREDICTION_PATTERN.fullmatch(name)]
    id_columns = get_configured("id_column", config.id_column)
    id_columns = id_columns or _find_id_columns(table, candidates, matcher)
    candidates = [name for name in candidates if name not in id_columns]
    label_columns = label_columns or _find_label_columns(table, candidates)
    used_names = {*id_columns, *label_columns, "suggestion", "suggested"}
    ignored = [name for name in unassigned if name not in used_names]
    return ColumnRoles(id_columns[0], label_columns, split, group, origin, ignored)


def has_origin_column(table: pa.Table) -> bool:
    if "origin" not in table.column_names:
        return False
    return set(table["origin"].unique().to_pylist()) <= {"", *Origin}


def _find_id_columns(table: pa.Table, names: list[str], matcher: SampleMatcher) -> list[str]:
    """Return the columns that name the samples. If there are several, they agree."""
    if "sample_id" in names:
        return ["sample_id"]
    if len(names) > MAX_PROBED_COLUMNS:
        names = [name for name in names if not is_indicator_column(table[name][:PROBE_ROW_COUNT])]
    cells = {
        name: table[name][:PROBE_ROW_COUNT].to_pylist()
        for name in names
        if not QUALIFIED_LABEL_PATTERN.fullmatch(name)
    }
    matches = {
        name: [tuple(matcher.find_samples(cell)[:2]) for cell in column]
        for name, column in cells.items()
    }
    match_counts = {name: len(set(filter(None, rows))) for name, rows in matches.items()}
    matching = [name for name in cells if 2 * match_counts[name] > max(match_counts.values())]
    with_id_header = [name for name in cells if ID_PATTERN.search(name)]
    with_extensions = [name for name in cells if _has_file_names(cells[name])]
    # Row numbers also match numbered files, so file names and headers take precedence.
    selected = (
        [name for name in matching if name in with_extensions]
        or [name for name in matching if name in with_id_header]
        or matching
    )
    if not selected:
        if len(fallback := with_extensions or with_id_header) == 1:
            return fallback  # its rows are then reported as having no file
        raise DataError(
            f"none of its columns ({', '.join(table.column_names)}) names a sample such as "
            f"{matcher.ids[0]}. Check data.path, or set data.id_column."
        )
    rivals = [name for name in selected if matches[name] != matches[selected[0]]]
    if all(cell.isdecimal() for cell in filter(None, cells[selected[0]])):
        rivals += with_extensions
        if ROW_NUMBER_PATTERN.fullmatch(selected[0]) and table.num_columns > 2:
            rivals += [name for name in cells if not is_indicator_column(table[name])]
        elif _is_consecutive(cells[selected[0]]):
            rivals += [name for name in with_id_header if name not in selected]
    if rivals := [name for name in dict.fromkeys(rivals) if name != selected[0]]:
        raise DataError(
            f"which of {', '.join([selected[0], *rivals])} names the sample? Set data.id_column."
        )
    return selected


def _has_file_names(cells: list[str]) -> bool:
    return 2 * sum(get_media_kind(cell) is not None for cell in cells) > sum(map(bool, cells))


def _is_consecutive(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell]
    return len(set(numbers)) == len(numbers) == max(numbers) - min(numbers) + 1


def _find_label_columns(table: pa.Table, names: list[str]) -> list[str]:
    names = [name for name in names if not name.startswith(UNNAMED_PREFIX)]
    with_label_header = list(filter(LABEL_PATTERN.fullmatch, names))
    with_label_header = with_label_header or list(filter(QUALIFIED_LABEL_PATTERN.fullmatch, names))
    if len(names) == 1 and not with_label_header:
        _check_values_recur(table, names[0])
    are_indicators = all(is_indicator_column(table[name]) for name in names)
    if len(names) < 2 or (are_indicators and not with_label_header):
        return names
    if len(with_label_header) == 1 and not (
        are_indicators and len(table[with_label_header[0]].unique()) > 1
    ):
        return with_label_header
    if "given" in names and not with_label_header:
        return ["given"]
    raise DataError(f"which of {', '.join(names)} hold the labels? Set data.label_columns.")


def _check_values_recur(table: pa.Table, name: str) -> None:
    cells = list(filter(None, table[name].to_pylist()))
    distinct_count = len(set(cells))
    if len(cells) >= MIN_ROWS_FOR_DISTINCT_TEST and (
        distinct_count > MAX_DISTINCT_FRACTION * len(cells)
    ):
        raise DataError(
            f"its column {name} has {distinct_count:,} distinct values in {len(cells):,} rows. "
            f"If they are labels, set data.label_columns: [{name}]."
        )
