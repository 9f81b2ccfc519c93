"""The settings that `ups init --data` selects."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from tests.support.cli import read_tree, run_ups
from ups.config.yaml_file import read_params
from ups.errors import ConfigError, DataError, ProjectError
from ups.features.defaults import SIGLIP2_BASE, choose_enlarged_size
from ups.project import autoconfig
from ups.project.flip_check import check_flip_invariance
from ups.project.machine import Machine
from ups.project.preset import Preset
from ups.project.repository import run_git
from ups.project.scaffold import write_file

CLASS_DIRECTORIES = ("train/cat", "train/dog", "unlabelled")


def write_photos(root="photos", size=40, directories=CLASS_DIRECTORIES):
    images = np.random.default_rng(0).integers(256, size=(12, size, size, 3), dtype=np.uint8)
    for index, pixels in enumerate(images):
        directory = Path(root, directories[index % len(directories)])
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(directory / f"{index}.png")
    return Path(root)


def write_embeddings():
    embeddings = np.random.default_rng(0).normal(size=(30, 5))
    np.savez("embeddings.npz", x=embeddings, y=np.arange(30) % 3 - 1)
    return Path("embeddings.npz")


def create_params(data_path, *arguments):
    run_ups("init", "demo", "--data", data_path, *arguments)
    return read_params(Path("demo/params.yaml"))


@pytest.mark.parametrize(
    ("image_size", "expected_size", "expected_input_size"),
    [(40, 40, choose_enlarged_size(12, has_gpu=False)), (300, 224, None)],
)
def test_photos_select_frozen_backbones(image_size, expected_size, expected_input_size):
    output = run_ups("init", "demo", "--data", write_photos(size=image_size))

    params = read_params(Path("demo/params.yaml"))
    assert "preset: frozen" in output
    assert params["model"]["name"] == Preset.load("frozen").build_params({})["model"]["name"]
    assert params["model"]["frozen"]
    assert params["model"]["extra_backbones"] == [SIGLIP2_BASE]
    assert params["model"]["input_size"] == expected_input_size
    assert re.search(rf"downloads .*{SIGLIP2_BASE} .* MB.* about \d+ min", output)
    assert params["decode"]["size"] == expected_size
    assert params["decode"]["channels"] == 3
    assert params["train"]["flip"]
    assert params["data"]["path"] == str(Path("photos").resolve())


def test_named_backbone_is_used_alone():
    params = create_params(write_photos(), "--set", "model.name=resnet18")

    assert params["model"]["extra_backbones"] == []
    assert params["model"]["input_size"] is None


def test_training_cost_is_reported():
    options = ["--preset", "scratch", "--generations", "2", "--set", "seeds=[0,1,2]"]
    options += ["--set", "train.steps=10", "--set", "train.batch_size=4"]

    output = run_ups("init", "demo", "--data", write_photos(), *options)

    assert "downloads no weights, and trains on at most 240 samples, in about 1 min" in output


def test_digits_select_grey_scratch_model_without_flips():
    Path("digits.builtin").touch()

    params = create_params("digits.builtin", "--set", "data.keep_labels=30")

    assert params["model"]["name"] == "fast"
    assert not params["train"]["flip"]
    assert params["decode"]["size"] == 8
    assert params["decode"]["channels"] == 1


def test_override_takes_precedence_and_informs_other_recommendations():
    options = ["--set", "model.name=cnn13", "--set", "train.flip=false"]

    params = create_params(write_photos(size=300), *options)

    assert params["model"]["name"] == "cnn13"
    assert params["decode"]["size"] == 32
    assert not params["train"]["flip"]


@pytest.mark.parametrize("preset", [None, "scratch", "frozen", "paper"])
def test_embeddings_select_linear_model(preset):
    options = ["--preset", preset] if preset else []

    assert create_params(write_embeddings(), *options)["model"]["name"] == "linear"


def test_preset_for_other_media_kind_is_rejected():
    with pytest.raises(ConfigError, match=r"is for videos, but .* holds images"):
        create_params(write_photos(), "--preset", "ucf101")


def test_data_inside_project_is_relative_and_ignored_by_git():
    params = create_params(write_photos("demo/my [new] photos"))

    assert params["data"]["path"] == "my [new] photos"
    assert run_git(Path("demo"), "status", "--porcelain") == ""


@pytest.mark.parametrize("data_path", ["demo", "demo/data", "demo/data/final", "demo/models/a"])
def test_data_that_overlaps_project_files_is_rejected(data_path):
    expected_tree = read_tree(write_photos(data_path))

    with pytest.raises(ProjectError, match="would read its own files"):
        create_params(data_path)

    assert read_tree("demo") == expected_tree


def test_label_tables_come_from_new_project_and_not_from_working_directory():
    write_file(Path("data/labels/other.csv"), b"id,label\nother.png,bird\n")
    write_file(Path("demo/data/labels/own.csv"), b"id,label\n0.png,cat\n1.png,dog\n")

    output = run_ups("init", "demo", "--data", write_photos(directories=["."]))

    assert "2 training labels in 2 classes" in output


def test_ambiguous_table_creates_nothing_until_resolved():
    rows = [f"{index}.png,{('cat indoor', 'dog', 'cat, dog')[index % 3]!r}" for index in range(9)]
    Path("labels.csv").write_text("\n".join(["file,label", *rows]).replace("'", '"'))
    options = [write_photos(directories=["."]), "--labels", "labels.csv"]

    with pytest.raises(DataError, match=r"(?s)data\.tag_separator.*nothing was created"):
        create_params(*options)
    params = create_params(*options, "--set", "data.tag_separator=,")

    assert params["train"]["labelled_share"] == 0.65


def test_unlabeled_directory_is_accepted_and_points_to_review():
    output = run_ups("init", "demo", "--data", write_photos(directories=["."]))

    assert "12 images, about 40 px a side, with no labels" in output
    assert output.endswith("ups review\n")


@pytest.mark.parametrize(
    ("has_gpu", "options", "expected_preset"),
    [
        (False, [], "scratch"),
        (False, ["--gpu"], "gpu"),
        (True, [], "gpu"),
        (True, ["--no-gpu"], "scratch"),
        (True, ["--set", "execution.device=cpu"], "scratch"),
    ],
)
def test_gpu_selects_gpu_preset(has_gpu, options, expected_preset, monkeypatch):
    monkeypatch.setattr("ups.project.machine.is_cuda_available", lambda: has_gpu)
    expected_params = Preset.load(expected_preset).build_params({})

    params = create_params(write_photos(size=16), *options)

    assert params["model"] == expected_params["model"]
    assert params["generations"] == expected_params["generations"]


@pytest.mark.parametrize(
    ("sample_count", "has_gpu", "expected_size"),
    [(1000, False, 224), (10_000, False, 168), (10**6, False, 98), (10**6, True, 224)],
)
def test_large_pool_reduces_size_without_gpu(sample_count, has_gpu, expected_size):
    params = Preset.load("frozen").build_params({"data.path": str(write_photos())})
    profile = replace(
        autoconfig.read_profile(params, None), image_size=500, sample_count=sample_count
    )

    settings = autoconfig.recommend_overrides(profile, params, Machine(1, has_gpu))

    assert settings["decode.size"].value == expected_size


def test_flip_check_uses_evidence_before_image_type():
    digits = load_digits()
    images = digits.images[:600, :, :, None]
    class_mask = np.eye(10, dtype=bool)[digits.target[:600]]
    half_flipped_images = np.concatenate([images[:300], images[300:, :, ::-1]])

    assert not check_flip_invariance(images, class_mask, is_photographic=True)[0]
    assert check_flip_invariance(half_flipped_images, class_mask, is_photographic=False)[0]
    assert not check_flip_invariance(images[:10], class_mask[:10], is_photographic=False)[0]
    assert check_flip_invariance(images[:10], class_mask[:10], is_photographic=True)[0]
