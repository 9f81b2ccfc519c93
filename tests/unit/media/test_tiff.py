import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.unit.media.helpers import RAMP, decode_image, encode_image, encode_tiff
from ups.media.originals import read_dimensions

RAMP_16_BIT = RAMP.astype(np.uint16) * 257
COLOR = np.dstack([RAMP, RAMP.T, 255 - RAMP])
FIVE_BANDS = np.dstack([RAMP, RAMP, RAMP.T, RAMP.T, 255 - RAMP]).astype(np.uint16) * 257
FIVE_BAND_FILES = {
    "interleaved": encode_tiff(
        FIVE_BANDS, photometric="minisblack", planarconfig="contig", compression="lzw"
    ),
    "planar": encode_tiff(
        FIVE_BANDS.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate"
    ),
    "imagej": encode_tiff(FIVE_BANDS.transpose(2, 0, 1), imagej=True),
    "ome": encode_tiff(FIVE_BANDS.transpose(2, 0, 1), ome=True),
    "page-per-row": encode_tiff(FIVE_BANDS),
}


def encode_pages(*pages):
    first, *others = map(Image.fromarray, pages)
    return encode_image(first, "TIFF", save_all=True, append_images=others)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (255 - RAMP, {"photometric": "miniswhite"}),
        (65535 - RAMP_16_BIT, {"photometric": "miniswhite"}),
        (1 - RAMP / np.float32(255), {"photometric": "miniswhite"}),
        (RAMP_16_BIT >> 4, {"bitspersample": 12}),
        (RAMP_16_BIT >> 4, {"compression": "lzw", "predictor": True}),
        (RAMP_16_BIT, {"byteorder": ">", "tile": (16, 16), "bigtiff": True}),
        (RAMP / 255, {}),
        (np.rot90(RAMP_16_BIT), {"extratags": [(274, "H", 1, 6)]}),
    ],
)
def test_tags_that_define_the_pixels_are_applied(values, options):
    np.testing.assert_allclose(decode_image(encode_tiff(values, **options))[..., 0], RAMP, atol=1)


def test_12_bit_color_in_16_bit_samples_uses_all_levels():
    content = encode_tiff(COLOR.astype(np.uint16) * 16, photometric="rgb")
    np.testing.assert_allclose(decode_image(content), COLOR, atol=1)


def test_no_data_pixels_are_black_and_excluded_from_the_range():
    values = RAMP / np.float32(255)
    values[:4] = -9999
    actual = decode_image(encode_tiff(values, extratags=[(42113, "s", 0, "-9999")]))[..., 0]
    np.testing.assert_array_equal(actual, np.where(values < 0, 0, RAMP))


@pytest.mark.parametrize("layout", FIVE_BAND_FILES)
def test_extra_bands_are_averaged_or_selected(layout):
    content = FIVE_BAND_FILES[layout]
    np.testing.assert_array_equal(decode_image(content), COLOR)
    np.testing.assert_array_equal(decode_image(content, bands=[4, 2, 0]), COLOR[..., ::-1])
    assert read_dimensions(content, "image") == (16, 16)
    with pytest.raises(ValueError, match=r"decode.bands is \[5\], but its bands are 0 to 4"):
        decode_image(content, bands=[5])


def test_grey_pages_become_channels():
    np.testing.assert_array_equal(decode_image(encode_pages(*COLOR.transpose(2, 0, 1))), COLOR)


def test_thumbnail_page_is_ignored():
    np.testing.assert_array_equal(decode_image(encode_pages(COLOR, COLOR[::4, ::4])), COLOR)


def test_leading_thumbnail_does_not_replace_the_image():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.zeros((4, 4), np.uint8), subfiletype=1)
        writer.write(RAMP)
    np.testing.assert_array_equal(decode_image(file.getvalue())[..., 0], RAMP)


def test_document_pages_need_a_selection():
    content = encode_pages(COLOR, 255 - COLOR)
    with pytest.raises(ValueError, match=r"2 pages .* set decode.bands to \[0, 1, 2\]"):
        decode_image(content)
    np.testing.assert_array_equal(decode_image(content, bands=[0, 1, 2]), COLOR)


@pytest.mark.parametrize("values", [RAMP, RAMP_16_BIT])
@pytest.mark.parametrize(
    "description",
    [
        "ImageJ=1.54f\nimages=50\nslices=50\n",
        "ImageJ=1.54f\nimages=invalid\n",
        '{"shape": [50, 16, 16]}',
        '{"shape": [8, 32]}',
        '{"shape": [50, ',
        "<?xml version='1.0'?><OME><Image</OME>",
    ],
)
def test_stale_or_corrupt_description_is_ignored(values, description):
    content = encode_image(Image.fromarray(values), "TIFF", description=description)
    np.testing.assert_array_equal(decode_image(content)[..., 0], RAMP)
