"""Scratch storage: intermediate outputs and caches outside the project directory."""

import hashlib
import subprocess
import sys
from pathlib import Path

from ups.errors import ProjectError

# .ups holds checkpoints and weights, and .snakemake holds conda environments.
LINKED_DIRECTORIES = (
    ".ups",
    ".snakemake",
    "data/prepared",
    "data/runs",
    "data/held",
    "data/chosen",
)


def get_scratch_directory(root: Path, scratch_root: Path) -> Path:
    """Return the project's own directory under `scratch_root`, which projects may share."""
    path_digest = hashlib.sha256(bytes(root)).hexdigest()[:8]
    return scratch_root.expanduser().resolve() / f"{root.name}-{path_digest}"


def find_scratch_conflicts(root: Path, scratch_directory: Path) -> list[str]:
    """Return the existing directories that a link to `scratch_directory` would replace."""
    return [
        name
        for name in LINKED_DIRECTORIES
        if (root / name).exists() and (root / name).resolve() != scratch_directory / name
    ]


def link_scratch_directory(root: Path, scratch_directory: Path) -> None:
    """Link LINKED_DIRECTORIES to `scratch_directory`, and configure DVC's cache there."""
    for name in (*LINKED_DIRECTORIES, ".ups/weights"):
        (scratch_directory / name).mkdir(parents=True, exist_ok=True)
    for name in LINKED_DIRECTORIES:
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(scratch_directory / name)
    # With hard links, large intermediate outputs are stored once.
    options = {"cache.dir": str(scratch_directory / "cache"), "cache.type": "hardlink,copy"}
    for key, value in options.items():
        command = [sys.executable, "-m", "dvc", "config", "--local", key, value]
        result = subprocess.run(command, cwd=root, capture_output=True, text=True)
        if result.returncode:
            raise ProjectError(f"Cannot set DVC's {key}: {result.stderr.strip()}")
