"""`ups init --upgrade`: update the files that UPS copied, and preserve the user's edits."""

import logging
from pathlib import Path

import yaml

from ups.artifacts.paths import ProjectPaths
from ups.config.params import validate_params
from ups.config.yaml_file import read_params
from ups.errors import ProjectError
from ups.project.migration import migrate_embedded_library
from ups.project.params_file import add_missing_keys
from ups.project.scaffold import (
    MANIFEST_NAME,
    copy_file,
    has_embedded_library,
    hash_optional_file,
    list_template_files,
    read_manifest,
    render_manifest,
    write_file,
)
from ups.project.scratch import (
    find_scratch_conflicts,
    get_scratch_directory,
    link_scratch_directory,
)
from ups.storage.files import hash_file

logger = logging.getLogger("ups")
IGNORE_FILE_NAMES = (".gitignore", ".dvcignore")


def upgrade_project(directory: Path, scratch: Path | None = None) -> None:
    """Update the project in `directory` to the installed version. See `ups.Project.upgrade`."""
    root = directory.expanduser().resolve()
    if not (root / MANIFEST_NAME).is_file():
        raise ProjectError(f"{directory} has no {MANIFEST_NAME}, so `ups init` did not create it.")
    params_path = ProjectPaths(root).params
    read_params(params_path)  # reports a syntax error
    params_text, added_keys = add_missing_keys(params_path.read_text(encoding="utf-8"))
    validate_params(yaml.safe_load(params_text))
    if scratch:
        scratch_directory = get_scratch_directory(root, scratch)
        if conflicts := find_scratch_conflicts(root, scratch_directory):
            raise ProjectError(f"Move {', '.join(conflicts)} to {scratch_directory} first.")
        link_scratch_directory(root, scratch_directory)

    template_files = list_template_files()
    # ups.lock is an editable file, so its names are not trusted to stay inside the project.
    digests = {
        name: digest
        for name, digest in read_manifest(root).items()
        if (root / name).resolve().is_relative_to(root)
    }
    previous_digests = {name: hash_optional_file(root / name) for name in digests | template_files}
    migrated_names = set()
    if has_embedded_library(root):
        migrated_names = migrate_embedded_library(root, digests, template_files)
    for name in template_files.keys() - migrated_names:
        _update_file(root, name, template_files[name], digests.get(name))
    for name in sorted(digests.keys() - template_files.keys()):
        _remove_obsolete_file(root, name, digests[name])
    if added_keys:
        write_file(params_path, params_text.encode())
        logger.info("Added to params.yaml, at their defaults: %s.", ", ".join(added_keys))
    write_file(root / MANIFEST_NAME, render_manifest(template_files))
    changed_count = sum(
        hash_optional_file(root / name) != digest for name, digest in previous_digests.items()
    )
    logger.info("Updated %d files. Stages whose code changed will run again.", changed_count)


def _update_file(root: Path, name: str, source: Path, recorded_digest: str | None) -> None:
    """Replace an unedited file. Write the new version of an edited one beside it."""
    path = root / name
    current_digest = hash_optional_file(path)
    new_digest = hash_file(source)
    if current_digest == new_digest or (current_digest and new_digest == recorded_digest):
        return
    if current_digest in (None, recorded_digest):
        copy_file(source, path)
    elif name in IGNORE_FILE_NAMES:
        _append_missing_lines(source, path)
    else:
        new_path = path.with_name(f"{path.name}.new-{new_digest[:6]}")
        if not new_path.exists():
            copy_file(source, new_path)
        logger.warning("Kept your edited %s. Merge the new version from %s.", name, new_path.name)


def _append_missing_lines(source: Path, path: Path) -> None:
    lines = path.read_bytes().splitlines()
    missing_lines = [line for line in source.read_bytes().splitlines() if line not in lines]
    if missing_lines:
        write_file(path, b"\n".join([*lines, *missing_lines, b""]))


def _remove_obsolete_file(root: Path, name: str, recorded_digest: str) -> None:
    current_digest = hash_optional_file(root / name)
    if current_digest == recorded_digest:
        (root / name).unlink()
    elif current_digest:
        logger.warning("Kept your edited %s, which this version of UPS does not use.", name)
