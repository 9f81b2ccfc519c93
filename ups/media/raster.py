"""A decoded image at full resolution and depth, and its conversion to a small 8-bit image."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image

from ups.media.intensity import Curve, PixelMapping, apply_curve, measure_value_range

TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
RESAMPLING = Image.Resampling.BICUBIC
REDUCING_GAP = 3
MAX_UNSTRIPPED_PIXEL_COUNT = 2**24  # a larger image is converted in strips, without full copies
STRIP_PIXEL_COUNT = 2**21
MAX_MEASURED_SIDE = 512


@dataclass(frozen=True)
class Raster:
    """Pixels as a file stores them: an 8-bit Pillow image, or a (height, width, bands) array."""

    pixels: Image.Image | np.ndarray
    orientation: int = 1  # the EXIF tag's value
    opaque_alpha: float | None = None  # if set, the array's last band is alpha, with this maximum
    no_data_value: float | None = None

    @classmethod
    def from_image(cls, image: Image.Image, orientation: int = 1) -> Self:
        if image.mode[0] in "IF":
            return cls(np.asarray(image)[..., None], orientation)
        return cls(image, orientation)

    @classmethod
    def from_array(cls, values: np.ndarray) -> Self:
        """Wrap a (height, width[, 1, 3 or 4]) array."""
        values = np.atleast_3d(values * np.uint8(255) if values.dtype == bool else values)
        if values.shape[2] != 4:
            return cls(values)
        if values.dtype == np.uint8:
            return cls(values, opaque_alpha=255)
        # A fourth band of measurements, such as near infrared, is seldom at a type's extremes.
        alpha = values[..., 3]
        maximum = float(alpha.max())
        is_mask = maximum in (1, 255, 65535) and np.isin(alpha, (0, maximum)).mean() > 0.5
        return cls(values, opaque_alpha=maximum if is_mask else None)

    @property
    def stored_size(self) -> tuple[int, int]:
        """The width and height before `orientation` is applied."""
        if isinstance(self.pixels, Image.Image):
            return self.pixels.size
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def size(self) -> tuple[int, int]:
        return self._orient_size(self.stored_size)

    @property
    def dtype(self) -> np.dtype:
        return self.pixels.dtype if isinstance(self.pixels, np.ndarray) else np.dtype(np.uint8)

    @property
    def band_count(self) -> int:
        """The number of bands of an array, without alpha; 0 for a Pillow image."""
        if isinstance(self.pixels, Image.Image):
            return 0
        return self.pixels.shape[2] - (self.opaque_alpha is not None)

    @cached_property
    def value_range(self) -> Curve:
        if isinstance(self.pixels, Image.Image) or self.dtype == np.uint8:
            return (0, 255)
        row_step, column_step = (1 + side // MAX_MEASURED_SIDE for side in self.pixels.shape[:2])
        return measure_value_range(self._combine_bands(self.pixels[::row_step, ::column_step]))

    def render(self, size: tuple[int, int], mode: str, mapping: PixelMapping) -> Image.Image:
        """Return the upright image in `mode` ("L" or "RGB"), resized to `size`."""
        curve = mapping.get_curve(self.dtype, self.value_range)
        width, height = self.stored_size
        if width * height > MAX_UNSTRIPPED_PIXEL_COUNT:
            return self._orient(self._render_in_strips(self._orient_size(size), mode, curve))
        image = self._orient(self._convert_rows(0, height, mode, curve))
        if image.size == size:
            return image
        return image.resize(size, RESAMPLING, reducing_gap=REDUCING_GAP)

    def _render_in_strips(self, size: tuple[int, int], mode: str, curve: Curve) -> Image.Image:
        """Reduce each strip by the integer factors that Image.resize would apply to the whole."""
        width, height = self.stored_size
        x_factor = max(1, width // (size[0] * REDUCING_GAP))
        y_factor = max(1, height // (size[1] * REDUCING_GAP))
        reduced = Image.new(mode, (math.ceil(width / x_factor), math.ceil(height / y_factor)))
        strip_height = y_factor * max(1, STRIP_PIXEL_COUNT // (width * y_factor))
        for top in range(0, height, strip_height):
            strip = self._convert_rows(top, min(top + strip_height, height), mode, curve)
            reduced.paste(strip.reduce((x_factor, y_factor)), (0, top // y_factor))
        return reduced.resize(size, RESAMPLING, box=(0, 0, width / x_factor, height / y_factor))

    def _convert_rows(self, top: int, bottom: int, mode: str, curve: Curve) -> Image.Image:
        """Convert a range of rows to `mode`, compositing transparent pixels over white."""
        if isinstance(self.pixels, np.ndarray):
            image = self._convert_array(self.pixels[top:bottom], curve)
        elif bottom - top < self.pixels.height:
            image = self.pixels.crop((0, top, self.pixels.width, bottom))
        else:
            image = self.pixels
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        return image if image.mode == mode else image.convert(mode)

    def _convert_array(self, values: np.ndarray, curve: Curve) -> Image.Image:
        levels = self._combine_bands(values)
        if levels.dtype != np.uint8:
            levels = apply_curve(levels, curve)
        if self.opaque_alpha is not None:
            levels = np.dstack([levels, apply_curve(values[..., -1], (0, self.opaque_alpha))])
        return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)

    def _combine_bands(self, values: np.ndarray) -> np.ndarray:
        """Reduce the bands to one or three, such that every band contributes."""
        values = values[..., : self.band_count]
        if self.no_data_value is not None:
            values = np.where(values == self.no_data_value, np.nan, values)
        if self.band_count in (1, 3):
            return values
        groups = np.array_split(values, min(3, self.band_count), axis=2)
        if self.band_count == 2:
            groups.append(values)
        return np.dstack([group.mean(axis=2) for group in groups])

    def _orient(self, image: Image.Image) -> Image.Image:
        transpose = TRANSPOSE_BY_ORIENTATION.get(self.orientation)
        return image if transpose is None else image.transpose(transpose)

    def _orient_size(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self.orientation in AXIS_SWAPPING_ORIENTATIONS else size
