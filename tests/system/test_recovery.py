"""Recovery from corrupt files and concurrent edits. test_cluster.py has the slow cases."""

import pytest
import yaml

from tests.support.harness import (
    DVC_REPRO,
    SNAKEMAKE,
    ProjectHarness,
    wait_for_exit,
    wait_until,
)
from ups.artifacts.paths import ProjectPaths
from ups.orchestration.status import StageStatus, get_stage_statuses, is_run_active

BLOCKING_STAGE = """\
import pathlib, time
from ups.runtime.context import run_stage
def main(context):
    pathlib.Path("started").touch()
    while not pathlib.Path("resume").exists():
        time.sleep(0.02)
    context.register_output(pathlib.Path("output.txt")).write_text("done")
run_stage("block", main)
"""


@pytest.fixture
def blocking_project(tmp_path):
    """A project whose only stage blocks until the file `resume` exists."""
    project = ProjectHarness.create(tmp_path / "project")
    (project / "stages/block.py").write_text(BLOCKING_STAGE)
    stage = {"cmd": "python -m stages.block", "params": ["select"], "outs": ["output.txt"]}
    (project / "dvc.yaml").write_text(yaml.safe_dump({"stages": {"block": stage}}))
    yield project
    (project / "resume").touch()


def start_blocked_run(project, command):
    process = project.start(command)
    assert wait_until((project / "started").exists, process), wait_for_exit(process)
    assert is_run_active(ProjectPaths(project.path))
    return process


@pytest.mark.parametrize("command", [SNAKEMAKE, DVC_REPRO])
def test_output_that_was_overwritten_in_place_is_restored(completed_project, command):
    paths = [completed_project / "data/final/model.safetensors"]
    paths.append(completed_project / "data/runs/seed0/gen1/decisions.parquet")
    expected = [path.read_bytes() for path in paths]
    for path, content in zip(paths, expected, strict=True):
        path.chmod(0o644)
        path.write_bytes(content[::-1])
        path.chmod(0o444)

    assert completed_project.run_and_list_jobs(command) == set()
    assert [path.read_bytes() for path in paths] == expected


def test_snakemake_recomputes_a_corrupt_hard_linked_output(completed_project):
    completed_project.run("dvc config --local cache.type hardlink")
    completed_project.run("dvc checkout --relink select@0-gen1")
    path = completed_project / "data/runs/seed0/gen1/decisions.parquet"
    expected = path.read_bytes()
    path.chmod(0o644)
    path.write_bytes(expected[::-1])
    path.chmod(0o444)

    assert completed_project.run_and_list_jobs(SNAKEMAKE) == {"select-seed0-gen1"}
    assert path.read_bytes() == expected


@pytest.mark.parametrize("command", [SNAKEMAKE, DVC_REPRO])
def test_run_resumes_from_truncated_dvc_files(completed_project, command):
    lockfile_path = completed_project / "dvc.lock"
    text = lockfile_path.read_text()
    lockfile_path.write_text(text[: text.index("deps:", text.index("refit:")) + 3])
    (completed_project / ".dvc/tmp/rwlock").write_text('{"wri')
    if command == DVC_REPRO:
        get_stage_statuses(completed_project.path)  # as `ups status` does

    assert completed_project.run_and_list_jobs(command) == {"deliver-seed0"}
    assert yaml.safe_load(lockfile_path.read_text()) == yaml.safe_load(text)


def test_snakemake_refuses_a_project_that_dvc_is_running(blocking_project):
    process = start_blocked_run(blocking_project, DVC_REPRO)
    assert "Another run is using" in blocking_project.run(SNAKEMAKE, expect_failure=True)
    (blocking_project / "resume").touch()
    wait_for_exit(process)
    assert not is_run_active(ProjectPaths(blocking_project.path))


def test_stage_whose_params_changed_while_it_ran_is_not_recorded(blocking_project):
    process = start_blocked_run(blocking_project, SNAKEMAKE)
    assert get_stage_statuses(blocking_project.path) == [StageStatus("block", "running")]
    blocking_project.update_params({"select.tau_p": 0.5})
    (blocking_project / "resume").touch()

    assert "params.yaml changed while block ran" in wait_for_exit(process, expect_failure=True)
    assert not (blocking_project / "dvc.lock").exists()
