"""TIFF files that Pillow would truncate: more than 8 bits, several bands or several pages."""

import math
from contextlib import suppress
from typing import IO, Any

import numpy as np

from ups.media.limits import ReserveMemory, check_pixel_count
from ups.media.raster import Raster

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
WHITE_IS_ZERO = 0
BLACK_IS_ZERO = 1
RGB = 2
ALPHA_SAMPLE_TYPES = (1, 2)  # associated and unassociated, in the ExtraSamples tag
ORIENTATION_TAG = 274
GDAL_NO_DATA_TAG = 42113
MAX_PREVIEW_AREA_FRACTION = 1 / 3  # pyramid levels have at most a quarter of the pixels
MAX_TRAILING_BAND_COUNT = 16


def read_tiff_size(file: IO[bytes]) -> tuple[int, int]:
    """Return the width and height of the main image, from the header."""
    with _open_tiff(file) as tiff:
        return _get_size(_list_full_resolution_series(tiff)[0])


def read_tiff(
    file: IO[bytes], bands: tuple[int, ...] | None, reserve_memory: ReserveMemory
) -> Raster | None:
    """Read the bands of all pages, or return None for one 8-bit image, which Pillow reads.

    Args:
        file: Positioned at its start.
        bands: Indices into the bands of all pages, in file order. None keeps all of them.
        reserve_memory: Called before the pixels are read.
    """
    with _open_tiff(file) as tiff:
        all_series = _list_full_resolution_series(tiff)
        page = all_series[0].keyframe
        width, height = _get_size(all_series[0])
        check_pixel_count(width, height)
        band_count = sum(series.size // math.prod(_get_size(series)) for series in all_series)
        is_single_page = len(all_series) == 1 and band_count == page.samplesperpixel
        has_alpha = bool(page.extrasamples) and page.extrasamples[0] in ALPHA_SAMPLE_TYPES
        color_band_count = (3 if page.photometric == RGB else 1) + has_alpha
        is_ordinary = is_single_page and (
            band_count == 1 or (bands is None and band_count == color_band_count)
        )
        if is_ordinary and page.index == 0 and page.bitspersample <= 8 and page.sampleformat == 1:
            return None
        if page.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB) and is_single_page:
            return None  # palette, CMYK, YCbCr or L*a*b*
        if not is_single_page and bands is None:
            _check_pages_are_bands(all_series)

        all_series = [series for series in all_series if _get_size(series) == (width, height)]
        reserve_memory(sum(series.nbytes for series in all_series) * min(2, len(all_series)))
        arrays = [_read_bands(series) for series in all_series]
        values = _normalize_samples(arrays[0] if len(arrays) == 1 else np.dstack(arrays), page)
        if bands is not None and not is_ordinary:
            values = _select_bands(values, bands)
        elif is_single_page and page.photometric == RGB:
            values = values[..., :color_band_count]
        opaque_alpha = None
        if has_alpha and bands is None and values.shape[2] == color_band_count:
            opaque_alpha = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        no_data_value = page.nodata if GDAL_NO_DATA_TAG in page.tags else None
        return Raster(values, page.tags.valueof(ORIENTATION_TAG, 1), opaque_alpha, no_data_value)


def _open_tiff(file: IO[bytes]) -> Any:
    """Open one file alone: OME and Micro-Manager metadata can refer to other files."""
    import tifffile

    options: dict[str, Any] = {"name": "image.tif", "is_ome": False, "is_mmstack": False}
    with suppress(TypeError, ValueError):
        tiff = tifffile.TiffFile(file, **options)
        # A slice that was saved from a stack often keeps the description of the whole stack.
        if not any(
            series.is_truncated and series.nbytes > tiff.filehandle.size for series in tiff.series
        ):
            return tiff
    file.seek(0)
    return tifffile.TiffFile(file, is_imagej=False, is_shaped=False, **options)


def _list_full_resolution_series(tiff: Any) -> list[Any]:
    """Return the images of a file, without thumbnails, pyramid levels and masks."""
    all_series = [series for series in tiff.series if not series.keyframe.is_mask]
    if not all_series:
        raise ValueError("the TIFF file has no image")
    areas = [math.prod(_get_size(series)) for series in all_series]
    min_area = MAX_PREVIEW_AREA_FRACTION * max(areas)
    return [
        series
        for series, area in zip(all_series, areas, strict=True)
        if area == max(areas) or (area > min_area and not series.keyframe.is_reduced)
    ]


def _has_trailing_bands(series: Any) -> bool:
    """Detect a (height, width, bands) array, which tifffile saves as one page for each row."""
    if series.axes != "QYX":
        return False
    return series.shape[2] <= MAX_TRAILING_BAND_COUNT and series.shape[2] < min(series.shape[:2])


def _get_size(series: Any) -> tuple[int, int]:
    if _has_trailing_bands(series):
        return series.shape[1], series.shape[0]
    return series.keyframe.imagewidth, series.keyframe.imagelength


def _check_pages_are_bands(all_series: list[Any]) -> None:
    """Reject pages that are separate images, as in a scanned document."""
    pages = [series.keyframe for series in all_series]
    is_grey = all(page.photometric in (WHITE_IS_ZERO, BLACK_IS_ZERO) for page in pages)
    is_bilevel = any(page.bitspersample == 1 for page in pages)
    if not is_grey or is_bilevel or len(set(map(_get_size, all_series))) > 1:
        first_page_bands = [0, 1, 2] if pages[0].samplesperpixel >= 3 else [0]
        raise ValueError(
            f"the TIFF file has {sum(map(len, all_series))} pages that are separate images; save "
            f"each as a file, or set decode.bands to {first_page_bands} for the first page"
        )


def _read_bands(series: Any) -> np.ndarray:
    """Return the pixels as (height, width, bands), with the bands in file order."""
    values = series.asarray(maxworkers=1)
    if _has_trailing_bands(series):
        return values
    width, height = _get_size(series)
    interleaved_count = series.keyframe.shaped[-1]
    pages = values.reshape(-1, height, width, interleaved_count)
    return np.moveaxis(pages, 0, 2).reshape(height, width, -1)


def _normalize_samples(values: np.ndarray, page: Any) -> np.ndarray:
    """Expand the declared bit depth to that of the dtype, and make zero black."""
    if values.dtype == bool:
        values = values.astype(np.uint8)
    if values.dtype.kind == "u" and page.bitspersample < 8 * values.itemsize:
        scale = np.iinfo(values.dtype).max / (2**page.bitspersample - 1)
        np.multiply(values, scale, out=values, casting="unsafe")
    if page.photometric != WHITE_IS_ZERO:
        return values
    if values.dtype.kind == "f":
        return np.subtract(1, values, out=values)
    return np.invert(values, out=values)


def _select_bands(values: np.ndarray, bands: tuple[int, ...]) -> np.ndarray:
    if max(bands) >= values.shape[2]:
        raise ValueError(
            f"decode.bands is {list(bands)}, but its bands are 0 to {values.shape[2] - 1}"
        )
    return values[..., list(bands)]
