import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import ups
from benchmarks.runner import Runner
from tests.support.cli import run_ups
from tests.support.docs import run_python_examples
from ups.cli.status_text import format_status
from ups.config.yaml_file import read_params
from ups.errors import ArtifactError, ConfigError, ProjectError
from ups.project.overrides import apply_overrides
from ups.project.scaffold import TEMPLATE_DIRECTORY
from ups.project.status import GENERATION_STAGES, GenerationStatus, ProjectStatus

IMPORT_SCRIPT = """
import sys
previous_names = set(sys.modules)
import ups
print(*sorted(set(sys.modules) - previous_names))
"""


def run_in_process(project, cores):
    """Replace Project.run, which the upgrade test covers, with a short in-process run."""
    overrides = {"train.steps": 30, "train.batch_size": 16, "model.width": 8}
    with chdir(project.root):
        Runner(apply_overrides(read_params(project.paths.params), overrides)).run_all()


def test_import_loads_only_standard_library():
    command = [sys.executable, "-c", IMPORT_SCRIPT]

    module_names = subprocess.check_output(command, cwd=TEMPLATE_DIRECTORY, text=True).split()

    assert [name for name in module_names if name.split(".")[0] not in sys.stdlib_module_names] == [
        "ups"
    ]


def test_public_names_resolve():
    assert [getattr(ups, name).__name__ for name in ups.__all__] == ups.__all__
    assert not hasattr(ups, "Trainer")


def test_documented_examples_run(monkeypatch):
    digits = load_digits(n_class=2)
    true_labels = {}
    for index in range(100):
        path = Path("photos", f"{index:03}.png")
        path.parent.mkdir(exist_ok=True)
        Image.fromarray((digits.images[index] * 15).astype(np.uint8)).save(path)
        true_labels[path.name] = ("007", "wren")[digits.target[index]]
    given_labels = pd.DataFrame(list(true_labels.items())[:40], columns=["file", "label"])
    given_labels.to_csv("labels.csv", index=False)
    shutil.copytree("photos", "new_photos")
    monkeypatch.setattr(ups.Project, "run", run_in_process)

    variables = run_python_examples("api.md")

    labels = variables["labels"]
    assert (labels["label"] == labels["sample_id"].map(true_labels)).mean() >= 0.9
    assert variables["from_files"]["label"][40:].tolist() == labels["label"].tolist()
    assert len(labels) == 60
    assert variables["metrics"]["generation"].tolist() == [0, 1]
    for name in ("from_images", "from_array"):
        expected = variables["from_files"]["mean_007"][0]
        assert variables[name]["mean_007"].tolist() == pytest.approx([expected], abs=1e-3)


def test_project_is_independent_of_working_directory(release_directory, monkeypatch):
    project = ups.Project("release/project")
    expected = project.read_manifest(generation=1, seed=0)

    monkeypatch.chdir(release_directory / "new_images")

    pd.testing.assert_frame_equal(project.read_manifest(), expected)
    assert project.load_predictor().classes == ["one", "two", "zero"]
    assert Path.cwd() == release_directory / "new_images"


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ({"generation": 2}, ConfigError, "generations are 0 to 1"),
        ({"seed": 5}, ConfigError, r"seeds are \[0\]"),
        ({}, ArtifactError, r"uncertainty\.parquet is missing"),
    ],
)
def test_unavailable_table_is_named(arguments, error_type, message):
    project = ups.Project.create("demo", generations=2, overrides={"seeds": [0]})

    with pytest.raises(error_type, match=message):
        project.read_uncertainty(**arguments)


def test_directory_without_project_is_rejected():
    with pytest.raises(ProjectError, match="is not a project"):
        run_ups("status")


def test_status_repairs_truncated_lock_file(monkeypatch):
    project = ups.Project.create("demo", generations=1, overrides={"seeds": [0]})
    lock_path = project.root / "dvc.lock"
    lock_path.write_text(
        "schema: '2.0'\nstages:\n  check:\n    cmd: python -m stages.check\n    deps:\n    - pa"
    )
    monkeypatch.chdir(project.root)

    output = run_ups("status")

    assert "\n0 of " in output
    assert not lock_path.exists()


def test_status_shows_pool_accuracy_and_marks_outdated_scores():
    states = dict.fromkeys(GENERATION_STAGES, "done")
    generations = [
        GenerationStatus(0, 0, states, None, 0.5, 1200),
        GenerationStatus(0, 1, states | {"evaluate": "waiting"}, None, 0.75, 7),
    ]
    accuracy = {"estimate": 0.9, "low": 0.825, "high": 0.95, "method": "cross-fit"}
    verdict = {"statement": "Delivering generation 1.", "pool_accuracy": accuracy}

    text = format_status(ProjectStatus({"choose": "done"}, {}, generations, verdict))

    assert "pool_accuracy: 90.0% (95% interval 82.5% to 95.0%; cross-fit)" in text
    assert "- 50.0% 1,200 0 1 done done done waiting (-) (75.0%) (7)" in " ".join(text.split())
