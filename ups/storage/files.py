"""Atomic writes, hard links and content hashes."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def get_temporary_path(path: Path) -> Path:
    """Return the name under which `path` is written. .dvcignore excludes its suffix."""
    return path.with_name(path.name + ".ups-partial")


def remove_path(path: Path) -> None:
    """Remove a file, a symbolic link or a directory tree, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def commit_temporary_path(path: Path) -> None:
    """Rename the temporary file or directory of `path` to `path`."""
    temporary_path = get_temporary_path(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    temporary_path.replace(path)
    remove_path(temporary_path)  # rename(2) is a no-op for two hard links to one inode


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    temporary_path = get_temporary_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_path(temporary_path)
    try:
        yield temporary_path
        commit_temporary_path(path)
    finally:
        remove_path(temporary_path)


def link_or_copy(source: Path, target: Path) -> None:
    """Hard-link a file, or each file of a directory. Copy where linking fails."""
    if source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            link_or_copy(child, target / child.name)
        return
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copyfile(source, target)


def update_symlink(link: Path, target: Path) -> None:
    """Atomically make `link` a symbolic link to `target`, unless it already is one."""
    if not link.is_symlink() or link.readlink() != target:
        with write_atomically(link) as temporary_path:
            temporary_path.symlink_to(target)


def hash_file(path: Path) -> str:
    """Return the first 128 bits of the file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def compute_cache_key(*parts: object) -> str:
    """Hash the contents of each `Path` in `parts` and the `repr` of each other value."""
    state = [
        [hash_file(file) for file in list_files(part)] if isinstance(part, Path) else repr(part)
        for part in parts
    ]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def list_files(path: Path) -> list[Path]:
    """Return the sorted files under a directory, without bytecode, or the file `path` itself."""
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in candidates if file.is_file() and "__pycache__" not in file.parts]
