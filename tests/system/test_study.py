import re
from pathlib import Path

import pandas as pd
import pytest

import ups
from tests.support.cli import isolated_directory, run_ups  # noqa: F401
from ups.errors import ProjectError


def test_study_trains_shared_generation_once_and_leaves_project_unchanged(capfd):
    overrides = {"seeds": [0], "train.steps": 10, "data.keep_labels": 400}
    ups.Project.create(".", generations=1, overrides=overrides | {"data.val_fraction": 0.25})
    expected_params = Path("params.yaml").read_bytes()
    Path("study.yaml").write_text("grid: {select.tau_p: [0.2, 0.9]}")

    run_ups("study", "study.yaml", "--cores", "1")

    results = pd.read_csv("studies/study/results.csv")
    assert results["variant"].tolist() == ["select.tau_p=0.2", "select.tau_p=0.9"]
    assert results["rank"].tolist() == [1, 1]
    assert results["labels"].tolist() == [300, 300]
    job_names = re.findall(r"Job \d+: (train|select)@", capfd.readouterr().err)
    assert job_names == ["train", "select", "select"]
    assert Path("params.yaml").read_bytes() == expected_params
    assert not Path("data/runs").exists()
    assert not Path("dvc.lock").exists()

    Path("study.yaml").write_text("variants: {a: {select.tau_p: 0.9}}")
    with pytest.raises(ProjectError, match="no results: a"):
        run_ups("study", "study.yaml", "--cores", "1", "--dry-run")
