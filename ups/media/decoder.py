"""Conversion of samples to rows of pixels.npy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ups.config.decode import DecodeConfig
from ups.media.intensity import PixelMapping, is_outside_curve
from ups.media.limits import limit_memory
from ups.media.listing import MediaKind
from ups.media.parallel import fill_rows
from ups.media.raster import Raster
from ups.media.samples import Sample, iter_rasters

MAX_BATCH_SIZE = 1024
MAX_BATCH_VALUE_COUNT = 2**26
RESIZE_METHOD = "bicubic with antialiasing, to a square, without cropping (Pillow, reducing_gap=3)"


@dataclass(frozen=True)
class Decoder:
    """Everything that determines the stored row of a sample."""

    kind: MediaKind
    config: DecodeConfig
    embedding_dim: int = 0
    mapping: PixelMapping = field(default_factory=PixelMapping)
    rejects_saturated: bool = False  # fail on an image entirely outside the intensity range

    @classmethod
    def from_model(cls, stored_shape: Sequence[int], pixel_mapping: dict[str, Any] | None) -> Self:
        """Create the decoder that reproduces a stored model's inputs, from its ModelSpec."""
        if len(stored_shape) == 1:
            return cls("embedding", DecodeConfig(), stored_shape[0])
        is_video = len(stored_shape) == 4
        config = DecodeConfig(
            size=stored_shape[-2],
            channels=1 if stored_shape[-1] == 1 else 3,
            frames=stored_shape[0] if is_video else 1,
        )
        mapping = PixelMapping.from_metadata(pixel_mapping)
        return cls("video" if is_video else "image", config, 0, mapping, rejects_saturated=True)

    @property
    def shape(self) -> tuple[int, ...]:
        if self.kind == "embedding":
            return (self.embedding_dim,)
        image_shape = (self.config.size, self.config.size, self.config.channels)
        return (self.config.frames, *image_shape) if self.kind == "video" else image_shape

    @property
    def dtype(self) -> type:
        return np.float32 if self.kind == "embedding" else np.uint8

    @property
    def batch_size(self) -> int:
        """The number of rows to hold in memory at a time."""
        return max(1, min(MAX_BATCH_SIZE, MAX_BATCH_VALUE_COUNT // math.prod(self.shape)))

    def decode_sample(self, sample: Sample) -> np.ndarray:
        """Return the row of one sample.

        Raises:
            ValueError: If the sample is unreadable. Third-party decoders raise other types too.
        """
        if self.kind == "embedding":
            assert isinstance(sample, np.ndarray)
            if not np.isfinite(sample).all():
                raise ValueError("contains NaN or infinity")
            return sample
        if isinstance(sample, np.ndarray) and sample.dtype == "u1" and sample.shape == self.shape:
            return sample
        with limit_memory() as reserve_memory:
            rasters = iter_rasters(
                sample,
                self.kind,
                self.mapping,
                reserve_memory,
                min_size=self.config.size,
                frame_count=self.config.frames,
            )
            content = b"".join(map(self._render_raster, rasters))
        return np.frombuffer(content, np.uint8).reshape(self.shape)

    def decode_batch[T](
        self, read_sample: Callable[[T], Sample], items: Sequence[T], thread_count: int
    ) -> tuple[np.ndarray, dict[int, str]]:
        """Return a row for each item, and by index the errors of those that were left as zeros."""
        rows: np.ndarray = np.zeros((len(items), *self.shape), self.dtype)
        thread_count = 1 if self.kind == "embedding" else thread_count
        return rows, fill_rows(rows, self.decode_sample, read_sample, items, thread_count)

    def _render_raster(self, raster: Raster) -> bytes:
        if self.rejects_saturated and self.kind == "image":
            low, high = raster.value_range
            curve = self.mapping.get_curve(raster.dtype, raster.value_range)
            if is_outside_curve(low, high, curve):
                raise ValueError(
                    f"its values, {low:g} to {high:g}, are outside the model's intensity range, "
                    f"{curve[0]:g} to {curve[-1]:g}"
                )
        mode = "L" if self.config.channels == 1 else "RGB"
        return raster.render((self.config.size, self.config.size), mode, self.mapping).tobytes()
