"""WebDataset shards: tar files whose members form one sample if they share a name up to a dot."""

import json
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from ups.config.data import DataConfig
from ups.errors import DataError
from ups.media.array_split import ArraySplit
from ups.media.listing import find_most_common_kind, get_media_kind
from ups.media.shards import group_shards_by_split, read_annotations, select_sample_ids

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
CLASS_INDEX_EXTENSIONS = ("cls", "cls2", "class")
PROBED_MEMBER_COUNT = 32
MAX_ANNOTATION_BYTES = 2**20


@dataclass
class Record:
    """The members of one sample."""

    shard_name: str
    media: list[tarfile.TarInfo] = field(default_factory=list)
    annotations: dict[str, Any] = field(default_factory=dict)


class MemberReader:
    """Reads the media member of each record, keeping the most recent shard open."""

    def __init__(self, root: Path, records: list[Record]) -> None:
        self._locations = [(root / record.shard_name, record.media[0]) for record in records]
        self._open_path: Path | None = None
        self._stack = ExitStack()

    def read_sample(self, index: int) -> bytes:
        path, member = self._locations[index]
        with _translate_errors(path):
            if path != self._open_path:
                self._stack.close()
                self._archive = self._stack.enter_context(tarfile.open(path))  # noqa: SIM115
                self._open_path = path
            return _read_member(self._archive, member)

    def __del__(self) -> None:
        self._stack.close()


def is_webdataset_shard(path: Path) -> bool:
    """Return whether `path` is a tar file with an image or clip among its first members."""
    if not path.name.lower().endswith(TAR_SUFFIXES):
        return False
    with _translate_errors(path), tarfile.open(path) as archive:
        members = islice(filter(tarfile.TarInfo.isfile, archive), PROBED_MEMBER_COUNT)
        return any(get_media_kind(member.name) for member in members)


def read_webdataset_shards(
    root: Path, shard_names: list[str], config: DataConfig | None
) -> tuple[list[ArraySplit], list[str]]:
    """Return one split for each split name in the paths, and the ignored fields."""
    splits = []
    ignored_fields: set[str] = set()
    for split_name, names in group_shards_by_split(shard_names).items():
        records = [record for name in names for record in _read_records(root, name)]
        kind = find_most_common_kind(member.name for record in records for member in record.media)
        for record in records:
            record.media = [
                member for member in record.media if get_media_kind(member.name) == kind
            ]
        records = [record for record in records if record.media]
        if kind is None:
            continue
        _check_one_medium_each(root, records)
        member_names: list[str | None] = [record.media[0].name for record in records]
        qualified_names: list[str | None] = [
            f"{record.shard_name}/{record.media[0].name}" for record in records
        ]
        fields: dict[str, Any] = {
            "ids": select_sample_ids(split_name, member_names, qualified_names)
        }
        if config is not None:
            annotations, unused_fields = read_annotations(_build_table(records), {}, config)
            fields |= annotations
            ignored_fields.update(unused_fields)
        reader = MemberReader(root, records)
        splits.append(ArraySplit(split_name, len(records), reader.read_sample, kind=kind, **fields))
    return splits, sorted(ignored_fields)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise DataError(f"Cannot read {path} as a tar archive: {reason}.") from None


def _read_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    assert file is not None  # only regular files are listed
    return file.read()


def _read_records(root: Path, shard_name: str) -> list[Record]:
    records: dict[tuple[str, str], Record] = {}
    with _translate_errors(root / shard_name), tarfile.open(root / shard_name) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            member.name = member.name.removeprefix("./")
            directory, _, file_name = member.name.rpartition("/")
            key, _, extension = file_name.partition(".")
            if not key:  # a hidden file
                continue
            record = records.setdefault((directory, key), Record(shard_name))
            if get_media_kind(file_name):
                record.media.append(member)
            elif member.size <= MAX_ANNOTATION_BYTES:
                record.annotations |= _parse_annotation(extension, _read_member(archive, member))
    return list(records.values())


def _parse_annotation(extension: str, content: bytes) -> dict[str, Any]:
    """Return the fields of a member. A JSON object contributes each of its keys."""
    if extension == "json":
        value = json.loads(content)
        return value if isinstance(value, dict) else {extension: value}
    if extension in (*CLASS_INDEX_EXTENSIONS, "txt", "label", "group"):
        name = "cls" if extension in CLASS_INDEX_EXTENSIONS else extension
        return {name: content.decode().strip()}
    return {extension: None}


def _check_one_medium_each(root: Path, records: list[Record]) -> None:
    for record in records:
        if len(record.media) > 1:
            names = ", ".join(member.name for member in record.media[:3])
            raise DataError(
                f"{root / record.shard_name}: {names} form one WebDataset sample, which may have "
                "only one image or clip. If this is an ordinary archive, unpack it."
            )


def _build_table(records: list[Record]) -> pa.Table:
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record.annotations):
        values = [record.annotations.get(name) for record in records]
        try:
            columns[name] = pa.array(values)
        except (pa.ArrowException, OverflowError):  # JSON values of mixed types
            columns[name] = pa.array([None if value is None else str(value) for value in values])
    return pa.table(columns)
