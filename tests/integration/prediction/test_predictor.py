import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_digits

import ups
from tests.support.cli import run_ups
from tests.support.docs import run_python_examples
from ups.errors import ArtifactError, ConfigError, DataError, DeviceError, ProjectError
from ups.project.scaffold import TEMPLATE_DIRECTORY

MEAN_COLUMNS = ["mean_0", "mean_1", "mean_2"]
USER_MODULE = """
from torch import nn

def create(num_classes, in_channels):
    layers = [nn.Flatten(), nn.Linear(64 * in_channels, {width}), nn.{activation}(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear({width}, num_classes))
"""


@pytest.fixture(autouse=True)
def float32_cpu(monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)


@pytest.fixture
def stored_project(release_directory, monkeypatch):
    monkeypatch.chdir(release_directory / "project")


def deliver_model(project, overrides, *, dtype=np.uint8, scale=15):
    """Run one generation on 90 digits in `images`, of which 30 are labelled."""
    digits = load_digits(n_class=3)
    for index in range(90):
        directory = f"train/{digits.target[index]}" if index < 30 else "unlabelled"
        path = Path("images", directory, f"{index}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((digits.images[index] * scale).astype(dtype)).save(path)
    del project.params["generations"][1:]
    project.update_params({"data.path": "images", "decode.size": 8, "model.width": 8})
    project.update_params(
        {"train.steps": 20, "train.batch_size": 16, "infer.passes": 3, "infer.views": 3}
    )
    project.update_params(overrides)
    project.prepare_data()
    project.run_generations()
    project.run_delivery()


def assert_matches_pipeline(predictions, model_directory):
    """Return the rows of the pipeline's uncertainty.parquet, after comparing the means."""
    sample_ids = predictions["sample_id"].str.removeprefix("images/")
    scores = pd.read_parquet(Path(model_directory, "uncertainty.parquet"))
    expected = scores.set_index("sample_id").loc[sample_ids]
    assert len(predictions) == 60
    np.testing.assert_allclose(predictions[MEAN_COLUMNS], expected[MEAN_COLUMNS], atol=1e-3)
    return expected


@pytest.mark.parametrize("model_kind", ["network", "head"])
def test_predict_and_onnx_match_pipeline(project, local_backbone, model_kind):
    head_overrides = {"model.name": local_backbone, "model.input_size": 16}
    head_overrides |= {"model.extra_backbones": [local_backbone], "model.layers": [0.5]}
    deliver_model(project, head_overrides if model_kind == "head" else {})
    shutil.copytree("data/final", "copy")
    shutil.rmtree("models")
    Path("images/unlabelled/corrupt.png").write_text("not an image")

    for name in ("output.parquet", "output.csv"):
        output = run_ups("predict", "images/unlabelled", "--out", name, "--model", "copy")
    run_ups("export", "--out", "model.onnx", "--model", "copy")

    assert "Skipped images/unlabelled/corrupt.png" in output
    predictions = pd.read_parquet("output.parquet")
    expected = assert_matches_pipeline(predictions, "copy")
    sheet = pd.read_csv("output.csv", dtype={"label": str})
    assert sheet["label"].tolist() == predictions["label"].tolist()
    labels = pd.read_csv("copy/labels.csv")
    assert sheet.columns.tolist() == labels.columns.tolist()
    expected_accepted = labels.set_index("sample_id")["accepted"][expected.index].to_numpy()
    assert (predictions["accepted"] != expected_accepted).sum() <= 1  # one is at the threshold

    samples = pd.read_parquet("data/runs/seed0/samples.parquet").set_index("sample_id")
    pixels = np.load("data/prepared/pixels.npy")[samples["row"][expected.index]]
    session = onnxruntime.InferenceSession("model.onnx")
    probability, _ = session.run(None, {"input": pixels})
    np.testing.assert_allclose(probability, expected[MEAN_COLUMNS], atol=0.01)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["0", "1", "2"]
    content = Path("model.onnx").read_bytes()
    for local_path in (Path.cwd(), TEMPLATE_DIRECTORY, Path(torch.__file__).parent):
        assert os.fsencode(local_path) not in content


def test_predict_uses_stored_intensity_range(project):
    deliver_model(project, {}, dtype=np.uint16, scale=60)  # 10-bit values in 16-bit files

    predictions = ups.Predictor.load("data/final").predict("images/unlabelled")

    assert np.load("data/prepared/pixels.npy").max() > 200
    assert_matches_pipeline(predictions, "data/final")


def test_predictors_with_different_user_modules_share_process(project):
    for name, width, activation in (("first", 8, "ReLU"), ("second", 12, "Tanh")):
        Path("models/net.py").write_text(USER_MODULE.format(width=width, activation=activation))
        deliver_model(project, {"model.name": "models.net:create"})
        shutil.copytree("data/final", name)
    expected_state = (list(sys.path), torch.get_num_threads(), torch.get_rng_state().tolist())

    predictors = {name: ups.Predictor.load(name) for name in ("first", "second")}

    for name, predictor in predictors.items():
        assert_matches_pipeline(predictor.predict("images/unlabelled"), name)
    assert (sys.path, torch.get_num_threads(), torch.get_rng_state().tolist()) == expected_state


def test_documented_onnx_example_matches_predictor(stored_project):
    image = Image.open("../new_images/104.png").resize((400, 300)).convert("RGB")
    exif = Image.Exif()
    exif[274] = 6  # rotate clockwise for display
    image.transpose(Image.Transpose.ROTATE_90).save("photo.jpg", exif=exif)
    predictor = ups.Predictor.load("data/final")
    expected = predictor.predict("photo.jpg").iloc[0]
    run_ups("export")

    variables = run_python_examples("predict.md")

    assert variables["label"] == expected["label"] == "zero"
    expected_means = [expected[f"mean_{name}"] for name in predictor.classes]
    assert variables["probability"][0].tolist() == pytest.approx(expected_means, abs=1e-3)
    assert "bicubic" in variables["metadata"]["resize"]


@pytest.mark.parametrize("name", ["data/corrections/first.csv", "data/final/labels.csv"])
def test_predict_does_not_overwrite_label_table(stored_project, name):
    expected = Path(name).read_bytes()

    with pytest.raises(ProjectError, match="did not write it"):
        run_ups("predict", "../new_images", "--out", name)

    assert Path(name).read_bytes() == expected


def test_predict_replaces_its_own_output(stored_project):
    run_ups("predict", "../new_images", "--out", "output.csv")
    run_ups("predict", "../new_images/100.png", "--out", "output.csv")

    assert len(pd.read_csv("output.csv")) == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="requires a machine without CUDA")
def test_predict_uses_execution_device(stored_project):
    params_path = Path("params.yaml")
    params_path.write_text(params_path.read_text().replace("device: auto", "device: cuda"))
    arguments = ["predict", "../new_images", "--out", "output.csv"]

    with pytest.raises(DeviceError):
        run_ups(*arguments)
    with pytest.raises(DeviceError):
        ups.Predictor.load("data/final")

    assert "Wrote 8 predictions" in run_ups(*arguments, "--device", "cpu")


def test_unreadable_input_raises_unless_skipped(stored_project):
    predictor = ups.Predictor.load("data/final")
    inputs = ["params.yaml", "../new_images/100.png"]

    with pytest.raises(DataError, match=r"Cannot read params\.yaml"):
        predictor.predict(inputs)

    assert predictor.predict(inputs, skip_unreadable=True)["sample_id"].tolist() == inputs[1:]


def test_missing_model_and_unknown_extension_are_named(stored_project):
    with pytest.raises(ArtifactError, match=r"model\.safetensors is missing"):
        run_ups("predict", "photos", "--out", "output.csv", "--model", "photos")
    with pytest.raises(ConfigError, match=r"must be \.parquet or \.csv"):
        run_ups("predict", "photos", "--out", "output.txt")
