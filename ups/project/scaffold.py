"""The files that `ups init` copies into a project, and ups.lock, which records their digests."""

import json
import shutil
from pathlib import Path

from ups.artifacts.tables import read_json
from ups.storage.files import hash_file, list_files, write_atomically

_WHEEL_TEMPLATE = Path(__file__).resolve().with_name("template")
# A source checkout is its own template.
TEMPLATE_DIRECTORY = _WHEEL_TEMPLATE if _WHEEL_TEMPLATE.is_dir() else _WHEEL_TEMPLATE.parents[2]
TEMPLATE_PATTERNS = (
    "stages",
    "workflow",
    "studies/*.yaml",
    "dvc.yaml",
    ".dvcignore",
    ".gitignore",
    ".dvc/config",
    ".dvc/.gitignore",
    "data/digits.builtin",
    "data/labels/README.md",
    "data/corrections/README.md",
    "models/README.md",
)
MANIFEST_NAME = "ups.lock"


def list_template_files(directory: Path = TEMPLATE_DIRECTORY) -> dict[str, Path]:
    """Return each template file in `directory`, keyed by its path relative to a project."""
    return {
        path.relative_to(directory).as_posix(): path
        for pattern in TEMPLATE_PATTERNS
        for match in sorted(directory.glob(pattern))
        for path in list_files(match)
    }


def render_manifest(template_files: dict[str, Path]) -> bytes:
    """Return the contents of ups.lock, by which an upgrade detects edited files."""
    digests = {name: hash_file(path) for name, path in template_files.items()}
    return json.dumps({"format": 1, "files": digests}, indent=1).encode() + b"\n"


def read_manifest(root: Path) -> dict[str, str]:
    """Return the digest that each file had when it was copied into the project at `root`."""
    return read_json(root / MANIFEST_NAME)["files"]


def has_embedded_library(root: Path) -> bool:
    """Return whether the project has release 0.1.0's layout, with the library inside stages/."""
    return (root / MANIFEST_NAME).is_file() and "stages/cli/main.py" in read_manifest(root)


def write_file(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def copy_file(source: Path, target: Path) -> None:
    """Copy the contents without the mode, since an installed file may be read-only."""
    with write_atomically(target) as temporary_path:
        shutil.copyfile(source, temporary_path)


def hash_optional_file(path: Path) -> str | None:
    return hash_file(path) if path.is_file() else None
