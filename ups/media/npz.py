"""Arrays in a .npz file, read one sample at a time so that they need not fit in memory."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ups.errors import DataError
from ups.media.array_layout import infer_array_layout
from ups.media.array_split import SPLIT_ALIASES, ArraySplit

SAMPLE_ARRAY_NAMES = ("x", "images", "image", "data", "embeddings", "features", "clips", "videos")
FIELD_BY_ARRAY_NAME = {
    **dict.fromkeys(SAMPLE_ARRAY_NAMES, "samples"),
    **dict.fromkeys(("y", "labels", "label", "targets", "target"), "labels"),
    **dict.fromkeys(("ids", "id", "sample_id", "sample_ids", "filenames", "paths"), "ids"),
    **dict.fromkeys(("groups", "group"), "groups"),
    **dict.fromkeys(("splits", "split"), "splits"),
    **dict.fromkeys(("classes", "class_names", "label_names", "target_names"), "classes"),
}


class NpyReader:
    """Reads ranges of rows of one archive member, which np.load would read entirely."""

    def __init__(self, archive: ZipFile, member: str) -> None:
        self._file = archive.open(member)
        if np.lib.format.read_magic(self._file) == (1, 0):
            header = np.lib.format.read_array_header_1_0(self._file)
        else:
            header = np.lib.format.read_array_header_2_0(self._file)
        self.shape, is_column_major, self.dtype = header
        if self.dtype.hasobject or not self.shape:
            raise ValueError("it holds Python objects or a scalar; save names with .astype(str)")
        self._data_offset = self._file.tell()
        self._row_byte_count = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._array = None
        if is_column_major:
            self._array = np.frombuffer(self._file.read(), self.dtype).reshape(
                self.shape, order="F"
            )

    def read_rows(self, start: int, row_count: int) -> np.ndarray:
        if self._array is not None:
            return self._array[start : start + row_count]
        offset = self._data_offset + start * self._row_byte_count
        if self._file.tell() != offset:
            self._file.seek(offset)
        content = self._file.read(row_count * self._row_byte_count)
        return np.frombuffer(content, self.dtype).reshape(row_count, *self.shape[1:])


def read_npz(path: Path) -> tuple[list[ArraySplit], list[str]]:
    """Return the splits of a .npz file, and the names of the arrays that were ignored."""
    with _translate_errors(str(path)):
        archive = ZipFile(path)
    members_by_split, ignored_members = _classify_members(archive)
    shared_classes = members_by_split.get("", {}).get("classes")
    splits = []
    for split_name, members in sorted(members_by_split.items()):
        if "samples" in members:
            shared_members = {"classes": shared_classes} if shared_classes else {}
            splits.append(_read_split(archive, split_name, members | shared_members))
        else:
            ignored_members += [member for field, member in members.items() if field != "classes"]
    splits = [split for split in splits if split.sample_count]
    if not splits:
        raise DataError(
            f"{path} holds no samples. Name its arrays x and y, or x_train, y_train, x_unlabelled "
            f"and so on. Found: {', '.join(archive.namelist())}."
        )
    return splits, [member.removesuffix(".npy") for member in ignored_members]


@contextmanager
def _translate_errors(location: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot read {location}: {error}.") from None


def _classify_members(archive: ZipFile) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Return the member for each split and field, and the members with no recognized name."""
    members_by_split: dict[str, dict[str, str]] = defaultdict(dict)
    ignored_members = []
    for member in archive.namelist():
        words = re.split(r"[_\W]+", member.removesuffix(".npy").lower())
        split_name = next((word for word in words if word in SPLIT_ALIASES), "")
        field = FIELD_BY_ARRAY_NAME.get("_".join(word for word in words if word != split_name))
        if field is None and len(archive.namelist()) > 1:
            ignored_members.append(member)
            continue
        existing_member = members_by_split[split_name].setdefault(field or "samples", member)
        if existing_member != member:
            raise DataError(
                f"{archive.filename} has both {existing_member} and {member}. Keep one."
            )
    return members_by_split, ignored_members


def _read_split(archive: ZipFile, split_name: str, members: dict[str, str]) -> ArraySplit:
    location = f"{members['samples']} in {archive.filename}"
    with _translate_errors(location):
        reader = NpyReader(archive, members["samples"])
        layout = infer_array_layout(reader.shape[1:], reader.dtype)
    sample_count = reader.shape[0]

    def read_sample(index: int) -> np.ndarray:
        with _translate_errors(location):
            return layout.convert_sample(reader.read_rows(index, 1)[0])

    annotations: dict[str, Any] = {
        field: _read_annotation(archive, member, field, sample_count)
        for field, member in members.items()
        if field != "samples"
    }
    return ArraySplit(
        split_name,
        sample_count,
        read_sample,
        kind=layout.kind,
        embedding_dim=layout.embedding_dim,
        is_uint8=reader.dtype == np.uint8,
        **annotations,
    )


def _read_annotation(archive: ZipFile, member: str, field: str, sample_count: int) -> np.ndarray:
    with _translate_errors(f"{member} in {archive.filename}"):
        reader = NpyReader(archive, member)
        array = np.array(reader.read_rows(0, reader.shape[0]))
        if field != "classes" and len(array) != sample_count:
            raise ValueError(f"it has {len(array)} rows for {sample_count} samples")
        if array.shape[1:] == (1,):
            array = array[:, 0]
        if array.ndim > (2 if field == "labels" else 1):
            raise ValueError(f"its shape {reader.shape} has too many dimensions")
        return np.strings.decode(array) if array.dtype.kind == "S" else array
