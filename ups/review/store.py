"""Durable storage of review actions.

Each action is first written to a journal under .ups/, and then merged into review.csv. The merge
is a separate step because `scan` fails if data/corrections changes while it runs. Skipped samples
are not labels, so they stay in the journal.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
from filelock import FileLock
from pydantic import TypeAdapter

from ups.artifacts.labels import Origin
from ups.artifacts.tables import read_json, write_json
from ups.errors import DataError
from ups.review.paths import ReviewPaths, get_file_signatures
from ups.spreadsheets.reader import read_sheet
from ups.spreadsheets.writer import write_sheet
from ups.storage.files import write_atomically

TAG_LIST_ADAPTER = TypeAdapter(tuple[str, ...])


class Entry(NamedTuple):
    """The review state of one sample. Both fields are None for a skipped sample."""

    labels: tuple[str, ...] | None
    origin: Origin | None


SKIPPED = Entry(None, None)
Changes = dict[str, Entry | None]  # by sample_id; None deletes the entry
CHANGES_ADAPTER = TypeAdapter(Changes)


class LabelStore:
    """review.csv and its journal. Hold `lock` across a read and the write that depends on it."""

    def __init__(self, paths: ReviewPaths) -> None:
        self.paths = paths
        self.lock = FileLock(paths.table_lock)
        self._table_entries: dict[str, Entry] = {}
        self._table_signature: object = None

    def read_entries(self) -> dict[str, Entry]:
        """Return the current entry of every reviewed sample."""
        with self.lock:
            entries = {**self._read_table(), **self._read_journal()}
        return {sample_id: entry for sample_id, entry in entries.items() if entry is not None}

    def write_changes(self, changes: Changes, *, is_single_label: bool) -> None:
        """Record `changes` in the journal, atomically."""
        with self.lock:
            self._write_journal(self._read_journal() | changes, is_single_label=is_single_label)

    def flush_journal(self) -> None:
        """Merge the journal into review.csv. Repeating this after a crash gives the same table."""
        with self.lock:
            journal = self._read_journal()
            skipped: Changes = {key: entry for key, entry in journal.items() if entry == SKIPPED}
            if len(skipped) == len(journal):
                return
            is_single_label = read_json(self.paths.journal)["is_single_label"]
            entries = {key: entry for key, entry in self.read_entries().items() if entry != SKIPPED}
            self._write_table(entries, is_single_label=is_single_label)
            self._write_journal(skipped, is_single_label=is_single_label)

    def _read_journal(self) -> Changes:
        if not self.paths.journal.exists():
            return {}
        return CHANGES_ADAPTER.validate_python(read_json(self.paths.journal)["changes"])

    def _write_journal(self, changes: Changes, *, is_single_label: bool) -> None:
        with write_atomically(self.paths.journal) as temporary_path:
            write_json(temporary_path, {"is_single_label": is_single_label, "changes": changes})

    def _read_table(self) -> dict[str, Entry]:
        signature = get_file_signatures(self.paths.table)
        if signature != self._table_signature:
            self._table_entries = self._parse_table() if self.paths.table.exists() else {}
            self._table_signature = signature
        return self._table_entries

    def _parse_table(self) -> dict[str, Entry]:
        """Parse review.csv strictly, because the next write would drop whatever is not parsed."""
        table = read_sheet(self.paths.table)
        label_column = "label" if "label" in table.column_names else "labels"
        if sorted(table.column_names) != sorted(["sample_id", label_column, "origin"]):
            raise DataError(
                f"{self.paths.table} has the columns {table.column_names}; expected sample_id, "
                "label or labels, and origin. Rename the file, or restore it from git."
            )
        entries = {}
        for row in table.to_pylist():
            cell = row[label_column]
            try:
                labels = (
                    (cell,) if label_column == "label" else TAG_LIST_ADAPTER.validate_json(cell)
                )
                entry = Entry(labels, Origin(row["origin"]))
            except ValueError:
                raise DataError(
                    f"{self.paths.table} has an invalid row: {row}. `origin` must be one of "
                    f"{', '.join(Origin)}, and `labels` a JSON list. Correct or delete the row."
                ) from None
            if cell:
                entries[row["sample_id"]] = entry
        return entries

    def _write_table(self, entries: Mapping[str, Entry], *, is_single_label: bool) -> None:
        sample_ids = sorted(entries)
        label_lists = [entries[sample_id].labels or () for sample_id in sample_ids]
        if is_single_label and all(len(labels) == 1 for labels in label_lists):
            label_column = {"label": [labels[0] for labels in label_lists]}
        else:
            label_column = {
                "labels": [json.dumps(tags, ensure_ascii=False) for tags in label_lists]
            }
        origins = [str(entries[sample_id].origin) for sample_id in sample_ids]
        columns = {"sample_id": sample_ids} | label_column | {"origin": origins}
        table = pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))
        with write_atomically(self.paths.table) as temporary_path:
            write_sheet(temporary_path, table)
        self._table_entries = dict(entries)
        self._table_signature = get_file_signatures(self.paths.table)
