import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.unit.media.helpers import RAMP, decode_image, encode_image
from ups.config.decode import DecodeConfig
from ups.errors import UpsError
from ups.media.decoder import Decoder
from ups.media.inputs import read_inputs
from ups.media.intensity import PixelMapping, apply_curve, fit_curve, measure_value_range


@pytest.mark.parametrize(
    ("value_ranges", "expected"),
    [
        ([(3, 1000), (10, 700)], (0, 1023)),
        ([(100, 4000), (90, 2500)], (0, 4095)),
        ([(0, 65535)], (0, 65535)),
        ([(0.02, 0.9)], (0, 1)),
        ([(0, 240)], (0, 255)),
        ([(29_300, 30_100), (29_500, 30_400)], (29_184, 30_464)),
        ([(-1000, 2000)], (-1024, 2048)),
        ([(100, 4000)] * 99 + [(100, 65535)], (0, 4095)),
    ],
)
def test_fitted_window(value_ranges, expected):
    assert fit_curve(np.array(value_ranges, float)) == expected


def test_similar_images_do_not_move_the_window():
    rng = np.random.default_rng(0)
    value_ranges = rng.uniform((29_300, 30_000), (29_500, 30_400), (500, 2))
    assert fit_curve(value_ranges[:100]) == fit_curve(value_ranges)


def test_distant_ranges_keep_their_contrast_and_order():
    cold = 20_000 + RAMP.astype(np.uint16)
    hot = 50_000 + RAMP.astype(np.uint16)
    curve = fit_curve(np.array([measure_value_range(cold), measure_value_range(hot)]))
    cold_levels, hot_levels = (apply_curve(values, curve) for values in (cold, hot))
    assert cold_levels.max() < hot_levels.min()
    assert min(len(np.unique(cold_levels)), len(np.unique(hot_levels))) > 90


@given(st.lists(st.tuples(*[st.floats(-(2.0**30), 2.0**30, width=32)] * 2), min_size=1))
def test_curve_is_strictly_increasing(pairs):
    curve = fit_curve(np.sort(pairs, axis=1))
    assert len(curve) >= 2
    assert (np.diff(curve) > 0).all()


def test_range_ignores_hot_pixels_and_nan():
    values = np.tile(np.arange(100, dtype=np.float32), 100)
    values[:3] = [65535, np.nan, np.inf]
    assert measure_value_range(values) == (0, 99)


def decode_for_model(values, pixel_mapping):
    decoder = Decoder.from_model([16, 16, 1], pixel_mapping)
    return decoder.decode_sample(encode_image(Image.fromarray(values), "TIFF"))[..., 0]


def test_stored_range_applies_to_a_dark_image_of_any_dtype():
    metadata = PixelMapping(integer_curve=(0, 4080)).metadata
    dark = RAMP.astype(np.uint16)
    expected = np.rint(dark / 16)
    np.testing.assert_array_equal(decode_for_model(dark, metadata), expected)
    np.testing.assert_array_equal(decode_for_model(dark.astype(np.float32), metadata), expected)


def test_image_outside_the_stored_range_is_rejected():
    with pytest.raises(ValueError, match=r"51300 to 51555, are outside .* 0 to 4095"):
        decode_for_model(RAMP.astype(np.uint16) + 51_300, {"integer_curve": [0, 4095]})


def test_release_0_1_0_model_keeps_its_scaling():
    twelve_bit = RAMP.astype(np.uint16) * 16
    np.testing.assert_array_equal(decode_for_model(twelve_bit, None), np.rint(twelve_bit / 257))
    arrays = np.stack([RAMP / 255, RAMP])  # 0.1.0 chose one white level for a whole array
    (batch,) = read_inputs(arrays, Decoder.from_model([16, 16, 1], None), 1)
    np.testing.assert_array_equal(batch.rows[..., 0], np.rint(arrays))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"intensity_range": [9, 1]}, "must increase"), ({"bands": [0, 1]}, "one index")],
)
def test_invalid_settings_are_rejected(settings, expected):
    with pytest.raises(UpsError, match=expected):
        DecodeConfig.parse(settings, "decode")


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("settings", [{}, {"intensity_range": [50, 150]}, {"bands": [2, 1, 0]}])
def test_8_bit_array_of_the_stored_shape_equals_its_png(channel_count, settings):
    shape = (16, 16, channel_count)
    array = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    settings = settings | {"channels": channel_count}

    expected = decode_image(encode_image(Image.fromarray(array.squeeze())), **settings)

    np.testing.assert_array_equal(decode_image(array, **settings), expected)
