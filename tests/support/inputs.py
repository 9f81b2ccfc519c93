"""Small data sets on disk, and the output of the input stages for them."""

import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_table

PROJECT_PATHS = ProjectPaths(Path())  # the `project` fixture changes the working directory


def create_noise(seed_text, shape=(8, 8, 3)):
    return np.random.default_rng(zlib.crc32(seed_text.encode())).integers(0, 256, shape, np.uint8)


def write_file(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def write_images(*names, root="in"):
    for name in names:
        write_file(Path(root, name), "")
        Image.fromarray(create_noise(name)).save(Path(root, name))


def write_clip(path, greys, times=None, size=(32, 24), codec="mpeg4"):
    """Write one uniform frame for each grey level, with timestamps in tenths of a second."""
    write_file(path, "")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=10)
        stream.codec_context.width, stream.codec_context.height = size
        for timestamp, grey in zip(times or range(len(greys)), greys, strict=True):
            frame = av.VideoFrame.from_image(Image.new("RGB", size, (grey,) * 3))
            frame.pts = timestamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def prepare_samples(project, seed=0, **data_settings):
    """Run the input stages on in/, and return the rows of samples.parquet by sample id."""
    overrides = {f"data.{key}": value for key, value in data_settings.items()}
    project.update_params({"data.path": "in", "decode.size": 8} | overrides)
    project.run("scan", "decode", "split", seed=seed)
    return read_rows_by_id(PROJECT_PATHS.get_samples_path(seed))


def describe_samples(project, **data_settings):
    """Return "split class class -absent" for each sample, including hidden and test labels."""
    samples = prepare_samples(project, **data_settings)
    ground_truth = read_rows_by_id(PROJECT_PATHS.get_ground_truth_path(0))
    descriptions = {}
    for sample_id, row in samples.items():
        label_row = ground_truth.get(sample_id, row)
        negatives = (f"-{name}" for name in label_row["negative"])
        descriptions[sample_id] = " ".join([row["split"], *label_row["positive"], *negatives])
    return descriptions


def get_error_message(project, **data_settings):
    with pytest.raises(SystemExit) as exit_info:
        prepare_samples(project, **data_settings)
    assert not PROJECT_PATHS.get_samples_path(0).exists()
    return str(exit_info.value)


def read_rows_by_id(path):
    return {row["sample_id"]: row for row in read_table(path)[0].to_pylist()}


def read_sample_metadata():
    return read_table(PROJECT_PATHS.get_samples_path(0))[1]


def read_warnings():
    return "\n".join(read_sample_metadata()["notes"])
