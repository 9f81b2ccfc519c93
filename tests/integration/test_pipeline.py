"""All stages in sequence, in this process, with networks that read pixels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from tests.support.inputs import write_clip, write_file
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_table, write_table
from ups.inference import sharded
from ups.inference.scorer import Scorer
from ups.project.preset import Preset

PATHS = ProjectPaths(Path())
GEN0 = PATHS.get_generation_paths(0, 0)
GEN1 = PATHS.get_generation_paths(0, 1)
FAST_OVERRIDES = {
    "decode.size": 8,
    "decode.channels": 1,
    "model.width": 8,
    "train.steps": 15,
    "train.batch_size": 32,
    "train.flip": False,
    "infer.passes": 4,
    "select.tau_p": 0.1,
}
USER_MODULE = """\
from torch import nn
def Net(num_classes, in_channels):
    return nn.Sequential(nn.Flatten(), {dropout}nn.Linear(64 * in_channels, num_classes))
"""


def read_metrics(paths):
    return json.loads(paths.metrics.read_text())


def read_outputs():
    names = ("model.safetensors", "manifest.parquet", "uncertainty.parquet", "labels.csv")
    return {path: path.read_bytes() for name in names for path in Path("data").rglob(name)}


def configure_digits(project, sample_count=400, class_count=10, label_count=30, **overrides):
    x, y = load_digits(n_class=class_count, return_X_y=True)
    x = (x.reshape(-1, 8, 8) * 15).astype(np.uint8)
    test = slice(sample_count // 5)
    train = slice(sample_count // 5, sample_count)
    np.savez("in.npz", x_train=x[train], y_train=y[train], x_test=x[test], y_test=y[test])
    data_overrides = {"data.path": "in.npz", "data.keep_labels": label_count}
    project.update_params(FAST_OVERRIDES | data_overrides | overrides)


def test_demo_learns_from_pool_and_each_threshold_changes_manifest(project):
    project.params = Preset.load("digits").build_params({"generations": 2, "seeds": [0]})
    project.update_params({})
    project.prepare_data()
    project.run_generations()
    errors = [1 - read_metrics(paths)["test"]["accuracy"] for paths in (GEN0, GEN1)]
    assert errors[1] < 0.8 * errors[0]
    assert read_metrics(GEN0)["pseudo"]["positive_precision"] > 0.95
    assert read_metrics(GEN1)["test"]["ece"] < 0.1

    defaults = dict(project.params["select"])
    manifests = {GEN0.manifest.read_bytes()}
    for name, value in {"tau_p": 0.9, "kappa_p": 0.02, "tau_n": 0.02, "kappa_n": 0.002}.items():
        project.update_params({f"select.{name}": value})
        project.run("select", generation=0)
        manifests.add(GEN0.manifest.read_bytes())
        project.update_params({f"select.{name}": defaults[name]})
    assert len(manifests) == 5


def test_outputs_are_reproducible_and_independent_of_hidden_labels(project):
    configure_digits(project, label_count=250)
    project.run_all()
    expected_outputs = read_outputs()
    accuracy = read_metrics(GEN1)["test"]["accuracy"]
    truth_path = PATHS.get_ground_truth_path(0)
    truth, metadata = read_table(truth_path)
    shuffled = truth["positive"].take(np.random.default_rng(0).permutation(len(truth)))
    write_table(truth_path, truth.set_column(1, "positive", shuffled), **metadata)
    shutil.rmtree(".ups/work")

    project.run_generations()
    project.run_final_stages()

    assert read_outputs() == expected_outputs
    assert read_metrics(GEN1)["test"]["accuracy"] < accuracy / 2


def test_tables_open_in_pandas_with_documented_columns(project):
    configure_digits(project, sample_count=100, class_count=2, label_count=4)
    project.update_params(
        {"train.batch_size": 256, "train.steps": 4}
    )  # a batch exceeds the sample count
    project.run_all()

    scores = pd.read_parquet(GEN0.uncertainty)
    statistics = ("mean", "var", "tempered_mean", "tempered_var")
    class_columns = [f"{statistic}_{name}" for statistic in statistics for name in "01"]
    assert list(scores)[:5] == ["sample_id", "split", "predicted", "confidence", "uncertainty"]
    assert list(scores)[-8:] == class_columns
    assert set(scores[[*class_columns, "plain_confidence"]].dtypes) == {np.dtype("float32")}
    assert (scores["mean_0"] + scores["mean_1"]).to_numpy() == pytest.approx(1, abs=1e-5)
    assert (scores[class_columns[4:]].to_numpy() == scores[class_columns[:4]].to_numpy()).all()
    assert len(pd.read_csv(PATHS.final.labels)) == 76

    crossfit, metadata = read_table(PATHS.crossfit)
    assert crossfit.column_names == ["sample_id", "generation", "fold", *class_columns[:4]]
    assert crossfit["generation"].to_pylist() == [0] * 4
    assert metadata["whole_loop"] is False


@pytest.mark.parametrize(
    ("overrides", "absent", "present"),
    [
        ({"select.kappa_p": 0, "select.tau_n": 0.1, "select.kappa_n": 1}, "positive", "negative"),
        ({"select.tau_n": 0}, "negative", "positive"),
    ],
)
def test_selection_may_lack_positives_or_negatives(project, overrides, absent, present):
    configure_digits(project, sample_count=150, **overrides)
    project.prepare_data()
    project.run_generations()
    metrics = read_metrics(GEN0)["pseudo"]
    assert metrics[f"{absent}s"] == 0 < metrics[f"{present}s"]
    assert f"{absent}_precision" not in metrics


def test_sharded_inference_equals_unsharded(project, monkeypatch):
    monkeypatch.setattr(sharded, "BLOCK_ROW_COUNT", 64)
    configure_digits(project)
    project.prepare_data()
    project.run("train", "infer", generation=0)
    expected = [path.read_bytes() for path in GEN0.inference_outputs]

    for index in (2, 0, 1):
        project.run("infer", generation=0, shard=(index, 3))
    monkeypatch.delattr(Scorer, "score_inputs")  # the shards have scored every block
    project.run("infer", generation=0)

    assert [path.read_bytes() for path in GEN0.inference_outputs] == expected


def test_user_module_requires_distinct_passes(project):
    write_file("models/plain.py", USER_MODULE.format(dropout=""))
    write_file("models/noisy.py", USER_MODULE.format(dropout="nn.Dropout(0.1), "))
    overrides = {"model.name": "models.plain:Net", "infer.views": 1, "train.steps": 100}
    configure_digits(project, **overrides)
    project.prepare_data()
    with pytest.raises(SystemExit, match="All passes are identical"):
        project.run_generations()
    assert [path.name for path in GEN0.directory.iterdir()] == ["model.safetensors"]

    project.update_params({"model.name": "models.noisy:Net"})
    project.run_all()
    assert read_metrics(GEN1)["test"]["accuracy"] > 0.4


def test_shares_with_unknown_class_fail_before_training(project):
    configure_digits(project, class_count=2, **{"select.shares": {0: 1, 2: 1}})
    with pytest.raises(SystemExit, match="Check: 1, 2"):
        project.prepare_data()


@pytest.mark.parametrize("is_frozen", [True, False])
def test_local_backbone_reads_clips(project, local_backbone, is_frozen):
    for index in range(16):
        class_name, grey = (("dark", 20), ("light", 180))[index % 2]
        greys = [grey + 3 * index + frame for frame in range(1 + index)]
        write_clip(Path(f"in/train/{class_name}/{index}.avi"), greys)
    project.update_params(
        {"data.path": "in", "data.keep_labels": 6, "decode.size": 16, "decode.frames": 3}
    )
    project.update_params(
        {"model.name": local_backbone, "model.frozen": is_frozen, "model.input_size": 32}
    )
    project.update_params({"train.steps": 3, "train.batch_size": 6})
    project.run_all()
    assert np.load(PATHS.features).shape == ((16, 96) if is_frozen else (0, 0))
    assert len(pd.read_csv(PATHS.final.labels)) == 10
    if is_frozen:
        assert read_metrics(GEN1)["pseudo"]["positive_precision"] == 1


def test_only_new_images_are_embedded(project, local_backbone, capsys):
    project.update_params({"model.name": local_backbone, "model.input_size": 16})
    configure_digits(project, sample_count=100)
    project.prepare_data()
    configure_digits(project, sample_count=130)
    project.prepare_data()
    assert "features of 30 of 130 samples" in capsys.readouterr().out


def test_unknown_model_error_lists_allowed_names(project):
    project.update_params({"model.name": "cnn14"})
    with pytest.raises(SystemExit, match=r"cnn14 is unknown\. Allowed: fast, "):
        project.run("backbone")
