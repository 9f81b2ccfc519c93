"""Parquet, JSON and NumPy files, with a format version that is checked on reading."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ups.errors import ArtifactError

FORMAT_VERSION = 1


def encode_metadata(metadata: dict[str, Any]) -> dict[str, str]:
    """Return file-level key-value metadata that holds `metadata` and the format version."""
    return {"ups": json.dumps({"format": FORMAT_VERSION} | metadata, sort_keys=True)}


def decode_metadata(text: str | bytes, path: Path) -> dict[str, Any]:
    """Parse the JSON metadata of the file at `path`, rejecting a newer format version."""
    metadata: dict[str, Any] = json.loads(text)
    version = metadata.pop("format")
    if version > FORMAT_VERSION:
        raise ArtifactError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade UPS to open it."
        )
    return metadata


@contextmanager
def translate_read_errors(path: Path, *extra_types: type[Exception]) -> Iterator[None]:
    """Raise ArtifactError for an error in reading `path`."""
    error_types: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *extra_types)
    try:
        yield
    except FileNotFoundError:
        raise ArtifactError(f"{path} is missing. Run the pipeline, or dvc pull.") from None
    except error_types as error:
        raise ArtifactError(
            f"{path} is damaged ({error}). Run snakemake to regenerate it."
        ) from None


def open_table(path: Path) -> tuple[pq.ParquetFile, dict[str, Any]]:
    with translate_read_errors(path, KeyError):
        file = pq.ParquetFile(path, page_checksum_verification=True)
        return file, decode_metadata(file.metadata.metadata[b"ups"], path)


def read_table(path: Path, columns: list[str] | None = None) -> tuple[pa.Table, dict[str, Any]]:
    file, metadata = open_table(path)
    with translate_read_errors(path):
        return file.read(columns), metadata


def write_table(path: Path, table: pa.Table, **metadata: Any) -> None:
    write_table_chunks(path, [table], metadata)


def write_table_chunks(
    path: Path, chunks: Iterable[pa.Table], metadata: dict[str, Any], **options: Any
) -> None:
    """Write one table from at least one chunk, holding only one chunk in memory at a time."""
    chunks = iter(chunks)
    chunk: pa.Table | None = next(chunks)
    assert chunk is not None
    schema = chunk.schema.with_metadata(encode_metadata(metadata))
    with pq.ParquetWriter(path, schema, write_page_checksum=True, **options) as writer:
        while chunk is not None:
            writer.write_table(chunk)
            del chunk  # free it before the next chunk is built
            chunk = next(chunks, None)


def read_array(path: Path) -> np.ndarray:
    """Memory-map a .npy file."""
    with translate_read_errors(path):
        return np.asarray(np.load(path, mmap_mode="r"))


def read_json(path: Path) -> dict[str, Any]:
    with translate_read_errors(path, KeyError):
        return decode_metadata(path.read_bytes(), path)


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps(content | {"format": FORMAT_VERSION}, indent=1, allow_nan=False)
    path.write_text(text + "\n")
