"""Outputs at paths that the user chooses. Only UPS's own, unedited output is ever overwritten.

The digest of each output is recorded in the user's cache directory, because a command may have no
project to write to. A lost record fails safe: the existing file then counts as the user's.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ups.errors import ProjectError
from ups.storage.files import hash_file, write_atomically


def check_overwritable(path: Path) -> None:
    """Raise ProjectError unless `path` is absent, an empty directory, or UPS's unedited output."""
    if not os.path.lexists(path) or (_is_real_directory(path) and not any(path.iterdir())):
        return
    with suppress(OSError):
        if _get_record_path(path).read_text() == _hash_output(path):
            return
    raise ProjectError(
        f"{path} exists, and UPS did not write it or it was edited since. It was not overwritten. "
        "Choose another --out, or delete it."
    )


@contextmanager
def write_output(path: Path, *, is_directory: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path`, if that is overwritable."""
    check_overwritable(path)
    if path.is_dir() and not is_directory:
        raise ProjectError(f"{path} is a directory, but this output is a file. Change --out.")
    try:
        with write_atomically(path) as temporary_path:
            yield temporary_path
            digest = _hash_output(temporary_path)
            check_overwritable(path)  # the user may have saved it in the meantime
    except OSError as error:
        raise ProjectError(f"Cannot write {path}: {error}") from None
    with suppress(OSError), write_atomically(_get_record_path(path)) as record_path:
        record_path.write_text(digest)


def _get_record_path(path: Path) -> Path:
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    path_digest = hashlib.sha256(bytes(path.parent.resolve() / path.name)).hexdigest()
    return cache_directory / "ups/outputs" / path_digest


def _hash_output(path: Path) -> str:
    """Hash a file, or the names and contents in a directory. UPS writes no symbolic links."""
    if path.is_symlink():
        return "link"
    if not path.is_dir():
        return hash_file(path)
    entries = [(child.name, _hash_output(child)) for child in sorted(path.iterdir())]
    return hashlib.sha256(repr(entries).encode()).hexdigest()


def _is_real_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
