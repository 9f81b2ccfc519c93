"""Decoding of new samples exactly as the pipeline stores them, for prediction."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ups.errors import DataError
from ups.media.archives import is_shard, read_archive
from ups.media.array_layout import infer_array_layout
from ups.media.array_split import ArraySplit
from ups.media.decoder import Decoder
from ups.media.intensity import get_legacy_curve
from ups.media.listing import MediaKind, get_media_kind, walk_files
from ups.media.samples import Sample

type Input = str | os.PathLike[str] | Image.Image | np.ndarray


class DecodedBatch(NamedTuple):
    ids: list[str]
    rows: np.ndarray  # one for each id, as in pixels.npy; there may be none
    unreadable: dict[str, str]  # the reason, by id


def read_inputs(
    inputs: Input | Iterable[Input], decoder: Decoder, thread_count: int
) -> Iterator[DecodedBatch]:
    """Decode new samples in batches.

    Args:
        inputs: An array whose first axis indexes samples, a path, a Pillow image, or an iterable
            of paths, Pillow images and arrays of one sample. A path is a media file, an archive, or
            a directory, whose files of other kinds than `decoder.kind` are skipped.
        decoder: Usually from `Decoder.from_model`.
        thread_count: Number of samples to decode concurrently.

    Yields:
        Batches in input order, except that archives come last. The id of a file is its path as
        given, and that of an in-memory sample is its index in `inputs`.

    Raises:
        DataError: If a path is missing, or an input is not of the kind that `decoder` takes.
    """
    if isinstance(inputs, np.ndarray):
        yield from _iter_split_batches(_wrap_array(inputs), "The array", "", decoder, thread_count)
        return
    items = [inputs] if isinstance(inputs, str | os.PathLike | Image.Image) else list(inputs)
    samples: dict[str, Sample] = {}
    archive_paths: list[Path] = []
    for index, item in enumerate(items):
        if not isinstance(item, str | os.PathLike):
            samples[str(index)] = _check_in_memory_sample(item, f"Input {index}", decoder)
            continue
        file_paths, archives = _expand_path(Path(item), decoder.kind)
        samples |= {
            str(path).encode(errors="backslashreplace").decode(): path for path in file_paths
        }
        archive_paths += archives
    if not samples and not archive_paths:
        expected = ".npz file" if decoder.kind == "embedding" else f"{decoder.kind} files"
        raise DataError(f"Found no {expected} in {', '.join(map(str, items[:5])) or 'the input'}.")

    ids = list(samples)
    yield from iter_decoded_batches(decoder, samples.__getitem__, ids, ids, thread_count)
    for path in archive_paths:
        id_prefix = f"{path}/" if len(items) > 1 else ""
        for split in read_archive(path)[0]:
            yield from _iter_split_batches(split, str(path), id_prefix, decoder, thread_count)


def iter_decoded_batches[T](
    decoder: Decoder,
    read_sample: Callable[[T], Sample],
    items: Sequence[T],
    ids: list[str],
    thread_count: int,
) -> Iterator[DecodedBatch]:
    """Decode `read_sample(item)` for each of `items`, whose ids are `ids`."""
    for start in range(0, len(items), decoder.batch_size):
        batch = slice(start, start + decoder.batch_size)
        rows, errors = decoder.decode_batch(read_sample, items[batch], thread_count)
        batch_ids = ids[batch]
        valid_indices = [index for index in range(len(rows)) if index not in errors]
        yield DecodedBatch(
            [batch_ids[index] for index in valid_indices],
            rows[valid_indices] if errors else rows,
            {batch_ids[index]: reason for index, reason in errors.items()},
        )


def _expand_path(path: Path, kind: MediaKind) -> tuple[list[Path], list[Path]]:
    """Return the media files and the archives that `path` denotes."""
    if not path.exists():
        raise DataError(f"Not found: {path}.")
    if not path.is_dir():
        if path.suffix.lower() == ".npz" or is_shard(path):
            return [], [path]
        return [] if kind == "embedding" else [path], []
    names = walk_files(path)
    file_paths = [path / name for name in names if get_media_kind(name) == kind]
    has_shards = not file_paths and any(is_shard(path / name) for name in names)
    return file_paths, [path] if has_shards else []


def _wrap_array(array: np.ndarray) -> ArraySplit:
    try:
        layout = infer_array_layout(array.shape[1:], array.dtype)
    except ValueError as error:
        raise DataError(f"Cannot read the array of shape {array.shape}: {error}.") from None
    return ArraySplit(
        "",
        len(array),
        lambda index: layout.convert_sample(array[index]),
        kind=layout.kind,
        embedding_dim=layout.embedding_dim,
    )


def _check_in_memory_sample(item: Any, name: str, decoder: Decoder) -> Sample:
    if isinstance(item, Image.Image):
        _check_kind(name, "image", 0, decoder)
        item.load()  # lazy loading is not thread-safe, and an image may occur twice
        return item
    split = _wrap_array(np.asarray(item)[None])
    _check_kind(name, split.kind, split.embedding_dim, decoder)
    return split.read_sample(0)


def _check_kind(name: str, kind: MediaKind, embedding_dim: int, decoder: Decoder) -> None:
    if kind != decoder.kind:
        raise DataError(f"{name} holds {kind}s, and the model takes {decoder.kind}s.")
    if embedding_dim != decoder.embedding_dim:
        raise DataError(
            f"The model takes {decoder.embedding_dim} values a row, not {embedding_dim}."
        )


def _iter_split_batches(
    split: ArraySplit, name: str, id_prefix: str, decoder: Decoder, thread_count: int
) -> Iterator[DecodedBatch]:
    _check_kind(name, split.kind, split.embedding_dim, decoder)
    if decoder.mapping.is_legacy and split.sample_count:
        decoder = _apply_legacy_array_range(split, name, decoder)
    ids = [id_prefix + sample_id for sample_id in split.get_sample_ids()]
    return iter_decoded_batches(decoder, split.read_sample, range(len(ids)), ids, thread_count)


def _apply_legacy_array_range(split: ArraySplit, name: str, decoder: Decoder) -> Decoder:
    """Scale an array by the extremes of all its samples, as release 0.1.0 did."""
    first_sample = split.read_sample(0)
    if isinstance(first_sample, bytes) or first_sample.dtype in (np.uint8, bool):
        return decoder
    samples = map(split.read_sample, range(split.sample_count))
    extremes = np.array([(sample.min(), sample.max()) for sample in samples])
    try:
        curve = get_legacy_curve(first_sample.dtype, (extremes.min(), extremes.max()))
    except ValueError as error:
        raise DataError(f"{name}: {error}.") from None
    return replace(
        decoder, mapping=replace(decoder.mapping, integer_curve=curve, float_curve=curve)
    )
