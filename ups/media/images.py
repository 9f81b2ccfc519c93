"""Reading of image files. An unreadable file raises ValueError or OSError, with the reason."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ups.media.intensity import PixelMapping
from ups.media.limits import PILLOW_BYTES_PER_PIXEL, ReserveMemory, check_pixel_count
from ups.media.raster import Raster
from ups.media.repair import PNG_SIGNATURE, parse_webp_size, strip_metadata
from ups.media.tiff import TIFF_SIGNATURES, read_tiff

PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "PPM")
UNKNOWN_FORMAT_MESSAGE = "not a readable JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP, GIF or PPM image"
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
HEADER_LENGTH = 32
PNG_BIT_DEPTH_OFFSET = 24
PNG_COLOR_TYPE_OFFSET = 25
PNG_COLOR_BAND_COUNTS = {2: 3, 6: 4}
MAX_PILLOW_WEBP_PIXEL_COUNT = 2**25
PARSER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, struct.error)


@contextmanager
def suspend_pillow_limit() -> Iterator[None]:
    """Disable Pillow's pixel limit, which is lower than ours. It is process-wide.

    Only a program's entry point should use this. Elsewhere the caller's own limit applies.
    """
    previous_limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = previous_limit


def read_header(file: IO[bytes]) -> bytes:
    """Return the first bytes of `file`, and rewind it."""
    file.seek(0)
    header = file.read(HEADER_LENGTH)
    file.seek(0)
    return header


def open_image(file: IO[bytes]) -> Image.Image:
    """Parse the header, without decoding the pixels."""
    image: Image.Image
    try:
        image = Image.open(file, formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        header = read_header(file)
        if header[4:8] != b"ftyp" or header[8:12] not in HEIF_BRANDS:
            raise ValueError(UNKNOWN_FORMAT_MESSAGE) from None
        from pillow_heif import HeifImageFile  # used directly, so that no opener is registered

        image = HeifImageFile(file)
    check_pixel_count(*image.size)
    return image


def read_raster(
    file: IO[bytes], min_size: int, mapping: PixelMapping, reserve_memory: ReserveMemory
) -> Raster:
    """Decode an image. A JPEG may be downscaled, to no less than `min_size` pixels a side."""
    if not mapping.is_legacy and (raster := read_array_raster(file, mapping, reserve_memory)):
        return raster
    webp_size = parse_webp_size(read_header(file))
    if webp_size and math.prod(webp_size) > MAX_PILLOW_WEBP_PIXEL_COUNT:
        return _read_large_webp(file, webp_size, reserve_memory)
    return _read_pillow_raster(file, min_size, reserve_memory)


def read_array_raster(
    file: IO[bytes], mapping: PixelMapping, reserve_memory: ReserveMemory
) -> Raster | None:
    """Decode an image with more than 8 bits or extra bands; for others, return None quickly."""
    header = read_header(file)
    if header.startswith(TIFF_SIGNATURES):
        return read_tiff(file, mapping.bands, reserve_memory)
    if header.startswith(PNG_SIGNATURE) and header[PNG_BIT_DEPTH_OFFSET:].startswith(b"\x10"):
        if band_count := PNG_COLOR_BAND_COUNTS.get(header[PNG_COLOR_TYPE_OFFSET]):
            return _read_16_bit_color(file, "png", band_count, reserve_memory)
        return _read_pillow_raster(file, 1, reserve_memory)
    if header.startswith((b"P2", b"P3", b"P5", b"P6", b"Pf")):
        image = open_image(file)
        if image.mode in ("I", "F"):
            return _read_pillow_raster(file, 1, reserve_memory)
        arguments = image.tile[0].args  # type: ignore[attr-defined]
        if isinstance(arguments, tuple) and arguments[1] > 255:
            return _read_16_bit_color(file, "ppm", 3, reserve_memory)
    return None


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, or 1 if the metadata is corrupt.

    ImageOps.exif_transpose also rewrites the other tags, and fails on some cameras' values.
    """
    with suppress(*PARSER_ERRORS):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _parse_orientation(exif: bytes) -> int:
    placeholder = Image.new("1", (1, 1))
    placeholder.info["exif"] = exif
    return get_orientation(placeholder)


def _read_pillow_raster(file: IO[bytes], min_size: int, reserve_memory: ReserveMemory) -> Raster:
    try:
        image = _load_image(file, min_size, reserve_memory)
    except PARSER_ERRORS:
        file.seek(0)
        repaired = strip_metadata(file.read())
        if repaired is None:
            raise
        image = _load_image(io.BytesIO(repaired.variants[0]), min_size, reserve_memory)
        for variant in repaired.variants[1:]:
            other_image = _load_image(io.BytesIO(variant), min_size, reserve_memory)
            if other_image.tobytes() != image.tobytes():
                raise ValueError("the pixel data is truncated") from None
        return Raster.from_image(image, _parse_orientation(repaired.exif))
    return Raster.from_image(image, get_orientation(image))


def _load_image(file: IO[bytes], min_size: int, reserve_memory: ReserveMemory) -> Image.Image:
    image = open_image(file)
    if image.format == "HEIF":
        min_size *= 2  # its draft is an embedded thumbnail, which is compressed more strongly
    full_byte_count = image.width * image.height * PILLOW_BYTES_PER_PIXEL
    reserve_memory(full_byte_count)  # a progressive JPEG needs this even when it is downscaled
    image.draft(None, (min_size, min_size))
    image.load()
    return image


def _read_pixel_data(file: IO[bytes]) -> tuple[bytes, int]:
    """Return the file without its metadata, and its orientation."""
    file.seek(0)
    content = file.read()
    if repaired := strip_metadata(content):
        return repaired.variants[0], _parse_orientation(repaired.exif)
    return content, 1


def _read_large_webp(
    file: IO[bytes], size: tuple[int, int], reserve_memory: ReserveMemory
) -> Raster:
    """Decode with imagecodecs, since Pillow holds four copies of the pixels."""
    from imagecodecs import webp_decode

    check_pixel_count(*size)
    reserve_memory(math.prod(size) * PILLOW_BYTES_PER_PIXEL)
    content, orientation = _read_pixel_data(file)
    values = webp_decode(content, index=0)
    return Raster(values, orientation, 255 if values.shape[2] == 4 else None)


def _read_16_bit_color(
    file: IO[bytes], codec_name: str, band_count: int, reserve_memory: ReserveMemory
) -> Raster:
    """Decode with FFmpeg, since Pillow keeps only the high byte of each colour sample."""
    import av

    content, orientation = _read_pixel_data(file)
    width, height = open_image(io.BytesIO(content)).size
    reserve_memory(width * height * band_count * 2)
    codec = av.CodecContext.create(codec_name, "r")
    codec.thread_count = 1
    frame = codec.decode(av.Packet(content))[0]
    assert isinstance(frame, av.VideoFrame)
    # A view of the frame's buffer; to_ndarray would copy it to swap the byte order.
    rows = np.frombuffer(frame.planes[0], ">u2" if frame.format.is_big_endian else "<u2")
    band_count = len(frame.format.components)
    values = rows.reshape(height, -1)[:, : width * band_count].reshape(height, width, band_count)
    return Raster(values, orientation, 65535 if band_count == 4 else None)
