"""Labels from one column of class names, delimited tags or lists of tags."""

import ast
import re

import pyarrow as pa

from ups.errors import DataError
from ups.ingest.annotations import Label, create_label, resolve_task
from ups.ingest.names import (
    DOUBTFUL_LABEL_PATTERN,
    MISSING_SYMBOL_PATTERN,
    MISSING_VALUE_PATTERN,
    is_confirmed_class,
    is_unlabeled_name,
    normalize_name,
)
from ups.ingest.records import ReaderContext
from ups.ingest.tables.separators import detect_tag_separator

UNKNOWN_CELLS = ("", "-1", "-1.0")
QUOTED_PATTERN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
# A list as JSON, Python or NumPy print it, or a Python tuple or set of strings.
LIST_PATTERN = re.compile(r"""\[.*\]|\(['"].*['"],?\)|\{['"][^:]*['"]\}""", re.DOTALL)
# pandas writes integers like this when their column has a blank.
FLOAT_INTEGER_PATTERN = re.compile(r"\d+\.0+")


def parse_name_labels(
    column: pa.ChunkedArray, context: ReaderContext, *, is_tag_column: bool = False
) -> tuple[list[Label | None], bool]:
    """Return each row's label, and whether the labels are tags.

    Args:
        column: Cell text. A cell that equals a known class is never split or discarded.
        context: Its `config.tag_separator` is detected if it is None.
        is_tag_column: The header says that the cells are tags.
    """
    name_by_cell = {cell: normalize_name(cell) for cell in column.unique().to_pylist()}
    names = set(name_by_cell.values()).difference(UNKNOWN_CELLS)
    names -= _find_placeholders(names, context)
    new_names = names - context.known_classes
    label_by_name = {name: create_label(name) for name in names}
    if all(map(FLOAT_INTEGER_PATTERN.fullmatch, new_names)) and new_names == names:
        label_by_name = {name: create_label(name.partition(".")[0]) for name in names}
    else:
        lists = set(filter(LIST_PATTERN.fullmatch, new_names))
        separator = context.config.tag_separator
        if separator is None and context.task != "single":
            separator = detect_tag_separator(
                new_names - lists,
                names - lists | set(context.known_classes),
                is_multi_label=is_tag_column or context.task == "multi",
            )
        if separator:
            label_by_name |= {name: create_label(*name.split(separator)) for name in new_names}
        label_by_name |= {name: create_label(*_parse_list(name)) for name in lists}
    has_empty_list = any(not label.positive for label in label_by_name.values())
    task = context.task or ("multi" if has_empty_list else None)
    return resolve_task([label_by_name.get(name_by_cell[c]) for c in column.to_pylist()], task)


def _find_placeholders(names: set[str], context: ReaderContext) -> set[str]:
    """Return the cell values that mean "no label", and report them."""
    config = context.config
    candidates = {
        name for name in names - context.known_classes if not is_confirmed_class(name, config)
    }
    placeholders = {
        name
        for name in candidates
        if MISSING_VALUE_PATTERN.fullmatch(name) or is_unlabeled_name(name, config)
    }
    symbols = set(filter(MISSING_SYMBOL_PATTERN.fullmatch, candidates))
    other_names = names - placeholders - symbols
    # "-" is a class next to "+", as in a set of operators or test results.
    if all(any(map(str.isalnum, name)) or len(name) > 1 for name in other_names):
        placeholders |= symbols
    # R writes NA for a missing number. Among words, NA and None may be classes.
    words = {name for name in other_names if not re.fullmatch(r"\d+(\.0+)?", name)}
    if words < other_names and words <= {"NA", "None"}:
        placeholders |= words & candidates
    if doubtful := sorted(filter(DOUBTFUL_LABEL_PATTERN.fullmatch, candidates - placeholders)):
        raise DataError(
            f'is "{doubtful[0]}" a class (set data.confirmed_classes: [{doubtful[0]}]), or does '
            f"it mean no label (set data.unlabelled_names: [{doubtful[0]}])?"
        )
    context.report.add_warning(
        f"Values in {context.source_name} read as no label (see data.confirmed_classes)",
        placeholders,
    )
    return placeholders


def _parse_list(cell: str) -> list[str]:
    content = cell[1:-1]
    if QUOTED_PATTERN.sub("", content).strip(", \n"):
        if "{" in content or "[" in content:
            raise DataError(f"{cell[:60]} is not a list of names. Check data.label_columns.")
        return content.split("," if "," in content else None)
    try:
        return [ast.literal_eval(item) for item in QUOTED_PATTERN.findall(content)]
    except SyntaxError:
        raise DataError(f"the list {cell} cannot be parsed.") from None
