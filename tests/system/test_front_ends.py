"""One graph, run by Snakemake and by DVC."""

import json
import re
import shutil
from importlib.util import find_spec

import pytest
import yaml

from tests.support.harness import (
    DVC_REPRO,
    NOTHING_TO_DO,
    SNAKEMAKE,
    ProjectHarness,
)
from ups.config.params import create_generation_entry
from ups.orchestration.status import get_stage_statuses

GENERATION_0_JOBS = {"train-seed0-gen0", "infer-seed0-gen0"}


def test_snakemake_leaves_dvc_nothing_to_do(shared_project, completed_project):
    assert "data/final/report.html" in (shared_project / "../output").read_text()
    assert "Data and pipelines are up to date" in completed_project.run(DVC_REPRO)
    assert completed_project.run("git status --porcelain --untracked-files=no") == ""
    assert {status.state for status in get_stage_statuses(completed_project.path)} == {"done"}


def test_rule_graph_has_every_stage(completed_project):
    rules = set(re.findall(r'label = "(\w+)"', completed_project.run("snakemake --rulegraph")))
    assert rules == {"all", *yaml.safe_load((completed_project / "dvc.yaml").read_text())["stages"]}


def test_dvc_shows_metrics_and_plots(completed_project):
    metrics = json.loads(completed_project.run("dvc metrics show --json"))[""]["data"]
    assert 0 < metrics["data/final/summary.json"]["data"]["test_accuracy"] <= 1
    completed_project.run("dvc plots show")
    assert "Score by generation" in (completed_project / "dvc_plots/index.html").read_text()


def test_threshold_change_reruns_from_select_and_reverting_it_trains_nothing(completed_project):
    project = completed_project
    original_results = project.read_results()
    project.run("git add .")
    project.run("git commit -m first")
    project.run("git branch original")

    jobs = project.run_and_list_jobs("dvc exp run -S select.tau_p=0.95")
    assert {"select-seed0-gen0", "train-seed0-gen1", "report"} <= jobs
    assert not GENERATION_0_JOBS & jobs
    assert project.read_results() != original_results
    assert NOTHING_TO_DO in project.run(SNAKEMAKE)

    project.update_params({"select.tau_p": 0.1})
    assert project.run_and_list_jobs(SNAKEMAKE) == {"check", "deliver-seed0"}  # never cached
    assert project.read_results() == original_results

    project.run("git checkout .")
    project.run("git checkout -b other")
    project.run("dvc exp apply " + project.run("dvc exp list --name-only").strip())
    project.run("git commit -am second")
    project.run("git checkout original")
    project.run("dvc checkout")
    assert project.read_results() == original_results
    project.assert_up_to_date()


def test_unchanged_manifest_trains_nothing(completed_project):
    completed_project.update_params({"select.tau_p": 0.1 - 1e-9})

    statuses = {status.name: status for status in get_stage_statuses(completed_project.path)}
    names = ("decode", "train@0-gen0", "infer@0-gen0", "select@0-gen0", "train@0-gen1")
    assert [statuses[name].state for name in names] == ["done", "done", "done", "stale", "waiting"]
    assert statuses["select@0-gen0"].changes == ("select",)
    jobs = completed_project.run_and_list_jobs(f"{SNAKEMAKE} --until select")  # a recurring rule
    assert jobs == {"check", "select-seed0-gen0", "select-seed0-gen1"}


def test_target_runs_only_its_new_ancestors(completed_project):
    generations = [*completed_project.read_params()["generations"], create_generation_entry(2)]
    completed_project.update_params(
        {"seeds": [0, 5], "generations": generations, "execution.shards": 2}
    )
    shard_jobs = {f"infer@5-gen0, shard {index}" for index in range(2)}
    loop_jobs = {f"{stage}@5-gen0" for stage in ("train", "infer", "select", "evaluate")}
    model = "data/runs/seed0/gen2/model.safetensors"

    planned_jobs = completed_project.list_planned_jobs("gen0")
    jobs = completed_project.run_and_list_jobs(f"{SNAKEMAKE} {model}")

    assert planned_jobs == {"check", "split@5", *loop_jobs, *shard_jobs}
    assert jobs == {"check", "train-seed0-gen2"}
    assert (completed_project / model).exists()
    assert (completed_project / "data/final/report.html").exists()


def test_clone_is_up_to_date_after_pull(completed_project, tmp_path):
    origin = completed_project
    origin.run(f"dvc remote add --default store {tmp_path / 'store'}")
    origin.run("git add .")
    origin.run("git commit -m results")
    origin.run("dvc push --run-cache")
    origin.run(f"git clone . {tmp_path / 'clone'}")
    clone = ProjectHarness(tmp_path / "clone")

    clone.run("dvc pull --run-cache")

    clone.assert_up_to_date()
    assert clone.read_results() == origin.read_results()
    run_caches = [
        {path.name for path in project.path.glob(".dvc/cache/runs/*/*/*")}
        for project in (origin, clone)
    ]
    assert run_caches[0] == run_caches[1] != set()

    shutil.rmtree(clone / ".dvc/cache")  # as in a clone that was never pulled
    (clone / "data/runs/seed0/gen0/model.safetensors").unlink()
    assert not GENERATION_0_JOBS & clone.run_and_list_jobs(f"{SNAKEMAKE} train@0-gen0")
    assert clone.read_results() == origin.read_results()


@pytest.mark.skipif(find_spec("dvc_s3") is not None, reason="needs DVC without its S3 plugin")
def test_local_cache_restores_without_the_plugin_of_the_remote(completed_project):
    completed_project.run("dvc remote add --default store s3://bucket/path")
    (completed_project / "data/runs/seed0/gen0/model.safetensors").unlink()

    assert completed_project.run_and_list_jobs(SNAKEMAKE) == set()
    assert (completed_project / "data/runs/seed0/gen0/model.safetensors").exists()


def test_invalid_params_and_missing_input_stop_before_anything_is_deleted(completed_project):
    project = completed_project
    original_paths = set((project / "data").rglob("*"))
    project.update_params({"select.tau_q": 1, "train.steps": -1})
    for command in (SNAKEMAKE, DVC_REPRO):
        output = project.run(command, expect_failure=True)
        assert "select.tau_q: unknown key. Allowed: " in output
        assert "train.steps:" in output
        assert "Traceback" not in output

    project.run("git checkout params.yaml")
    project.update_params({"data.path": "gone"})
    for command in (SNAKEMAKE, DVC_REPRO):
        assert "data.path: gone is missing" in project.run(command, expect_failure=True)
    assert set((project / "data").rglob("*")) == original_paths
