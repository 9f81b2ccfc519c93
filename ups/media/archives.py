"""Sources that hold many samples: .npz, Parquet and WebDataset shards, CIFAR and the digits."""

import os
import re
from pathlib import Path

import numpy as np

from ups.config.data import DataConfig
from ups.errors import DataError
from ups.media import cifar
from ups.media.array_split import ArraySplit
from ups.media.intensity import apply_curve
from ups.media.listing import walk_files
from ups.media.npz import read_npz
from ups.media.parquet import is_parquet_shard, read_parquet_shards
from ups.media.webdataset import TAR_SUFFIXES, is_webdataset_shard, read_webdataset_shards

DIGITS_FILE_NAME = "digits.builtin"
DIGITS_WHITE_LEVEL = 16
DIGITS_TEST_STRIDE = 5
CIFAR_ARCHIVE_PATTERN = re.compile(r"cifar-10[^/]*\.tar\.gz$")
SUPPORTED_ARCHIVES = ".npz file, Parquet file with image bytes, WebDataset shard or CIFAR archive"


def is_shard(path: Path) -> bool:
    """Return whether `path` is a Parquet or tar file that holds encoded images or clips."""
    return is_parquet_shard(path) or is_webdataset_shard(path)


def find_archive(root: Path, paths: list[str]) -> str:
    """Return the relative path of the archive among `paths`, the files under `root`.

    The archive of a set of shards is their common directory.
    """
    candidates = (
        [str(Path(path).parent) for path in paths if Path(path).name in cifar.CLASS_FILE_NAMES]
        or [path for path in paths if CIFAR_ARCHIVE_PATTERN.search(path)]
        or [path for path in paths if path.lower().endswith(".npz")]
    )
    if len(candidates) > 1:
        raise DataError(f"data.path: {root} holds {', '.join(candidates[:5])}. Set it to one.")
    if candidates:
        return candidates[0]
    if any(is_shard(root / path) for path in paths):
        return os.curdir
    raise DataError(f"data.path: {root} holds no images, clips, {SUPPORTED_ARCHIVES}.")


def read_archive(
    path: Path, config: DataConfig | None = None
) -> tuple[list[ArraySplit], list[str]]:
    """Return the splits of an archive, and the names of the arrays or fields that were ignored.

    Args:
        path: An archive file, or a directory of shards or of unpacked CIFAR files.
        config: Names the annotation columns of shards. Without it, shards are read unannotated.
    """
    if path.name == DIGITS_FILE_NAME:
        return [_load_digits()], []
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    is_unpacked_cifar = any((path / name).is_file() for name in cifar.CLASS_FILE_NAMES)
    if not is_unpacked_cifar:
        root = path if path.is_dir() else path.parent
        names = walk_files(path) if path.is_dir() else [path.name]
        if shard_names := [name for name in names if is_parquet_shard(root / name)]:
            return read_parquet_shards(root, shard_names, config)
        if shard_names := [name for name in names if is_webdataset_shard(root / name)]:
            return read_webdataset_shards(root, shard_names, config)
    if is_unpacked_cifar or path.name.endswith(TAR_SUFFIXES):
        return cifar.read_cifar(path), []
    raise DataError(f"data.path: {path} is not a directory of samples, a {SUPPORTED_ARCHIVES}.")


def _load_digits() -> ArraySplit:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = apply_curve(digits.images, (0, DIGITS_WHITE_LEVEL))
    splits = np.full(len(images), "train")
    splits[np.argsort(digits.target, kind="stable")[::DIGITS_TEST_STRIDE]] = "test"
    ids = np.array([f"digit{index:04}" for index in range(len(images))])
    return ArraySplit("", len(images), images.__getitem__, digits.target, ids=ids, splits=splits)
