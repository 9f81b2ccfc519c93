import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.inputs import (
    PROJECT_PATHS,
    create_noise,
    prepare_samples,
    read_warnings,
    write_clip,
    write_file,
    write_images,
)
from tests.unit.media.helpers import GRADIENT_IMAGE, RAMP, encode_tiff
from ups.artifacts.tables import read_array, read_table
from ups.errors import DataError
from ups.media.decoder import Decoder
from ups.media.inputs import read_inputs
from ups.media.originals import OriginalReader

IMAGE_NAMES = ("a/1.png", "b/2.png", "unlabelled/3.png", "unlabelled/4.png")
TILE = RAMP[::2, ::2].astype(np.uint16)


def read_outputs():
    return {path.name: path.read_bytes() for path in Path("data").rglob("*.*") if path.is_file()}


def read_pixels(samples, sample_id):
    return read_array(PROJECT_PATHS.pixels)[samples[sample_id]["row"]]


def create_model_decoder():
    metadata = read_table(PROJECT_PATHS.rows)[1]
    return Decoder.from_model(read_array(PROJECT_PATHS.pixels).shape[1:], metadata["pixel_mapping"])


def write_thermal_images():
    for index, name in enumerate(IMAGE_NAMES):
        write_file(Path("in", name), "")
        Image.fromarray(29_000 + 100 * index + TILE).save(Path("in", name))


def test_moving_the_data_changes_no_output(project):
    write_images(*IMAGE_NAMES)
    write_file("in/unlabelled/bad.png", "bad")
    prepare_samples(project)
    expected = read_outputs()
    shutil.move("in", "moved")
    shutil.rmtree(".ups")
    prepare_samples(project, path=str(Path("moved").resolve()))
    assert read_outputs() == expected


def test_only_new_content_is_decoded(project, capsys):
    write_images(*IMAGE_NAMES)
    prepare_samples(project)
    expected = read_outputs()
    write_file("data/corrections/a.csv", "sample_id,label\nunlabelled/3.png,b\n")
    prepare_samples(project)
    assert read_outputs()["files.parquet"] == expected["files.parquet"]
    shutil.move("in/unlabelled/3.png", "in/b")
    Path("data/corrections/a.csv").unlink()
    prepare_samples(project)
    assert all(read_outputs()[name] == expected[name] for name in ("pixels.npy", "rows.parquet"))
    write_images("unlabelled/5.png")
    samples = prepare_samples(project)
    log_lines = [line for line in capsys.readouterr().out.splitlines() if "Decoded" in line]
    assert [int(line.split()[1]) for line in log_lines] == [4, 0, 0, 1]
    for name in ("a/1.png", "unlabelled/5.png"):
        np.testing.assert_array_equal(read_pixels(samples, name), create_noise(name))


def test_file_edited_after_the_scan_is_rejected(project):
    write_images(*IMAGE_NAMES)
    project.update_params({"data.path": "in"})
    project.run("scan")
    shutil.copy("in/b/2.png", "in/a/1.png")
    with pytest.raises(SystemExit, match=r"1\.png has changed"):
        project.run("decode")
    assert not PROJECT_PATHS.pixels.exists()


def test_new_inputs_match_the_stored_rows(project):
    write_images(*IMAGE_NAMES)
    GRADIENT_IMAGE.save("in/unlabelled/large.JPG")
    GRADIENT_IMAGE.save("in/unlabelled/large.ppm")
    write_file("in/unlabelled/bad.png", "bad")
    np.savez("more.npz", x=np.asarray(GRADIENT_IMAGE)[None])
    samples = prepare_samples(project)

    files, arrays = read_inputs([Path("in"), Path("more.npz")], create_model_decoder(), 2)

    expected_rows = [read_pixels(samples, name.removeprefix("in/")) for name in files.ids]
    np.testing.assert_array_equal(files.rows, expected_rows)
    assert len(files.ids) == 6
    assert list(files.unreadable) == ["in/unlabelled/bad.png"]
    assert arrays.ids == ["more.npz/0"]
    np.testing.assert_array_equal(arrays.rows[0], read_pixels(samples, "unlabelled/large.ppm"))
    with pytest.raises(DataError, match="no video files"):
        list(read_inputs([Path("in")], Decoder.from_model([4, 8, 8, 3], {}), 1))


def test_intensity_range_is_shared_and_stays_with_the_model(project):
    write_thermal_images()
    samples = prepare_samples(project)
    expected_rows = np.array([read_pixels(samples, name) for name in IMAGE_NAMES])
    assert (np.diff(expected_rows.mean(axis=(1, 2, 3))) > 30).all()
    assert np.ptp(expected_rows[0]) > 80
    model_decoder = create_model_decoder()

    Image.fromarray(30_000 + TILE).save("in/unlabelled/hot.png")
    samples = prepare_samples(project)

    assert create_model_decoder().mapping != model_decoder.mapping
    assert read_pixels(samples, "a/1.png").max() < expected_rows[0].max()
    (batch,) = read_inputs([Path("in", name) for name in IMAGE_NAMES], model_decoder, 1)
    np.testing.assert_array_equal(batch.rows, expected_rows)


def test_configured_range_is_used_and_lossy_samples_are_named(project):
    write_thermal_images()
    bands = np.dstack([29_000 + TILE] * 5)
    write_file("in/unlabelled/bands.tif", encode_tiff(bands, planarconfig="contig"))
    project.update_params({"decode.intensity_range": [29_000, 29_255]})
    samples = prepare_samples(project)
    np.testing.assert_array_equal(read_pixels(samples, "a/1.png")[..., 0], TILE)
    assert "decode.intensity_range to widen it) (1): unlabelled/4.png" in read_warnings()
    assert "(decode.bands selects some) (1): unlabelled/bands.tif" in read_warnings()


@pytest.mark.parametrize("shape", [(8, 8), (2, 8, 8, 1)])
def test_arrays_of_all_splits_share_one_range(project, shape):
    dark = np.resize(TILE, shape)
    np.savez("a.npz", x_train=[dark * 16, dark * 15], y_train=[0, 1], x_unlabelled=[dark * 4])
    samples = prepare_samples(project, path="a.npz")
    assert read_pixels(samples, "train/0").max() == round(238 * 16 * 255 / 4095)
    assert read_pixels(samples, "unlabelled/0").max() == round(238 * 4 * 255 / 4095)


def test_original_image_keeps_its_size_and_bytes(project):
    write_images(*IMAGE_NAMES)
    GRADIENT_IMAGE.save("in/unlabelled/large.png")
    row = prepare_samples(project)["unlabelled/large.png"]["row"]
    reader = OriginalReader(PROJECT_PATHS, Path("in"))
    np.testing.assert_array_equal(reader.read_image(row), GRADIENT_IMAGE)
    assert reader.read_image(row, max_size=48).size == (32, 48)
    assert reader.read_bytes(row) == reader.get_path(row).read_bytes()
    write_images("unlabelled/large.png")
    with pytest.raises(DataError, match=r"large\.png has changed"):
        reader.read_image(row)


def test_original_clip_keeps_its_size(project):
    for index, name in enumerate(("a/1.mp4", "b/2.mp4", "unlabelled/3.mp4")):
        write_clip(Path("in", name), [40 * index, 200])
    row = prepare_samples(project)["b/2.mp4"]["row"]
    frames = np.array(OriginalReader(PROJECT_PATHS, Path("in")).read_frames(row, 2))
    assert frames.shape == (2, 24, 32, 3)
    np.testing.assert_allclose(frames.mean(axis=(1, 2, 3)), [40, 200], atol=5)
