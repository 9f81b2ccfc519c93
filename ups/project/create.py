"""`ups init`: validate everything, then create the whole project or nothing."""

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ups.artifacts.paths import ProjectPaths
from ups.errors import ProjectError
from ups.project.initial_config import (
    DOWNLOAD_DIRECTORY,
    build_initial_config,
    download_dataset,
)
from ups.project.overrides import Overrides, Params, resolve_input_paths
from ups.project.params_file import render_params
from ups.project.repository import commit_files
from ups.project.scaffold import MANIFEST_NAME, list_template_files, render_manifest, write_file
from ups.project.scratch import (
    LINKED_DIRECTORIES,
    find_scratch_conflicts,
    get_scratch_directory,
    link_scratch_directory,
)
from ups.runtime.inputs import format_ignore_pattern
from ups.storage.files import link_or_copy, remove_path

logger = logging.getLogger("ups")
# Directories that UPS writes or that DVC tracks as code. No input may overlap one.
RESERVED_DIRECTORIES = (
    *LINKED_DIRECTORIES,
    "data/final",
    "logs",
    "models",
    "stages",
    "workflow",
)


def create_project(
    directory: Path,
    preset: str | None,
    overrides: Overrides,
    scratch: Path | None = None,
    *,
    gpu: bool | None = None,
) -> None:
    """Create a project in `directory`. See `ups.Project.create`."""
    root = directory.expanduser().resolve()
    paths = ProjectPaths(root)
    if paths.params.exists():
        raise ProjectError(
            f"{directory} already has a {paths.params.name}. To update its code, add --upgrade."
        )
    scratch_directory = get_scratch_directory(root, scratch) if scratch else None
    for path in filter(None, (root, scratch_directory)):
        if set("{}") & set(str(path)):
            raise ProjectError(
                f"{path} contains a brace, and DVC and Snakemake fail in such a directory. "
                "Choose a path without { and }. The data's path may contain them."
            )
    overrides = resolve_input_paths(overrides)
    _check_input_locations(overrides, root)
    config = build_initial_config(preset, overrides, gpu=gpu, labels_directory=root / "data/labels")
    model_sources = _relocate_local_models(config.params)
    ignored_paths = [*_make_inputs_relative(config.params, root), *model_sources]
    contents = _render_files(config.params, ignored_paths)
    model_links = {
        root / path: source for path, source in model_sources.items() if root / path != source
    }
    _check_conflicts(root, contents, scratch_directory, list(model_links))

    names = (*contents, *LINKED_DIRECTORIES, ".git", ".dvc/config.local", str(DOWNLOAD_DIRECTORY))
    storage_directory = scratch_directory or root
    with _rollback_on_error([*(root / name for name in names), *model_links, storage_directory]):
        if config.download:
            download_dataset(config.download, storage_directory / DOWNLOAD_DIRECTORY)
        for name, content in contents.items():
            write_file(root / name, content)
        for target, source in model_links.items():
            link_or_copy(source, target)
        if scratch_directory:
            link_scratch_directory(root, scratch_directory)
        if scratch_directory and config.download:
            (root / DOWNLOAD_DIRECTORY).symlink_to(scratch_directory / DOWNLOAD_DIRECTORY)
        commit_files(root, list(contents))
    config.log_messages()
    next_command = "snakemake --cores all" if config.has_labels else "ups review"
    logger.info("Created %s. Its settings are in params.yaml. Next:", directory)
    logger.info("  cd %s\n  %s", shlex.quote(str(directory)), next_command)


def _render_files(params: Params, ignored_paths: list[Path]) -> dict[str, bytes]:
    """Return the contents of every file of a new project, by relative path."""
    template_files = list_template_files()
    contents = {name: path.read_bytes() for name, path in template_files.items()}
    # `dvc exp run` would otherwise commit the samples and the weights to git.
    contents[".gitignore"] += "".join(map(format_ignore_pattern, ignored_paths)).encode()
    contents[MANIFEST_NAME] = render_manifest(template_files)
    contents["params.yaml"] = render_params(params).encode()
    return contents


def _check_input_locations(overrides: Overrides, root: Path) -> None:
    """Reject an input that contains, or is inside, a directory of the project's own."""
    for key in ("data.path", "data.labels"):
        if key not in overrides:
            continue
        input_path = Path(overrides[key])
        for name in RESERVED_DIRECTORIES:
            if (root / name).is_relative_to(input_path) or input_path.is_relative_to(root / name):
                raise ProjectError(
                    f"{key} ({input_path}) overlaps {root / name}, so the project would read its "
                    f"own files. Create the project in a new directory outside {input_path}, "
                    "such as `ups init project --data ...`."
                )


def _make_inputs_relative(params: Params, root: Path) -> list[Path]:
    """Make inputs inside `root` relative, so that it can move. Return those for .gitignore."""
    data = params["data"]
    for key in ("path", "labels"):
        if Path(data[key]).is_relative_to(root):
            data[key] = Path(data[key]).relative_to(root).as_posix()
    data_path = Path(data["path"])
    if data_path.is_absolute() or data_path.suffix == ".builtin":
        return []
    return [DOWNLOAD_DIRECTORY if data_path.is_relative_to(DOWNLOAD_DIRECTORY) else data_path]


def _relocate_local_models(params: Params) -> dict[Path, Path]:
    """Point model.name into models/, which DVC tracks, if it is a timm directory.

    Returns the source directory, keyed by its path in the project.
    """
    source = Path(params["model"]["name"]).expanduser().resolve()
    if not (source / "config.json").is_file():
        return {}
    target = Path("models", source.name)
    params["model"]["name"] = target.as_posix()
    return {target: source}


def _check_conflicts(
    root: Path, contents: dict[str, bytes], scratch_directory: Path | None, new_paths: list[Path]
) -> None:
    conflicts = [
        name
        for name, content in contents.items()
        if os.path.lexists(root / name)
        and not ((root / name).is_file() and (root / name).read_bytes() == content)
    ]
    conflicts += [str(path.relative_to(root)) for path in new_paths if path.exists()]
    # The first run replaces what it finds at its output paths.
    output_names = [name for name in RESERVED_DIRECTORIES if name.startswith("data/")]
    conflicts += [name for name in output_names if any((root / name).glob("*"))]
    if scratch_directory:
        conflicts += find_scratch_conflicts(root, scratch_directory)
    if conflicts:
        raise ProjectError(
            f"{root} has files that a project would overwrite: "
            f"{', '.join(dict.fromkeys(conflicts))}. Move them, or choose another directory."
        )


@contextmanager
def _rollback_on_error(paths: list[Path]) -> Iterator[None]:
    """On an exception, remove those of `paths` and their parents that did not exist before."""
    candidates = {candidate for path in paths for candidate in (path, *path.parents)}
    new_paths = {path for path in candidates if not os.path.lexists(path)}
    try:
        yield
    except BaseException as error:
        for path in new_paths:
            if path.parent not in new_paths and os.path.lexists(path):
                remove_path(path)
        if isinstance(error, OSError):
            raise ProjectError(f"Cannot create the project: {error}") from None
        raise
