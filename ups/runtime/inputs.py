"""Checks and links for the inputs that the user provides."""

import re
from pathlib import Path
from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.errors import ConfigError

INPUT_KEYS = ("path", "labels")


def require_inputs(paths: ProjectPaths, params: dict[str, Any]) -> None:
    """Raise ConfigError if data.path or data.labels is missing, or is a pipeline output."""
    for key in INPUT_KEYS:
        value = params["data"].get(key, "")
        path = paths.root / value
        if not path.exists():
            raise ConfigError(f"data.{key}: {value} is missing. If it has moved, edit params.yaml.")
        if path.resolve().is_relative_to(paths.final.directory.resolve()):
            corrections = paths.corrections.relative_to(paths.root)
            raise ConfigError(
                f"data.{key}: {value} is an output of the pipeline. Copy it to {corrections}/, "
                f"which is always read, and restore the previous value of data.{key}."
            )


def link_workspace_inputs(paths: ProjectPaths, params: dict[str, Any], workspace: Path) -> None:
    """Link the inputs that git does not track into the temporary checkout of an experiment.

    Args:
        paths: The checkout that `dvc exp run --temp` or `--queue` has made.
        params: The experiment's parameters.
        workspace: The root of the project that the experiment was started from.
    """
    root = paths.root.resolve()
    if not root.is_relative_to((workspace / ".dvc/tmp").resolve()):
        return
    workspace_paths = ProjectPaths(workspace)
    sources = [workspace / params["data"][key] for key in INPUT_KEYS]
    for source in (*sources, workspace_paths.models, workspace_paths.corrections):
        if source.is_relative_to(workspace):
            _link_missing_files(source, root / source.relative_to(workspace), root)


def _link_missing_files(source: Path, link: Path, root: Path) -> None:
    if link.is_dir() and not link.is_symlink():
        for child in sorted(source.glob("[!.]*")):
            _link_missing_files(child, link / child.name, root)
    elif source.exists() and not link.exists() and not link.is_symlink():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source.resolve())
        # DVC commits each dependency to the experiment. Applying a committed link would replace
        # the user's file with a link to itself.
        exclude_path = root / ".git/info/exclude"
        if exclude_path.parent.is_dir():
            with exclude_path.open("a", encoding="utf-8") as file:
                file.write(format_ignore_pattern(link.relative_to(root)))


def format_ignore_pattern(path: Path) -> str:
    """Return the .gitignore line that matches exactly `path`, relative to the repository root."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.as_posix()) + "\n"
