import av
import numpy as np
import pytest

from tests.support.inputs import write_clip, write_file
from tests.unit.media.helpers import RAMP
from ups.config.decode import DecodeConfig
from ups.media.decoder import Decoder

DECODER = Decoder("video", DecodeConfig(size=16, frames=4))


def read_frame_means(path):
    return DECODER.decode_sample(path).mean((1, 2, 3))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mpeg4"), ("a.mp4", "libx264"), ("a.mov", "mpeg4"), ("a.webm", "libvpx")],
)
def test_frames_are_evenly_spaced(tmp_path, name, codec):
    write_clip(tmp_path / name, range(0, 240, 20), codec=codec)
    np.testing.assert_allclose(read_frame_means(tmp_path / name), [20, 80, 140, 200], atol=5)


def test_variable_rate_clip_is_sampled_by_time(tmp_path):
    write_clip(tmp_path / "a.mp4", [0, 40, 80, 120, 160, 200], times=[0, 1, 2, 3, 20, 39])
    np.testing.assert_allclose(read_frame_means(tmp_path / "a.mp4"), [120, 120, 160, 160], atol=5)


@pytest.mark.parametrize(("greys", "expected"), [([90], [90] * 4), ([30, 90], [30, 30, 90, 90])])
def test_short_clip_of_odd_size_repeats_frames(tmp_path, greys, expected):
    write_clip(tmp_path / "a.webm", greys, size=(33, 17), codec="libvpx")
    np.testing.assert_allclose(read_frame_means(tmp_path / "a.webm"), expected, atol=5)


@pytest.mark.parametrize("angle", [0, 90, 180, -90])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_display_matrix_is_applied(tmp_path, angle, is_mirrored):
    stored = RAMP // 2 + RAMP.T // 4
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("png", rate=10, width=16, height=16, pix_fmt="rgb24")
        stream.set_display_rotation(angle, hflip=is_mirrored)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([stored] * 3), "rgb24")))
        container.mux(stream.encode())
    expected = np.rot90(stored, angle // 90)  # counter-clockwise, and then mirrored
    expected = np.fliplr(expected) if is_mirrored else expected
    np.testing.assert_array_equal(DECODER.decode_sample(tmp_path / "a.mov")[0, ..., 0], expected)


def test_playlist_with_a_clip_extension_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip("real.mp4", [9, 9])
    write_file("list.mp4", "ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(ValueError, match="not a readable clip"):
        read_frame_means(tmp_path / "list.mp4")
