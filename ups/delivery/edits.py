"""Backups of delivered tables that a user has edited in place."""

import logging
import shutil
from pathlib import Path

from ups.artifacts.paths import ProjectPaths
from ups.storage.files import hash_file, write_atomically

logger = logging.getLogger("ups")


def back_up_edited_table(path: Path, replacement_path: Path, paths: ProjectPaths) -> None:
    """Copy `path` to data/edited unless UPS wrote its contents, and record the replacement."""
    marker_directory = paths.work / "written"  # an empty file for the hash of each written table
    marker_directory.mkdir(parents=True, exist_ok=True)
    (marker_directory / hash_file(replacement_path)).touch()
    if not path.exists() or (marker_directory / (digest := hash_file(path))).exists():
        return
    backup_path = paths.edited / f"{path.stem}-{digest[:8]}.csv"
    with write_atomically(backup_path) as temporary_path:
        shutil.copyfile(path, temporary_path)
    logger.info(
        "%s was edited, and is saved as %s. Move that file to %s to apply the edits.",
        path,
        backup_path,
        paths.corrections,
    )
