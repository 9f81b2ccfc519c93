"""Samples at their original resolution and aspect ratio, for display and export."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import open_table, read_table
from ups.errors import DataError, UpsError
from ups.media.images import PARSER_ERRORS, open_image, read_header
from ups.media.intensity import PixelMapping
from ups.media.limits import limit_memory
from ups.media.listing import MediaKind
from ups.media.parallel import describe_error
from ups.media.raster import Raster
from ups.media.repair import parse_webp_size
from ups.media.samples import Sample, ScannedFile, iter_rasters, open_sample
from ups.media.source import SampleSource
from ups.media.tiff import TIFF_SIGNATURES, read_tiff_size
from ups.media.video import open_video

DEFAULT_MAX_SIZE = 2048


class OriginalReader:
    """Reads a project's samples by `row`, the column of labels.parquet and samples.parquet.

    Methods are thread-safe, and raise DataError if a sample is unreadable or has changed.
    """

    def __init__(self, paths: ProjectPaths, data_path: Path) -> None:
        """Take the project's paths, and data.path, which may be relative to the project."""
        self._source = SampleSource(paths.root / data_path, *read_table(paths.files))
        self.kind = self._source.kind
        self._mapping = PixelMapping()
        if paths.rows.exists():
            metadata = open_table(paths.rows)[1]
            self._mapping = PixelMapping.from_metadata(metadata.get("pixel_mapping"))
        self._lock = threading.Lock()

    def get_path(self, row: int) -> Path | None:
        """Return the sample's file, or None if it is inside an archive."""
        relative_path = self.get_relative_path(row)
        return self._source.root / relative_path if relative_path else None

    def get_relative_path(self, row: int) -> str | None:
        """Return the result of `get_path` relative to data.path, with forward slashes."""
        if self._source.archive_name is not None:
            return None
        return self._source.files["path"][row].as_py()

    def read_bytes(self, row: int) -> bytes | None:
        """Return the sample's encoded file, or None if the sample is an array."""
        with self._read_sample(row) as sample:
            if isinstance(sample, np.ndarray):
                return None
            with open_sample(sample) as file:
                return file.read()

    def read_image(self, row: int, max_size: int = DEFAULT_MAX_SIZE) -> Image.Image:
        """Return an image, or the middle frame of a clip, as `read_frames` does."""
        return self.read_frames(row, 1, max_size)[0]

    def read_frames(
        self, row: int, frame_count: int, max_size: int = DEFAULT_MAX_SIZE
    ) -> list[Image.Image]:
        """Return evenly spaced frames of a clip, or a list of one image.

        Each is upright 8-bit RGB, downscaled if a side exceeds `max_size` pixels.
        """
        if self.kind == "embedding":
            raise DataError("The samples are embeddings, which cannot be shown as images.")

        def render_raster(raster: Raster) -> Image.Image:
            scale = min(1, max_size / max(raster.size))
            width, height = (max(1, round(side * scale)) for side in raster.size)
            return raster.render((width, height), "RGB", self._mapping).copy()

        with self._read_sample(row) as sample, limit_memory() as reserve_memory:
            rasters = iter_rasters(
                sample,
                self.kind,
                self._mapping,
                reserve_memory,
                min_size=max_size,
                frame_count=frame_count,
            )
            return list(map(render_raster, rasters))

    @contextmanager
    def _read_sample(self, row: int) -> Iterator[ScannedFile | np.ndarray | bytes]:
        entry = self._source.get_entries([row])[0]
        try:
            with self._lock:
                sample = self._source.read_sample(entry)
            yield sample
        except UpsError:
            raise
        except Exception as error:  # decoders raise many types on corrupt input
            name = self.get_path(row) or f"row {row} of {self._source.root}"
            raise DataError(f"Cannot read {name}: {describe_error(error)}.") from None


def read_dimensions(sample: Sample, kind: MediaKind) -> tuple[int, int] | None:
    """Return the stored width and height from a sample's header, or None if it is unreadable."""
    if isinstance(sample, Image.Image):
        return sample.size
    if isinstance(sample, np.ndarray):
        return Raster.from_array(sample[0] if kind == "video" else sample).size
    with suppress(*PARSER_ERRORS, Image.DecompressionBombError), open_sample(sample) as file:
        if kind == "video":
            with open_video(file) as stream:
                return stream.codec_context.width, stream.codec_context.height
        header = read_header(file)
        if header.startswith(TIFF_SIGNATURES):
            return read_tiff_size(file)
        return parse_webp_size(header) or open_image(file).size
    return None
