"""Conversion of a release 0.1.0 project, whose stages/ and workflow/ contained the library."""

import logging
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ups.config.yaml_file import read_params
from ups.project.params_file import create_yaml_editor, dump_yaml
from ups.project.scaffold import copy_file, hash_optional_file, write_file
from ups.storage.files import hash_file, list_files, remove_path

logger = logging.getLogger("ups")
BACKUP_DIRECTORY_NAME = "edits-0.1.0"
DVC_CONFIG_NAME = ".dvc/config"
# Cluster profiles and conda environments are configuration, and are upgraded like other files.
CONFIG_PREFIXES = ("workflow/profiles/", "workflow/envs/")


def migrate_embedded_library(
    root: Path, digests: dict[str, str], template_files: dict[str, Path]
) -> set[str]:
    """Replace the project's code, and return the names of the files that were handled.

    Edited code imports modules that no longer exist, so it moves to BACKUP_DIRECTORY_NAME.

    Args:
        root: The project directory.
        digests: The digest of each file as release 0.1.0 wrote it.
        template_files: The source of each file of the installed version.
    """
    code_names = {name for name in digests | template_files if _is_code(name)}
    edited_names = [
        name
        for name in sorted(code_names)
        if _is_edited(root / name, digests.get(name), template_files.get(name))
    ]
    graph_text = _merge_user_stages(root, template_files, digests)
    for name in edited_names:
        backup_path = _back_up_file(root, name)
        logger.warning("Your edited %s is now %s.", name, backup_path.relative_to(root))
    for name in code_names:
        if name == "dvc.yaml":
            write_file(root / name, graph_text.encode())
        elif name in template_files:
            copy_file(template_files[name], root / name)
        else:
            (root / name).unlink(missing_ok=True)
    _remove_obsolete_packages(root, code_names, template_files)
    if edited_names:
        logger.warning(
            "The edits in %s/ NO LONGER TAKE EFFECT. Apply them again: to stages/, workflow/ and "
            "dvc.yaml in the project, or to the library in an editable install of ups-pipeline.",
            BACKUP_DIRECTORY_NAME,
        )
    if not (config_path := root / DVC_CONFIG_NAME).is_file():
        return code_names
    # Users add their remotes to this file. Hard links let damage to an output reach the cache.
    write_file(config_path, config_path.read_bytes().replace(b"hardlink,copy", b"reflink,copy"))
    return code_names | {DVC_CONFIG_NAME}


def _is_code(name: str) -> bool:
    is_source = name == "dvc.yaml" or name.startswith(("stages/", "workflow/"))
    return is_source and not name.startswith(CONFIG_PREFIXES)


def _is_edited(path: Path, recorded_digest: str | None, new_source: Path | None) -> bool:
    """A file that equals its new version was copied by an interrupted upgrade."""
    new_digest = hash_file(new_source) if new_source else None
    return hash_optional_file(path) not in (None, recorded_digest, new_digest)


def _back_up_file(root: Path, name: str) -> Path:
    digest = hash_file(root / name)
    backup_path = root / BACKUP_DIRECTORY_NAME / name
    if hash_optional_file(backup_path) not in (None, digest):
        backup_path = backup_path.with_name(f"{backup_path.name}.{digest[:6]}")
    copy_file(root / name, backup_path)
    return backup_path


def _merge_user_stages(root: Path, template_files: dict[str, Path], digests: dict[str, str]) -> str:
    """Return the new dvc.yaml with the stages that the user added to the old one."""
    text = template_files["dvc.yaml"].read_text(encoding="utf-8")
    if not (root / "dvc.yaml").is_file():
        return text
    graph = create_yaml_editor().load(text)
    old_stages = read_params(root / "dvc.yaml").get("stages", {})
    user_stages = {name: stage for name, stage in old_stages.items() if name not in graph["stages"]}
    removed_paths = _list_with_parents(digests) - _list_with_parents(template_files)
    for name, stage in user_stages.items():
        if missing_paths := removed_paths & {*map(str, stage.get("deps", []))}:
            logger.warning(
                "Your stage %s was left out of dvc.yaml, because it depends on %s. "
                "Port it to the `ups` package and add it again.",
                name,
                ", ".join(sorted(missing_paths)),
            )
        else:
            graph["stages"][name] = stage
            text = dump_yaml(graph)
            logger.info("Kept your stage %s in dvc.yaml.", name)
    return text


def _remove_obsolete_packages(
    root: Path, code_names: set[str], template_files: dict[str, Path]
) -> None:
    """Remove the emptied library directories, and report files that the user added to them."""
    obsolete_names = _list_with_parents(code_names) - _list_with_parents(template_files)
    for name in sorted(obsolete_names - code_names, reverse=True):
        user_files = list_files(root / name)
        if not user_files:
            remove_path(root / name)
        for path in user_files:
            if path.parent == root / name:
                logger.warning("Kept your %s, which UPS does not import.", path.relative_to(root))


def _list_with_parents(names: Iterable[str]) -> set[str]:
    return {str(path) for name in names for path in (name, *PurePosixPath(name).parents)}
