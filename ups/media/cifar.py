"""CIFAR-10 and CIFAR-100 as their authors publish them: Python or binary, packed or unpacked."""

import io
import pickle
import re
import tarfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ups.errors import DataError
from ups.media.array_split import ArraySplit

BATCH_NAME_PATTERN = re.compile(r"(data_batch_\d|test_batch|train|test)(\.bin)?")
CLASS_FILE_NAMES = ("batches.meta", "meta", "batches.meta.txt", "fine_label_names.txt")
MAX_MEMBER_BYTES = 2**28  # the largest official file has 155 MB
IMAGE_SHAPE = (3, 32, 32)
IMAGE_BYTE_COUNT = 3 * 32 * 32
PARSER_ERRORS = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError),
    *(tarfile.TarError, zlib.error, pickle.UnpicklingError),
)


class _ArrayStub:
    """Replaces NumPy's classes during unpickling, and keeps only the array's bytes."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.content = state[-1]


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.split(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _ArrayStub
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which CIFAR does not use")


def read_cifar(path: Path) -> list[ArraySplit]:
    """Return the train and test splits of a CIFAR directory or tar file."""
    try:
        members = _read_members(path)
        class_file_name = next((name for name in CLASS_FILE_NAMES if name in members), None)
        if class_file_name is None:
            raise DataError(f"{path} is not a CIFAR archive. Unpack it and give its directory.")
        classes = _parse_classes(class_file_name, members[class_file_name])
        return [_pop_split(members, split_name, classes) for split_name in ("train", "test")]
    except PARSER_ERRORS as error:
        raise DataError(f"Cannot read {path} as CIFAR: {error}.") from None


def _is_cifar_member(name: str, byte_count: int) -> bool:
    is_known_name = name in CLASS_FILE_NAMES or bool(BATCH_NAME_PATTERN.fullmatch(name))
    return is_known_name and byte_count < MAX_MEMBER_BYTES


def _read_members(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return {
            file.name: file.read_bytes()
            for file in path.iterdir()
            if file.is_file() and _is_cifar_member(file.name, file.stat().st_size)
        }
    with tarfile.open(path, "r|*") as archive:
        return {
            name: file.read()
            for member in archive
            if member.isfile() and _is_cifar_member(name := Path(member.name).name, member.size)
            if (file := archive.extractfile(member))
        }


def _pop_split(members: dict[str, bytes], split_name: str, classes: np.ndarray) -> ArraySplit:
    """Parse the batches of a split, removing them from `members` to release their memory."""
    batches = [
        _parse_batch(name, members.pop(name))
        for name in sorted(members)
        if name not in CLASS_FILE_NAMES and ("test" in name) == (split_name == "test")
    ]
    pixels, labels = map(np.concatenate, zip(*batches, strict=True))
    images = pixels.reshape(len(labels), *IMAGE_SHAPE).transpose(0, 2, 3, 1)
    return ArraySplit(split_name, len(images), images.__getitem__, labels, classes)


def _unpickle_dict(content: bytes) -> dict[bytes, Any]:
    return _RestrictedUnpickler(io.BytesIO(content), encoding="bytes").load()


def _parse_classes(name: str, content: bytes) -> np.ndarray:
    if name.endswith(".txt"):
        return np.array(content.decode().split())
    metadata = _unpickle_dict(content)
    return np.array(metadata.get(b"fine_label_names") or metadata[b"label_names"]).astype(str)


def _parse_batch(name: str, content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened pixels and the labels."""
    if name.endswith(".bin"):
        label_byte_count = 1 if "batch" in name else 2  # CIFAR-100: the coarse label, then the fine
        records = np.frombuffer(content, np.uint8).reshape(-1, label_byte_count + IMAGE_BYTE_COUNT)
        return records[:, label_byte_count:].ravel(), records[:, label_byte_count - 1]
    batch = _unpickle_dict(content)
    labels = batch.get(b"fine_labels") or batch[b"labels"]
    return np.frombuffer(batch[b"data"].content, np.uint8), np.array(labels)
