"""Support for output directories that are symbolic links to scratch storage.

DVC refuses an output unless the .gitignore beside it resolves to a path inside the repository,
even if git already ignores the output. Each such directory gets a link to the project's own.
"""

from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.storage.files import update_symlink


def link_gitignores(paths: ProjectPaths, params: dict[str, Any]) -> None:
    root = paths.root.resolve()
    directories = [paths.prepared, paths.chosen_root]
    for seed in params["seeds"]:
        directories += [paths.get_seed_directory(seed), paths.get_ground_truth_path(seed).parent]
        for generation in range(len(params["generations"]) + 1):
            directories.append(paths.get_training_manifest_path(seed, generation).parent)
    for directory in directories:
        if not directory.resolve().is_relative_to(root):
            update_symlink(directory / ".gitignore", root / ".gitignore")
