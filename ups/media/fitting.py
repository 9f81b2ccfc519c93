"""Fitting of the PixelMapping to a data set, from a few statistics of each sample."""

from enum import IntEnum

import numpy as np

from ups.config.decode import DecodeConfig
from ups.media.images import read_array_raster
from ups.media.intensity import Curve, PixelMapping, fit_curve, is_outside_curve
from ups.media.limits import limit_memory
from ups.media.raster import Raster
from ups.media.samples import Sample, ScannedFile, open_sample

STATISTIC_COUNT = 4
VALUE_TYPE, LOW, HIGH, BAND_COUNT = range(STATISTIC_COUNT)


class ValueType(IntEnum):
    UINT8 = 0
    INTEGER = 1
    FLOAT = 2


def measure_sample(sample: Sample, mapping: PixelMapping) -> np.ndarray:
    """Return the statistics of an encoded image, or of an array of an image or a clip.

    Of an ordinary 8-bit file only the header is read.
    """
    if isinstance(sample, np.ndarray):
        stacked_frames = sample.reshape(-1, *sample.shape[2:]) if sample.ndim == 4 else sample
        return _measure_raster(Raster.from_array(stacked_frames))
    if isinstance(sample, ScannedFile):
        sample = sample.path  # decoding verifies the digest
    with limit_memory() as reserve_memory, open_sample(sample) as file:  # type: ignore[arg-type]
        return _measure_raster(read_array_raster(file, mapping, reserve_memory))


def _measure_raster(raster: Raster | None) -> np.ndarray:
    if raster is None:
        return np.zeros(STATISTIC_COUNT)
    value_type = ValueType.FLOAT if raster.dtype.kind == "f" else ValueType.INTEGER
    if raster.dtype == np.uint8:
        value_type = ValueType.UINT8
    return np.array([value_type, *raster.value_range, raster.band_count], np.float64)


def create_configured_mapping(config: DecodeConfig) -> PixelMapping:
    """Return the part of the mapping that the settings fix."""
    curve = tuple(config.intensity_range) if config.intensity_range else None
    return PixelMapping(curve, curve, tuple(config.bands) if config.bands else None)


def fit_mapping(statistics: np.ndarray, config: DecodeConfig) -> PixelMapping:
    """Fit the curves that `config` leaves open to (sample_count, STATISTIC_COUNT) statistics."""
    mapping = create_configured_mapping(config)
    if config.intensity_range:
        return mapping

    def fit_type(value_type: ValueType) -> Curve | None:
        value_ranges = statistics[statistics[:, VALUE_TYPE] == value_type][:, [LOW, HIGH]]
        return fit_curve(value_ranges) if len(value_ranges) else None

    return PixelMapping(fit_type(ValueType.INTEGER), fit_type(ValueType.FLOAT), mapping.bands)


def find_lossy_samples(statistics: np.ndarray, mapping: PixelMapping) -> dict[str, np.ndarray]:
    """Return, for each way in which `mapping` discards information, a mask of the samples."""
    masks = {}
    curves = {ValueType.INTEGER: mapping.integer_curve, ValueType.FLOAT: mapping.float_curve}
    for value_type, curve in curves.items():
        if curve:
            description = (
                f"{value_type.name.capitalize()} images stored all black or white, being outside "
                f"{curve[0]:g} to {curve[-1]:g} (set decode.intensity_range to widen it)"
            )
            outside_mask = is_outside_curve(statistics[:, LOW], statistics[:, HIGH], curve)
            masks[description] = outside_mask & (statistics[:, VALUE_TYPE] == value_type)
    description = "Images with over 3 bands or pages, averaged into 3 (decode.bands selects some)"
    masks[description] = statistics[:, BAND_COUNT] > 3
    return masks
