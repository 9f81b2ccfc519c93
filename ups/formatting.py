"""Plain-text and Markdown tables."""

from collections.abc import Iterable, Sequence


def format_table(
    rows: Iterable[Sequence[object]], headers: Sequence[str] = (), *, markdown: bool = False
) -> str:
    """Return `rows` as aligned text. Cells are not parsed, so a class named 007 stays 007."""
    from tabulate import tabulate

    table_format = "github" if markdown else "plain"
    return tabulate(rows, headers, tablefmt=table_format, disable_numparse=True)
