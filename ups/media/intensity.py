"""Conversion of high-bit-depth and floating-point pixels to 8 bits.

A curve is an increasing sequence of values that map to evenly spaced levels from 0 to 255, with
linear interpolation between them. Two values give a linear window. One curve serves a whole data
set, so a brighter image is always stored brighter.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

Curve = tuple[float, ...]
NOMINAL_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)
MIN_NOMINAL_COVERAGE = 1 / 3
PIXEL_OUTLIER_FRACTION = 0.001  # of one image, at each end: dead and hot pixels
IMAGE_OUTLIER_FRACTION = 0.02  # of a data set, at each end
MIN_LEVEL_COUNT = 32  # an image that gets fewer levels counts as flattened
MAX_FLATTENED_FRACTION = 0.25
PIECEWISE_SEGMENT_COUNT = 16


@dataclass(frozen=True)
class PixelMapping:
    """The data-dependent part of decoding, stored in rows.parquet and with each model."""

    integer_curve: Curve | None = None
    float_curve: Curve | None = None
    bands: tuple[int, ...] | None = None  # decode.bands
    is_legacy: bool = False  # decode as release 0.1.0 did, for the models that it stored

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any] | None) -> Self:
        """Restore a mapping. Release 0.1.0 stored none, so `None` selects its behaviour."""
        if metadata is None:
            return cls(is_legacy=True)
        fields: dict[str, Any] = {name: tuple(values) for name, values in metadata.items()}
        return cls(**fields)

    @property
    def metadata(self) -> dict[str, Any]:
        fields = asdict(self).items()
        return {name: list(values) for name, values in fields if isinstance(values, tuple)}

    def get_fitted_curve(self, dtype: np.dtype, value_range: Curve) -> Curve | None:
        """Return the data set's curve for an image, or None if it had no comparable image."""
        is_float = dtype.kind == "f"
        if curve := self.float_curve if is_float else self.integer_curve:
            return curve
        # The same values in another dtype, as after astype(float32), unlike values scaled to 0..1.
        curve = self.integer_curve if is_float else self.float_curve
        if curve and (curve[-1] <= 1) == (value_range[1] <= 1):
            return curve
        return None

    def get_curve(self, dtype: np.dtype, value_range: Curve) -> Curve:
        """Return the curve for an image whose values span `value_range`."""
        if dtype == np.uint8:
            return (0, 255)
        if curve := self.get_fitted_curve(dtype, value_range):
            return curve
        if not self.is_legacy:
            return fit_curve(np.array([value_range]))
        return (0, 65535) if dtype.name == "uint16" else get_legacy_curve(dtype, value_range)


def get_legacy_curve(dtype: np.dtype, value_range: Curve) -> Curve:
    """Return the window that release 0.1.0 inferred from a dtype and the extreme values."""
    low, high = value_range
    white_levels = (255, 65535) if dtype.kind in "iu" else (1, 255)
    if not 0 <= low <= high <= white_levels[1]:
        raise ValueError(f"values span {low:g} to {high:g}; this model needs 0 to 1 or 0 to 255")
    return (0, white_levels[0] if high <= white_levels[0] else white_levels[1])


def measure_value_range(values: np.ndarray) -> Curve:
    """Return the lowest and highest finite values, ignoring isolated outliers."""
    values = values[np.isfinite(values)]
    if not values.size:
        raise ValueError("all pixels are NaN, infinite or marked as no data")
    outlier_count = int(values.size * PIXEL_OUTLIER_FRACTION)
    ranks = [outlier_count, values.size - 1 - outlier_count]
    low, high = np.partition(values, ranks)[ranks]
    if low == high:  # the outliers are the only signal
        return (float(values.min()), float(values.max()))
    return (float(low), float(high))


def fit_curve(value_ranges: np.ndarray) -> Curve:
    """Fit a curve to the (image_count, 2) lowest and highest values of each image.

    The curve is a window with rounded ends, which new images of the same source rarely move. If
    that window would flatten many images, levels are allocated to the occupied values instead.
    """
    core_low = np.quantile(value_ranges[:, 0], IMAGE_OUTLIER_FRACTION, method="lower")
    core_high = np.quantile(value_ranges[:, 1], 1 - IMAGE_OUTLIER_FRACTION, method="higher")
    margin = (core_high - core_low) or math.inf
    inlier_mask = value_ranges[:, 0] >= core_low - margin
    inlier_mask &= value_ranges[:, 1] <= core_high + margin
    value_ranges = value_ranges[inlier_mask]
    low, high = _round_window(float(value_ranges.min()), float(value_ranges.max()))

    value_ranges = value_ranges[value_ranges[:, 1] > value_ranges[:, 0]]
    level_counts = np.ptp(value_ranges, axis=1) * 255 / (high - low)
    if np.sum(level_counts < MIN_LEVEL_COUNT) <= MAX_FLATTENED_FRACTION * len(level_counts):
        return (low, high)
    occupied_values = np.linspace(
        value_ranges[:, 0], value_ranges[:, 1], 2 * PIECEWISE_SEGMENT_COUNT + 1
    )
    knots = np.quantile(occupied_values, np.linspace(0, 1, PIECEWISE_SEGMENT_COUNT + 1))
    return tuple(np.unique([low, *knots[1:-1], high]).tolist())


def _round_window(low: float, high: float) -> Curve:
    """Widen a window to a standard bit depth, or else to multiples of a power of two."""
    for white_level in NOMINAL_WHITE_LEVELS:
        if 0 <= low <= high <= white_level:
            if low == high or high - low >= MIN_NOMINAL_COVERAGE * white_level:
                return (0.0, float(white_level))
            break
    step = 2.0 ** math.floor(math.log2((high - low or abs(high)) / 4))
    return (math.floor(low / step) * step, (math.floor(high / step) + 1) * step)


def is_outside_curve(low: Any, high: Any, curve: Curve) -> Any:
    """Return whether a non-constant image would be stored all black or all white."""
    return (low < high) & ((high <= curve[0]) | (low >= curve[-1]))


def apply_curve(values: np.ndarray, curve: Curve) -> np.ndarray:
    """Convert `values` to uint8. Values beyond the curve are clipped, and NaN becomes black."""
    if len(curve) == 2:
        values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        levels = (values.clip(*curve) - curve[0]) * np.float32(255 / (curve[1] - curve[0]))
    else:
        levels = np.interp(values, curve, np.linspace(0, 255, len(curve)))
    return np.rint(np.nan_to_num(levels)).astype(np.uint8)
