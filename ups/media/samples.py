"""Uniform access to a sample, whether it is a file, encoded bytes, an array or a Pillow image."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from ups.errors import DataError
from ups.media.digests import hash_stream
from ups.media.images import get_orientation, read_raster
from ups.media.intensity import PixelMapping
from ups.media.limits import ReserveMemory
from ups.media.listing import MediaKind
from ups.media.raster import Raster
from ups.media.video import iter_frames, sample_frame_indices


class ScannedFile(NamedTuple):
    """A file that must still have the digest which the scan stage recorded."""

    path: Path
    digest: str


type EncodedSample = Path | ScannedFile | bytes
type Sample = EncodedSample | np.ndarray | Image.Image


def create_changed_error(path: Path) -> DataError:
    return DataError(f"{path} has changed or was removed since the scan. Run the pipeline again.")


@contextmanager
def open_sample(sample: EncodedSample) -> Iterator[IO[bytes]]:
    """Open an encoded sample for reading.

    Raises:
        DataError: If a ScannedFile is missing or has a different digest.
    """
    if isinstance(sample, bytes):
        yield io.BytesIO(sample)
    elif isinstance(sample, Path):
        with sample.open("rb") as file:
            yield file
    else:
        try:
            file = sample.path.open("rb")
        except OSError:
            raise create_changed_error(sample.path) from None
        with file:
            if hash_stream(file) != sample.digest:
                raise create_changed_error(sample.path)
            yield file


def iter_rasters(
    sample: Sample,
    kind: MediaKind,
    mapping: PixelMapping,
    reserve_memory: ReserveMemory,
    *,
    min_size: int,
    frame_count: int,
) -> Iterator[Raster]:
    """Yield the raster of an image, or those of `frame_count` frames of a clip."""
    if isinstance(sample, Image.Image):
        sample.load()
        yield Raster.from_image(sample, get_orientation(sample))
    elif not isinstance(sample, np.ndarray):
        with open_sample(sample) as file:
            if kind == "video":
                yield from iter_frames(file, frame_count)
            else:
                yield read_raster(file, min_size, mapping, reserve_memory)
    elif kind == "video":
        for index in sample_frame_indices(np.arange(len(sample)), frame_count):
            yield Raster.from_array(sample[index])
    else:
        yield Raster.from_array(sample)
