"""data/rounds.csv: the results of each run that the review page has shown."""

from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from ups.spreadsheets.reader import read_sheet
from ups.spreadsheets.writer import write_sheet
from ups.storage.files import write_atomically


def read_rounds(path: Path) -> list[dict[str, str]]:
    """Return the rounds, oldest first. An unknown value is an empty string."""
    return read_sheet(path).to_pylist() if path.exists() else []


def append_round(path: Path, results: dict[str, Any]) -> None:
    """Append a round, unless its results equal those of the last one."""
    accuracy = results["pool_accuracy"] or {}
    row = {"labels": str(results["label_count"])}
    for key, column in (("estimate", "accuracy"), ("low", "low"), ("high", "high")):
        row[column] = "" if accuracy.get(key) is None else f"{accuracy[key]:.4f}"
    row |= {"accepted": str(results["accepted_count"]), "pool": str(results["pool_count"])}
    rounds = read_rounds(path)
    if rounds and row.items() <= rounds[-1].items():
        return
    timestamp = datetime.now().astimezone().isoformat(timespec="seconds")
    with write_atomically(path) as temporary_path:
        write_sheet(temporary_path, pa.Table.from_pylist([*rounds, {"time": timestamp} | row]))
