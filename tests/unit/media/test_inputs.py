import numpy as np
import pytest
from PIL import Image

from tests.support.inputs import create_noise
from ups.errors import DataError
from ups.media.array_layout import infer_array_layout
from ups.media.decoder import Decoder
from ups.media.inputs import read_inputs
from ups.media.listing import walk_files

IMAGE_DECODER = Decoder.from_model([8, 8, 3], {})
PIXELS = create_noise("photo", (20, 30, 3))


def test_files_images_and_arrays_decode_equally(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(PIXELS).save(path)
    inputs = [str(path), Image.open(path), PIXELS, PIXELS.transpose(2, 0, 1), PIXELS / 255]
    (batch,) = read_inputs(inputs, IMAGE_DECODER, 2)
    assert batch.ids == [str(path), "1", "2", "3", "4"]
    assert (batch.rows == batch.rows[0]).all()
    (array_batch,) = read_inputs(np.stack([PIXELS] * 2), IMAGE_DECODER, 1)
    np.testing.assert_array_equal(array_batch.rows, batch.rows[:2])


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (np.zeros((2, 5)), "takes 4 values a row, not 5"),
        ([Image.new("L", (8, 8))], "holds images, and the model takes embeddings"),
        (["absent.npz"], "Not found: absent.npz"),
    ],
)
def test_unsuitable_inputs_are_rejected(inputs, expected):
    with pytest.raises(DataError, match=expected):
        list(read_inputs(inputs, Decoder.from_model([4], None), 1))


@pytest.mark.parametrize(
    ("shape", "expected_kind", "expected_shape"),
    [
        ((1, 256), "embedding", (256,)),
        ((256, 1), "embedding", (256,)),
        ((512, 1, 1), "embedding", (512,)),
        ((28, 28), "image", (28, 28)),
        ((32, 256), "image", (32, 256)),
        ((12, 1000, 1), "image", (12, 1000, 1)),
        ((3, 20, 30), "image", (20, 30, 3)),
        ((6, 3, 20, 30), "video", (6, 20, 30, 3)),
    ],
)
def test_array_layout(shape, expected_kind, expected_shape):
    values = np.zeros(shape)
    layout = infer_array_layout(shape, values.dtype)
    assert (layout.kind, layout.convert_sample(values).shape) == (expected_kind, expected_shape)


@pytest.mark.parametrize("shape", [(12, 1000), (128, 9), (3, 1, 256)])
def test_multichannel_signal_is_ambiguous(shape):
    with pytest.raises(ValueError, match=r"may be a signal .* \(N, D\)"):
        infer_array_layout(shape, np.dtype("f4"))


def test_listing_reports_broken_links_and_skips_cycles(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / ".hidden.png").touch()
    (tmp_path / "dangling.png").symlink_to("absent.png")
    (tmp_path / "self.png").symlink_to("self.png")
    (tmp_path / "cycle").symlink_to(".")
    assert walk_files(tmp_path) == ["a.png", "dangling.png", "self.png"]
