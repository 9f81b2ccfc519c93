"""Fingerprints: what a stage depends on that DVC cannot hash by itself.

The check stage writes one JSON file for each stage, which is a dependency of that stage:

- "code": the hash of each file in the import closure of stages/NAME.py. It does not depend on
  where the library is installed.
- "params": the stage's parameters. DVC reads them after the command, so it would record an edit
  that is saved as the command exits. The next check changes this copy, and the stage reruns.
- "listing", for scan: a signature of the input files, if DVC cannot hash them.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.storage import files
from ups.storage.code_digest import LIBRARY_DIRECTORY, hash_import_closure, locate_source_file

Fingerprint = dict[str, Any]


def get_fingerprint_directory(paths: ProjectPaths) -> Path:
    return paths.prepared / "fingerprints"


def get_library_link(paths: ProjectPaths) -> Path:
    """Return the path of the link to the library. Its parent is on each job's PYTHONPATH."""
    return paths.work / "library/ups"


def link_library(paths: ProjectPaths) -> None:
    """Link the project to this library. DVC hashes it through the link, as an output of check."""
    files.update_symlink(get_library_link(paths), LIBRARY_DIRECTORY)


def read_fingerprint(paths: ProjectPaths, stage: str) -> Fingerprint:
    """Return the stored fingerprint of a stage, or {} if it is missing or corrupt."""
    with suppress(OSError, ValueError):
        return json.loads((get_fingerprint_directory(paths) / f"{stage}.json").read_bytes())
    return {}


def hash_stage_code(stage: str, stages_directory: Path, previous: Fingerprint) -> dict[str, str]:
    """Hash the import closure of a stage. No source is parsed if `previous` is still valid."""
    hashes = previous.get("code", {})
    if hashes and not list_changed_code(hashes, stages_directory):
        return hashes
    return hash_import_closure([f"stages.{stage}"], stages_directory)


def list_changed_code(hashes: dict[str, str], stages_directory: Path) -> list[str]:
    """Return the names in `hashes` whose file is missing or has another hash."""
    changed_names = []
    for name, expected_hash in hashes.items():
        path = locate_source_file(name, stages_directory)
        if not path or not path.is_file() or files.hash_file(path) != expected_hash:
            changed_names.append(name)
    return changed_names


def get_nested_value(params: Any, key: str, default: Any = None) -> Any:
    """Return the value at a dotted key such as "generations.0.train", or `default`."""
    try:
        for part in key.split("."):
            params = params[int(part) if isinstance(params, list) else part]
    except (LookupError, TypeError, ValueError):
        return default
    return params
