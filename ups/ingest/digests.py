"""Content digests of files, cached by file status so that a label edit reads no sample again."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from ups.media.digests import UNREADABLE_DIGEST, hash_stream
from ups.progress import track_progress
from ups.storage.files import write_atomically

# "stamp" is the stored name of the four int64 values that stat_files returns.
CACHE_DTYPE = np.dtype([("stamp", "S32"), ("digest", "S32")])
SIZE_AND_MTIME = slice(1, 3)
CTIME = 3
# A file may change again within the resolution of its timestamps, so recent ones are not cached.
MIN_CACHED_AGE_NS = 2_000_000_000
FILES_PER_TASK = 64


def stat_files(root: Path, paths: list[str]) -> np.ndarray:
    """Return int64 (path_count, 4): inode, size, mtime and ctime. Zeros mean a failed stat."""

    def stat_file(path: str) -> tuple[int, ...]:
        try:
            stat = os.stat(f"{root}/{path}" if path else root)  # noqa: PTH116  (Path is slower)
        except OSError:
            return 0, 0, 0, 0
        return stat.st_ino % 2**63, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    return np.fromiter(map(stat_file, paths), np.dtype((np.int64, 4)), len(paths))


def hash_files(
    root: Path, paths: list[str], file_stats: np.ndarray, cache_path: Path, thread_count: int
) -> np.ndarray:
    """Return the (path_count,) digests as bytes. `file_stats` is from `stat_files`."""
    is_cacheable = file_stats[:, CTIME] < time.time_ns() - MIN_CACHED_AGE_NS
    entries = np.zeros(len(paths), CACHE_DTYPE)
    entries["stamp"] = file_stats.view("S32")[:, 0]
    with suppress(OSError, ValueError, EOFError, IndexError):
        cache = np.load(cache_path)
        nearest = cache[np.searchsorted(cache["stamp"], entries["stamp"]) % max(1, len(cache))]
        entries["digest"] = np.where(nearest["stamp"] == entries["stamp"], nearest["digest"], b"")

    def hash_batch(indices: np.ndarray) -> None:
        digests = [_hash_file(f"{root}/{paths[index]}") for index in indices.tolist()]
        entries["digest"][indices] = digests

    missing_indices = np.flatnonzero(entries["digest"] == b"")
    batches = np.array_split(missing_indices, 1 + len(missing_indices) // FILES_PER_TASK)
    with ThreadPoolExecutor(thread_count) as executor:
        list(track_progress(executor.map(hash_batch, batches), "scan", len(batches)))
    cache = entries[is_cacheable & (entries["digest"] != UNREADABLE_DIGEST.encode())]
    with write_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
        np.save(file, cache[np.argsort(cache["stamp"])])
    return entries["digest"]


def _hash_file(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return hash_stream(file)
    except OSError:
        return UNREADABLE_DIGEST
