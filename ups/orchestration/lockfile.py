"""Atomic updates of dvc.lock, and repair of the files that a killed DVC process left truncated."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ups.orchestration.internals import RWLOCK_PATH, is_valid_lockfile, read_lock_owners
from ups.storage import files

LOCKFILE_NAME = "dvc.lock"
LOCKFILE_HEADER = b"schema: '2.0'\nstages:\n"
ENTRY_START_PATTERN = re.compile(rb"^(?=  \S)", re.MULTILINE)


def write_lockfile_entry(root: Path, entry: str) -> None:
    """Replace or append one stage's entry. DVC would parse and format the whole file, in place."""
    path = root / LOCKFILE_NAME
    text = path.read_bytes() if path.exists() else b""
    header, *entries = ENTRY_START_PATTERN.split(text)
    terminated_entries = (item.rstrip() + b"\n" for item in (*entries, entry.encode()))
    entries_by_name = {item.splitlines()[0]: item for item in terminated_entries}
    with files.write_atomically(path) as temporary_path:
        header = header if entries else LOCKFILE_HEADER
        temporary_path.write_bytes(header + b"".join(entries_by_name.values()))


def repair_lockfile(root: Path) -> None:
    """Drop the truncated last entry of dvc.lock. The run cache restores the entries that are lost.

    The caller must hold DVC's lock.
    """
    path = root / LOCKFILE_NAME
    if not path.exists() or is_valid_lockfile(text := path.read_bytes()):
        return
    offsets = [match.start() for match in ENTRY_START_PATTERN.finditer(text)]
    if len(offsets) <= 1:
        path.unlink()
    elif is_valid_lockfile(text[: offsets[-1]]):
        os.truncate(path, offsets[-1])  # works on a full disk too


def repair_dvc_state(root: Path, run_cache_directory: Path) -> None:
    """Delete a truncated RWLock file and incomplete run cache entries, on which DVC fails.

    The caller must hold DVC's lock.
    """
    try:
        read_lock_owners(root)
    except ValueError:
        (root / RWLOCK_PATH).unlink()
    for entry_directory in run_cache_directory.glob("*/*"):
        for temporary_path in entry_directory.glob("*.tmp"):
            temporary_path.unlink()
        with suppress(OSError):
            entry_directory.rmdir()  # succeeds only if it is empty
