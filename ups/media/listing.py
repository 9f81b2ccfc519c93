"""Directory traversal, and classification of files by extension."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ups.errors import DataError

MediaKind = Literal["image", "video", "embedding"]
IMAGE_EXTENSIONS = (
    *("jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif", "avif"),
    *("heic", "heif", "hif", "ppm", "pgm", "pbm", "pnm"),
)
VIDEO_EXTENSIONS = ("avi", "mp4", "m4v", "mov", "webm", "mkv", "mpg", "mpeg", "wmv", "flv", "3gp")
MEDIA_KIND_BY_EXTENSION: dict[str, MediaKind] = {
    **dict.fromkeys(IMAGE_EXTENSIONS, "image"),
    **dict.fromkeys(VIDEO_EXTENSIONS, "video"),
}
IGNORED_FILE_NAMES = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")
IGNORED_PREFIXES = (".", "~$")  # hidden files, and the lock files of Microsoft Office


def walk_files(root: Path) -> list[str]:
    """Return the sorted relative paths of the files under `root`, following symbolic links.

    Hidden files are omitted. A dangling link is listed, so that it can be reported as unreadable.
    """
    relative_paths: list[str] = []

    def visit_directory(directory: Path, prefix: str, ancestors: frozenset[Path]) -> None:
        resolved = directory.resolve()
        if resolved in ancestors:
            return
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.name.startswith(IGNORED_PREFIXES) or entry.name in IGNORED_FILE_NAMES:
                    continue
                # os.path.isdir, unlike DirEntry.is_dir, does not raise on a link to itself.
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                    child_prefix = f"{prefix}{entry.name}/"
                    visit_directory(directory / entry.name, child_prefix, ancestors | {resolved})
                elif entry.is_symlink() or entry.is_file():
                    relative_paths.append(prefix + entry.name)

    try:
        visit_directory(root, "", frozenset())
    except OSError as error:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}.") from None
    return sorted(relative_paths)


def get_extension(path: str) -> str:
    """Return the lower-case extension without its dot, or an empty string."""
    _, separator, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if separator else ""


def get_media_kind(path: str) -> MediaKind | None:
    return MEDIA_KIND_BY_EXTENSION.get(get_extension(path))


def find_most_common_kind(paths: Iterable[str]) -> MediaKind | None:
    """Return the most frequent kind. Video wins a tie, since each clip may have a thumbnail."""
    counts = Counter(filter(None, map(get_media_kind, paths)))
    return max(counts, key=lambda kind: (counts[kind], kind == "video"), default=None)
