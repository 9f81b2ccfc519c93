"""The files through which DVC sees the library and the samples. The check stage writes them."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.config.yaml_file import read_params
from ups.media.listing import walk_files
from ups.runtime.fingerprints import (
    Fingerprint,
    get_fingerprint_directory,
    get_nested_value,
    hash_stage_code,
    read_fingerprint,
)
from ups.storage import files


def compute_fingerprints(
    paths: ProjectPaths, params: dict[str, Any], listing_signature: str | None
) -> dict[str, Fingerprint]:
    """Return the fingerprint of each stage that lists one among its dependencies in dvc.yaml."""
    graph_path = paths.root / "dvc.yaml"
    definitions = read_params(graph_path)["stages"] if graph_path.exists() else {}
    directory = get_fingerprint_directory(paths).relative_to(paths.root)
    fingerprints: dict[str, Fingerprint] = {}
    for stage, definition in definitions.items():
        if f"{directory}/{stage}.json" not in definition.get("deps", ()):
            continue
        keys = [key for key in definition.get("params", ()) if isinstance(key, str)]
        fingerprints[stage] = {
            "code": hash_stage_code(stage, paths.root / "stages", read_fingerprint(paths, stage)),
            "params": {key: get_nested_value(params, key) for key in keys if "${" not in key},
        }
    if "scan" in fingerprints:
        fingerprints["scan"]["listing"] = listing_signature
    return json.loads(json.dumps(fingerprints, default=str))  # equal to what is read back


def write_fingerprints(directory: Path, fingerprints: dict[str, Fingerprint]) -> None:
    directory.mkdir()
    for stage, fingerprint in fingerprints.items():
        text = json.dumps(fingerprint, indent=1, sort_keys=True)
        (directory / f"{stage}.json").write_text(text + "\n", encoding="utf-8")


def link_data(paths: ProjectPaths, params: dict[str, Any]) -> str | None:
    """Link .ups/inputs/data.path, a dependency of the watch stage, to the samples.

    If DVC cannot hash the inputs, that path becomes a constant file instead.

    Returns:
        A signature of the inputs' names, sizes and mtimes if DVC cannot hash them, else None.
    """
    link = paths.work / "inputs/data.path"
    data_path = paths.root / params["data"]["path"]
    input_paths = (data_path, paths.root / params["data"]["labels"], paths.corrections)
    if all(is_hashable_by_dvc(str(path)) for path in input_paths if path.is_dir()):
        files.update_symlink(link, data_path.resolve())
        return None
    _replace_with_placeholder(link)
    return files.compute_cache_key([list(_stat_files(path)) for path in input_paths])


def _stat_files(root: Path) -> Iterator[tuple[str, int, int]]:
    for name in walk_files(root) if root.is_dir() else [""]:
        with suppress(OSError):  # a dangling link
            stat = (root / name).stat()
            yield name, stat.st_size, stat.st_mtime_ns


def is_hashable_by_dvc(directory: str) -> bool:
    """Return whether DVC sees each file that scan does.

    DVC skips links to directories and nested DVC repositories, and fails on a dangling link, a
    .dvcignore file and an unreadable file.
    """
    try:
        with os.scandir(directory) as iterator:
            entries = list(iterator)
    except OSError:
        return False
    for entry in entries:
        if entry.name in (".dvc", ".dvcignore"):
            return False
        if entry.is_dir(follow_symlinks=False):
            if not is_hashable_by_dvc(entry.path):
                return False
        elif not os.access(entry, os.R_OK) or not entry.is_file():
            return False
    return True


def get_volatile_marker(paths: ProjectPaths) -> Path:
    return paths.work / "inputs/volatile"


def update_volatile_marker(paths: ProjectPaths, *, is_volatile: bool) -> None:
    """Write the output of check that makes DVC rerun check every time if `is_volatile`.

    `always_changed` in dvc.yaml cannot be conditional. A link to dvc.lock has the same effect,
    because recording that file's hash in it changes the hash.
    """
    marker = get_volatile_marker(paths)
    if is_volatile:
        lockfile_path = paths.root.resolve() / "dvc.lock"
        if not lockfile_path.exists():
            lockfile_path.write_text("schema: '2.0'\n")
        files.update_symlink(marker, lockfile_path)
    else:
        _replace_with_placeholder(marker)


def _replace_with_placeholder(path: Path) -> None:
    if path.is_symlink() or not path.exists():
        with files.write_atomically(path) as temporary_path:
            temporary_path.write_text("Placeholder for a symbolic link.\n")
