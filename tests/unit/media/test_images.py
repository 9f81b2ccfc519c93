import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from tests.support.inputs import create_noise
from tests.unit.media.helpers import GRADIENT, GRADIENT_IMAGE, RAMP, decode_image, encode_image
from ups.media import images, raster
from ups.media.images import suspend_pillow_limit
from ups.media.originals import read_dimensions

EXPECTED_GRADIENT = decode_image(encode_image(GRADIENT_IMAGE))
NOISE_IMAGE = Image.fromarray(create_noise("photo", (48, 64, 3)))


def create_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def encode_heic(image, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=95, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("image", "format_name"),
    [
        *((GRADIENT_IMAGE, name) for name in ("JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")),
        *((GRADIENT_IMAGE.convert(mode), "PNG") for mode in ("L", "LA", "RGBA")),
        (GRADIENT_IMAGE.convert("L"), "PPM"),
        (GRADIENT_IMAGE.convert("L").convert("P"), "PNG"),
        (GRADIENT_IMAGE.convert("L").convert("P"), "TIFF"),
        (GRADIENT_IMAGE.convert("CMYK"), "JPEG"),
        (GRADIENT_IMAGE.convert("CMYK"), "TIFF"),
        (Image.fromarray(GRADIENT.astype(np.uint16) * 257), "PNG"),
        (Image.fromarray(GRADIENT.astype(np.uint16) * 257), "PPM"),
        (Image.fromarray((GRADIENT.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
        (Image.fromarray(GRADIENT / np.float32(255)), "TIFF"),
    ],
)
def test_modes_and_formats_decode_equally(image, format_name):
    actual = decode_image(encode_image(image, format_name))
    np.testing.assert_allclose(actual, EXPECTED_GRADIENT, atol=4)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("orientation", "angle"), [(3, 180), (6, 90), (8, 270)])
def test_exif_orientation_is_applied(format_name, orientation, angle):
    rotated = GRADIENT_IMAGE.rotate(angle, expand=True)
    actual = decode_image(encode_image(rotated, format_name, exif=create_exif(orientation)))
    np.testing.assert_allclose(actual, EXPECTED_GRADIENT, atol=4)


def test_heic_is_rotated_once_and_registers_no_opener():
    content = encode_heic(GRADIENT_IMAGE.rotate(90, expand=True), exif=create_exif(6).tobytes())
    np.testing.assert_allclose(decode_image(content), EXPECTED_GRADIENT, atol=4)
    assert "HEIF" not in Image.OPEN


def test_transparent_pixels_become_white():
    assert decode_image(encode_image(Image.new("RGBA", (9, 9), (9, 99, 0, 0)))).min() == 255
    assert decode_image(encode_image(Image.new("P", (9, 9)), transparency=0)).min() == 255


def test_image_of_the_stored_size_is_lossless():
    actual = decode_image(encode_image(Image.fromarray(RAMP)), channels=1)
    np.testing.assert_array_equal(actual[..., 0], RAMP)


@pytest.mark.parametrize("format_name", ["png", "ppm"])
def test_16_bit_color_keeps_its_low_byte(format_name):
    expected = np.dstack([RAMP, RAMP.T, 255 - RAMP])
    values = np.rint(expected * (1023 / 255)).astype(np.uint16)
    content = b"P6 16 16 65535\n" + values.astype(">u2").tobytes()
    if format_name == "png":
        content = bytes(imagecodecs.png_encode(values))
    np.testing.assert_array_equal(decode_image(content), expected)


def test_pixel_limit_is_checked_from_the_header():
    content = bytearray(encode_image(GRADIENT_IMAGE, "BMP"))
    content[18:26] = (20_000).to_bytes(4, "little") * 2
    with suspend_pillow_limit(), pytest.raises(ValueError, match="20000x20000 exceeds the limit"):
        decode_image(bytes(content))
    assert Image.MAX_IMAGE_PIXELS


def test_import_leaves_pillow_settings_unchanged():
    program = (
        "from PIL import Image; limit = Image.MAX_IMAGE_PIXELS; import ups.media.inputs; "
        "assert Image.MAX_IMAGE_PIXELS == limit and not Image.OPEN"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def create_png_with_corrupt_text():
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Comment", "original")
    return encode_image(NOISE_IMAGE, pnginfo=metadata).replace(b"original", b"modified")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(encode_image(NOISE_IMAGE, exif=b"Exif\0\0invalid"), id="png-exif"),
        pytest.param(encode_image(NOISE_IMAGE, icc_profile=bytes(1_500_000)), id="png-profile"),
        pytest.param(create_png_with_corrupt_text(), id="png-checksum"),
        pytest.param(encode_image(NOISE_IMAGE)[:-14], id="png-trailer"),
        pytest.param(
            encode_image(NOISE_IMAGE, "WEBP", lossless=True, exif=b"Exif\0\0invalid"),
            id="webp-exif",
        ),
        pytest.param(
            encode_image(NOISE_IMAGE, "WEBP", lossless=True, exif=create_exif(1))[:-9],
            id="webp-trailer",
        ),
    ],
)
def test_corrupt_metadata_does_not_affect_the_pixels(content):
    np.testing.assert_array_equal(decode_image(content), decode_image(NOISE_IMAGE))


@pytest.mark.parametrize("is_progressive", [False, True])
@pytest.mark.parametrize("missing_byte_count", [1, 2])
def test_jpeg_without_end_marker_keeps_pixels_and_orientation(is_progressive, missing_byte_count):
    content = encode_image(NOISE_IMAGE, "JPEG", progressive=is_progressive, exif=create_exif(6))
    actual = decode_image(content[:-missing_byte_count])
    np.testing.assert_array_equal(actual, decode_image(content))


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "BMP"])
@pytest.mark.parametrize("kept_fraction", [0.5, 0.9])
def test_truncated_pixel_data_is_rejected(format_name, kept_fraction):
    content = encode_image(NOISE_IMAGE, format_name)
    with pytest.raises((OSError, ValueError)):
        decode_image(content[: int(len(content) * kept_fraction)])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_strips_match_the_whole_image(monkeypatch, orientation):
    image = Image.fromarray(create_noise("large", (8, 8, 4))).resize((211, 307))
    content = encode_image(image, exif=create_exif(orientation), compress_level=0)
    expected = decode_image(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    monkeypatch.setattr(raster, "MAX_UNSTRIPPED_PIXEL_COUNT", 1000)
    monkeypatch.setattr(raster, "STRIP_PIXEL_COUNT", 3000)
    np.testing.assert_allclose(decode_image(content), expected, atol=2)


@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"exif": create_exif(6)}])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_large_webp_decoder_matches_pillow(monkeypatch, options, mode):
    image = Image.fromarray(create_noise("webp", (48, 64, len(mode))))
    content = encode_image(image, "WEBP", **options)
    expected = decode_image(content)
    monkeypatch.setattr(images, "MAX_PILLOW_WEBP_PIXEL_COUNT", 1000)
    np.testing.assert_array_equal(decode_image(content), expected)
    assert read_dimensions(content, "image") == (64, 48)
