"""Release 0.1.0's models, tables and projects keep working."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import ups
from tests.support.cli import read_tree, run_ups
from ups.config.yaml_file import read_params
from ups.project.repository import run_git
from ups.project.scaffold import list_template_files, write_file

STORED_MODELS = [
    ("scratch", "project/data/final", "new_images"),
    ("frozen", "frozen_model", "new_images"),
    ("embeddings", "embeddings_model", "new_embeddings.npz"),
]
EDITED_CODE_NAMES = ("stages/train.py", "stages/training/losses.py", "dvc.yaml")
SLURM_PROFILE_NAME = "workflow/profiles/slurm/config.yaml"


@pytest.fixture
def root(release_directory):
    return release_directory / "project"


@pytest.mark.parametrize(("name", "model_directory", "inputs"), STORED_MODELS)
def test_stored_model_gives_stored_predictions(
    release_directory, name, model_directory, inputs, monkeypatch
):
    monkeypatch.chdir(release_directory)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    expected = pd.read_parquet(f"expected_{name}.parquet")

    actual = ups.Predictor.load(model_directory, device="cpu").predict([inputs])

    pd.testing.assert_frame_equal(actual[expected.columns], expected, check_exact=False, atol=2e-3)


def test_stored_multi_label_head_exports_to_onnx(release_directory):
    expected = pd.read_parquet(release_directory / "expected_embeddings.parquet")
    embeddings = np.load(release_directory / "new_embeddings.npz")["x"]

    run_ups("export", "--model", release_directory / "embeddings_model")

    outputs = onnxruntime.InferenceSession("model.onnx").run(None, {"input": embeddings})
    for actual, prefix in zip(outputs, ("mean_", "var_"), strict=True):
        np.testing.assert_allclose(actual, expected.filter(like=prefix), atol=2e-3)


def test_stored_tables_open(root):
    project = ups.Project(root)

    assert project.read_uncertainty(generation=0, seed=0)["split"].value_counts().to_dict() == {
        "pool": 33,
        "labelled": 27,
        "test": 12,
    }
    assert (project.read_manifest(generation=0)["source"] == "labelled").sum() == 27
    assert project.read_metrics()["generation"].tolist() == [0, 1]
    assert project.read_verdict()["generation"] == 1
    labels = project.read_labels()
    assert len(labels) == 33
    assert labels["accepted"].dtype == bool


def test_upgrade_keeps_settings_data_and_results(root):
    expected_tree = read_tree(root / "data") | read_tree(root / "photos")
    previous_params = read_params(root / "params.yaml")

    run_ups("init", root, "--upgrade")

    for path, content in expected_tree.items():
        assert path.name == "README.md" or path.read_bytes() == content
    params = read_params(root / "params.yaml")
    assert params["select"]["tau_p"] == 0.55
    for key, value in previous_params.items():
        expected = params[key] | value if isinstance(value, dict) else value
        assert params[key] == expected
    assert "# One seed is enough for this trial." in (root / "params.yaml").read_text()


def test_upgrade_replaces_library_and_reports_each_edit(root):
    write_file(root / "stages/scan/__pycache__/tables.pyc", b"")
    write_file(root / "stages/training/user_loss.py", b"user content")
    edited_files = {name: (root / name).read_bytes() for name in EDITED_CODE_NAMES}
    expected_profile = (root / SLURM_PROFILE_NAME).read_bytes()

    output = run_ups("init", root, "--upgrade")

    backups = read_tree(root / "edits-0.1.0")
    assert backups == {root / "edits-0.1.0" / name: text for name, text in edited_files.items()}
    assert all(name in output for name in (*EDITED_CODE_NAMES, "stages/training/user_loss.py"))
    assert (root / SLURM_PROFILE_NAME).read_bytes() == expected_profile
    expected_names = {name for name in list_template_files() if name.startswith("stages/")}
    expected_names |= {"stages/count_labels.py", "stages/training/user_loss.py"}
    assert {str(path.relative_to(root)) for path in read_tree(root / "stages")} == expected_names
    assert not (root / "stages/scan").exists()
    assert "count_labels" in read_params(root / "dvc.yaml")["stages"]
    expected_tree = read_tree(root)
    run_ups("init", root, "--upgrade")
    assert read_tree(root) == expected_tree


def test_upgrade_keeps_dvc_remote_and_disables_hard_links(root):
    config_path = root / ".dvc/config"
    remote_section = """['remote "store"']\n    url = ../store\n"""
    config_path.write_text(config_path.read_text() + remote_section)

    run_ups("init", root, "--upgrade")

    expected = list_template_files()[".dvc/config"].read_text() + remote_section
    assert config_path.read_text() == expected


def test_upgrade_reports_user_stage_that_depends_on_removed_library(root):
    graph_path = root / "dvc.yaml"
    text = graph_path.read_text()
    graph_path.write_text(text.replace("[stages/count_labels.py,", "[stages/artifacts,"))

    output = run_ups("init", root, "--upgrade")

    assert "count_labels was left out of dvc.yaml, because it depends on stages/artifacts" in output
    assert "count_labels" not in read_params(graph_path)["stages"]


@pytest.mark.install
def test_upgraded_project_runs_with_its_corrections_and_user_stage(root):
    run_git(root, "init")
    (root / "label_count.txt").unlink()
    project = ups.Project(root)

    project.upgrade()
    project.run(cores=1)

    manifest = project.read_manifest(generation=0).set_index("sample_id")
    corrections = pd.read_csv(root / "data/corrections/first.csv")
    corrected_rows = manifest.loc[corrections["sample_id"]]
    assert (corrected_rows["source"] == "labelled").all()
    assert corrected_rows["positive"].str[0].tolist() == corrections["label"].tolist()
    assert project.read_metrics()["test.accuracy"].min() > 0.7
    assert Path(root, "label_count.txt").read_text() == str(len(project.read_labels()))
    assert set(project.get_status().states.values()) == {"done"}
