"""Each of the paper's presets, end to end, on synthetic samples in its data set's layout."""

import json
import pickle
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ups.project.initial_config import build_initial_config
from ups.project.scaffold import write_file

pytestmark = pytest.mark.install
CLASSES = ("cat", "dog")


def create_noise(*shape, seed):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def write_cifar(root, batch_sizes, metadata_name, label_key):
    for seed, (name, size) in enumerate(batch_sizes.items()):
        pixels = create_noise(size, 3072, seed=seed)
        batch = {b"data": pixels, label_key + b"s": [0, 1] * (size // 2)}
        write_file(root / name, pickle.dumps(batch, protocol=4))  # arrays as in the official files
    metadata = {label_key + b"_names": [name.encode() for name in CLASSES]}
    write_file(root / metadata_name, pickle.dumps(metadata))


def write_cifar10(root):
    write_cifar(root, {"data_batch_1": 16, "test_batch": 4}, "batches.meta", b"label")


def write_cifar100(root):
    write_cifar(root, {"train": 16, "test": 4}, "meta", b"fine_label")


def write_voc2007(root):
    image_directory = root / "VOC2007/JPEGImages"
    image_directory.mkdir(parents=True)
    for split, indices in (("trainval", range(16)), ("test", range(16, 20))):
        for index in indices:
            image = Image.fromarray(create_noise(30, 40, 3, seed=index))
            image.save(image_directory / f"{index:06}.jpg")
        for bit, name in enumerate(CLASSES):
            text = "".join(f"{index:06} {1 if index >> bit & 1 else -1:2}\n" for index in indices)
            write_file(root / f"VOC2007/ImageSets/Main/{name}_{split}.txt", text.encode())


def write_ucf101(root):
    for split, groups in (("train", range(1, 7)), ("test", range(7, 9))):
        clips = [f"{name}/v_{name}_g{group:02}_c01.avi" for name in CLASSES for group in groups]
        write_file(root / f"ucfTrainTestlist/{split}list01.txt", "\r\n".join(clips).encode())
        for clip in clips:
            path = root / "UCF-101" / clip
            path.parent.mkdir(parents=True, exist_ok=True)
            with av.open(path, "w") as container:
                stream = container.add_stream("mpeg4", 25, width=48, height=32)
                for frame in create_noise(6, 32, 48, 3, seed=list(clip.encode())):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                container.mux(stream.encode())


@pytest.mark.parametrize(
    ("preset", "write_dataset", "metric"),
    [
        ("paper-cifar10", write_cifar10, "accuracy"),
        ("paper-cifar100", write_cifar100, "accuracy"),
        ("paper-voc2007", write_voc2007, "map"),
        ("paper-ucf101", write_ucf101, "accuracy"),
    ],
)
def test_paper_preset_runs_with_reduced_schedule(project, preset, write_dataset, metric):
    write_dataset(Path("dataset"))
    overrides = {"generations": 2, "train.epochs": 1, "train.batch_size": 4, "infer.passes": 2}
    overrides |= {"data.path": "dataset", "data.keep_labels": 8, "decode.size": 32}
    if preset == "paper-ucf101":
        overrides |= {"decode.size": 16, "decode.frames": 4, "model.frames": 2}
    project.params = build_initial_config(preset, overrides).params
    project.update_params({})

    project.run_all()

    metrics = json.loads(Path("data/runs/seed0/gen1/metrics.json").read_text())
    assert metric in metrics["test"]
    assert "val" not in metrics
    splits = pd.read_parquet("data/runs/seed0/gen1/uncertainty.parquet")["split"].value_counts()
    assert splits["labelled"] == 8
    assert splits["test"] == 4
    assert len(pd.read_csv("data/final/labels.csv")) == splits["pool"]
    assert Path("data/final/report.html").exists()
