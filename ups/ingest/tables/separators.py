"""Deciding whether a cell holds one class name or several delimited tags."""

from collections import Counter, defaultdict

from ups.errors import DataError
from ups.ingest.annotations import create_label

LIST_SEPARATORS = (";", "|")  # rare within a name, except in a taxonomy
PUNCTUATION_SEPARATORS = (",", "+", "&", "/", " and ", " ")  # also common within names
WORD_SEPARATORS = ("_", "-")  # usually within names
MIN_TAXONOMY_DEPTH = 3


def detect_tag_separator(cells: set[str], names: set[str], *, is_multi_label: bool) -> str | None:
    """Return the separator of the tags in `cells`, or None if each cell is one class.

    Args:
        cells: The distinct cell values that are not known classes.
        names: All distinct cell values and known classes.
        is_multi_label: The task or the header says that the cells are tags.

    Raises:
        DataError: Both readings are plausible.
    """
    for separator in (*LIST_SEPARATORS, *PUNCTUATION_SEPARATORS, *WORD_SEPARATORS):
        if not (joined_cells := sorted(cell for cell in cells if separator in cell)):
            continue
        if is_multi_label and separator in (*LIST_SEPARATORS, ","):
            return separator
        if separator in LIST_SEPARATORS:
            if not _may_be_taxonomy(names, separator):
                return separator
            doubtful_cells = joined_cells
        else:
            tokens = {name: create_label(*name.split(separator)).positive for name in names}
            if separator in WORD_SEPARATORS:
                doubtful_cells = [
                    cell for cell in joined_cells if len(tokens[cell]) > 1 and tokens[cell] <= names
                ]
            else:
                counts = Counter(token for name in names for token in tokens[name])
                recurring_cells = [
                    cell
                    for cell in joined_cells
                    if len(tokens[cell]) > 1 and all(counts[token] > 1 for token in tokens[cell])
                ]
                if recurring_cells and is_multi_label:
                    return separator
                doubtful_cells = recurring_cells or [
                    cell
                    for cell in joined_cells
                    if len(tokens[cell]) > 1 and (is_multi_label or tokens[cell] & names)
                ]
        if doubtful_cells:
            setting = 'data.tag_separator: ";"' if is_multi_label else "data.task: single"
            raise DataError(
                f'is "{doubtful_cells[0]}" one class (set {setting}), or several tags '
                f'(set data.tag_separator: "{separator}")?'
            )
    return None


def _may_be_taxonomy(names: set[str], separator: str) -> bool:
    """Return whether the names could be paths in a hierarchy, as opposed to sets of tags.

    In a hierarchy, a token has one depth, and the last token identifies the path.
    """
    paths = {tuple(token.strip() for token in name.split(separator)) for name in names}
    lengths = {len(path) for path in paths if len(path) > 1}
    depths_by_token = defaultdict(set)
    for path in paths:
        for token in filter(None, path):
            depths_by_token[token].add(path.index(token))
    has_fixed_depths = all(len(depths) == 1 for depths in depths_by_token.values())
    if len(lengths) == 1 and min(lengths) >= MIN_TAXONOMY_DEPTH:
        # Fixed ranks, as in a species list, where "blank" may be the only name outside them.
        return has_fixed_depths or min(lengths) > MIN_TAXONOMY_DEPTH
    return has_fixed_depths and len({path[-1] for path in paths}) == len(paths)
