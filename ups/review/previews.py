"""Encode samples for the browser, which cannot open most of the formats that UPS reads."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_array
from ups.errors import DataError
from ups.media.originals import OriginalReader

KINDS_BY_DIMENSION_COUNT = {2: "embedding", 4: "image", 5: "video"}
THUMBNAIL_SIZE = 256
MAX_IMAGE_SIZE = 8192
MAX_CLIP_SIZE = 640
CLIP_FRAME_COUNT = 32
CLIP_DURATION_MS = 3200
MAX_LOSSLESS_SIZE = 128  # smaller images are enlarged on screen, which shows JPEG artifacts


class PreviewRenderer:
    """Renders thumbnails and full-size previews by row of pixels.npy."""

    def __init__(self, paths: ProjectPaths, data_path: Path) -> None:
        self.pixels = read_array(paths.pixels)
        self.kind = KINDS_BY_DIMENSION_COUNT[self.pixels.ndim]
        self.originals = OriginalReader(paths, data_path)

    def render_preview(self, row: int, *, is_full_size: bool) -> tuple[bytes, str]:
        """Return the encoded preview and its media type. A clip is an animated WebP.

        Raises:
            DataError: The samples are embeddings, or a full-size original is unreadable.
        """
        if self.kind == "embedding":
            raise DataError("The samples are embeddings, which have no preview.")
        frames = self._read_original(row) if is_full_size else self._read_thumbnail(row)
        buffer = io.BytesIO()
        if len(frames) > 1:
            frame_duration = CLIP_DURATION_MS // len(frames)
            frames[0].save(
                buffer, "webp", save_all=True, append_images=frames[1:], duration=frame_duration
            )
            return buffer.getvalue(), "image/webp"
        if max(frames[0].size) <= MAX_LOSSLESS_SIZE:
            frames[0].save(buffer, "png")
            return buffer.getvalue(), "image/png"
        frames[0].save(buffer, "jpeg", quality=95 if is_full_size else 85, subsampling=0)
        return buffer.getvalue(), "image/jpeg"

    def _read_original(self, row: int) -> list[Image.Image]:
        if self.kind == "video":
            return self.originals.read_frames(row, CLIP_FRAME_COUNT, MAX_CLIP_SIZE)
        return [self.originals.read_image(row, MAX_IMAGE_SIZE)]

    def _read_thumbnail(self, row: int) -> list[Image.Image]:
        """Prefer an image file to its stored row, which is resized for the model."""
        if self.kind == "image" and self.originals.get_path(row):
            try:
                return [self.originals.read_image(row, THUMBNAIL_SIZE)]
            except DataError:  # for example, the data is on a disk that is not mounted
                pass
        frames = self.pixels[row].reshape(-1, *self.pixels.shape[-3:])
        return [Image.fromarray(np.squeeze(frame)) for frame in frames]
