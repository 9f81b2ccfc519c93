"""Synthetic inputs in the working directory. Each writer returns the settings that select it."""

import os
from pathlib import Path

import av
import numpy as np
from PIL import Image

from ups.project.create import create_project
from ups.project.overrides import Overrides

CLASS_COUNT = 10
FILES_PER_DIRECTORY = 1000


def enter_project(preset: str, overrides: Overrides) -> None:
    create_project(Path("project"), preset, overrides, None)
    os.chdir("project")


def create_pixels(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)


def save_arrays(inputs: np.ndarray, labels: np.ndarray, labeled_count: int) -> Overrides:
    np.savez("in.npz", x=inputs, y=labels)
    return {"data.path": str(Path("in.npz").resolve()), "data.keep_labels": labeled_count}


def write_embeddings(
    sample_count: int, class_count: int, width: int, *, multi_label: bool = False
) -> Overrides:
    """Write Gaussian clusters, with 25 labels for each class."""
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((class_count, width), np.float32) * (16 / width) ** 0.5
    noise = rng.standard_normal((sample_count, width), np.float32)
    if multi_label:
        tags = (rng.random((sample_count, class_count)) < 2 / class_count).astype(np.int8)
        return save_arrays(noise + tags @ centers, tags, 25 * class_count)
    labels = np.arange(sample_count) % class_count
    return save_arrays(noise + centers[labels], labels, 25 * class_count)


def write_images(count: int) -> Overrides:
    """Write PNG files of 16 px, of which 1,000 are labelled."""
    rng = np.random.default_rng(0)
    templates = rng.integers(64, size=(CLASS_COUNT, 16, 16, 3), dtype=np.uint8)
    for index in range(count):
        noise = rng.integers(192, size=templates.shape[1:], dtype=np.uint8)
        image = Image.fromarray(templates[index % CLASS_COUNT] + noise)
        image.save(_prepare_sample_path(index, 1000, "png"))
    return {"data.path": str(Path("in").resolve())}


def write_clips(count: int) -> Overrides:
    """Write H.264 files of 50 frames at 160x120, of which 40 are labelled."""
    rng = np.random.default_rng(0)
    for index in range(count):
        scene = rng.integers(256, size=(15, 20, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
        with av.open(_prepare_sample_path(index, 40, "mp4"), "w") as file:
            stream = file.add_stream("h264", 25, {"preset": "ultrafast"}, width=160, height=120)
            assert isinstance(stream, av.VideoStream)
            for step in range(50):
                pixels = np.roll(scene, step * (index % CLASS_COUNT), 1)
                file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
            file.mux(stream.encode())
    return {"data.path": str(Path("in").resolve())}


def _prepare_sample_path(index: int, labeled_count: int, extension: str) -> Path:
    directory = Path(f"in/unlabelled/{index // FILES_PER_DIRECTORY}")
    if index < labeled_count:
        directory = Path(f"in/train/{index % CLASS_COUNT}")
    directory.mkdir(parents=True, exist_ok=True)
    return directory / f"{index}.{extension}"
