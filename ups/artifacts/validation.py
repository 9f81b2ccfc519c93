"""Errors and warnings about the user's data, collected so that one run reports all of them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from ups.errors import DataError

MAX_DISPLAYED = 10


@dataclass
class ValidationReport:
    errors: list[str] = field(default_factory=list)  # these stop the run
    warnings: list[str] = field(default_factory=list)  # what was ignored, skipped or dropped

    def add_error(self, description: str, cases: Iterable[str]) -> None:
        """Record an error, unless `cases` is empty."""
        self.errors += _format_cases(description, cases)

    def add_warning(self, description: str, cases: Iterable[str]) -> None:
        """Record a warning, unless `cases` is empty."""
        self.warnings += _format_cases(description, cases)

    def raise_on_errors(self) -> None:
        if self.errors:
            raise DataError("\n- ".join(["The data has errors:", *self.errors]))


def _format_cases(description: str, cases: Iterable[str]) -> list[str]:
    """Return one line, or none without cases. Cases past MAX_DISPLAYED go to the log."""
    unique_cases = sorted(set(cases))
    if not unique_cases:
        return []
    line = f"{description} ({len(unique_cases):,}): {', '.join(unique_cases[:MAX_DISPLAYED])}"
    if len(unique_cases) > MAX_DISPLAYED:
        logging.getLogger("ups").debug("%s:\n%s", description, "\n".join(unique_cases))
        line += ", and more in logs/"
    return [line]
