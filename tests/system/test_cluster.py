"""Real Slurm, real conda, kills and a full disk. `make test-cluster` runs these, as root."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise

import pytest
from PIL import Image
from sklearn.datasets import load_digits

from tests.support.harness import (
    DVC_REPRO,
    NOTHING_TO_DO,
    SNAKEMAKE,
    ProjectHarness,
    get_or_run_project,
    wait_for_exit,
    wait_until,
)
from tests.support.slurm import CPU_COUNT, start_slurm
from ups.orchestration.status import get_stage_statuses

pytestmark = pytest.mark.cluster
# Long enough to be killed between checkpoints, with validation labels so that refit trains too.
OVERRIDES = {"train.steps": 150, "execution.checkpoint_seconds": 0.2, "data.keep_labels": 600}
SNAKEMAKE_ON_SLURM = (
    "snakemake --profile workflow/profiles/slurm "
    "--slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1"
)
with_both_front_ends = pytest.mark.parametrize("command", [SNAKEMAKE, DVC_REPRO])


def create_scratch_project(path):
    return ProjectHarness.create(path, OVERRIDES, path.parent / "scratch")


@pytest.fixture
def baseline_project(tmp_path_factory):
    """An uninterrupted run, with its outputs on scratch storage."""
    return get_or_run_project(tmp_path_factory, "baseline", create_scratch_project)


@pytest.fixture
def new_project(tmp_path):
    return ProjectHarness.create(tmp_path / "project", OVERRIDES)


@contextmanager
def mount_directory(path, *arguments):
    path.mkdir(exist_ok=True)
    subprocess.run(["mount", *arguments, path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def has_checkpoint(project):
    return any(project.path.glob(".ups/work/train*/*/checkpoint*"))


def assert_results_match(project, baseline_project, expected_count):
    results = project.read_results()
    assert len(results) == expected_count
    assert results.items() <= baseline_project.read_results().items()


def assert_stored_once(project):
    for name in ("data/prepared/pixels.npy", "data/runs/seed0/gen0/model.safetensors"):
        content = (project / name).read_bytes()
        paths = (path for path in (project / "../scratch").rglob("*") if path.is_file())
        inodes = [path.stat().st_ino for path in paths if path.read_bytes() == content]
        assert len(inodes) > 1
        assert len(set(inodes)) == 1


def test_stages_run_in_a_conda_environment_without_ups(tmp_path):
    project = ProjectHarness.create(tmp_path / "project", {"generations": 1})
    if not shutil.which("conda"):
        assert shutil.which("micromamba"), "This test needs conda or micromamba on PATH."
        project.run(f"micromamba create -y -p {tmp_path / 'conda'} -c conda-forge conda")
        project.env["PATH"] += f"{os.pathsep}{tmp_path / 'conda/bin'}"
    with (project / "stages/check.py").open("a") as file:
        file.write("    print('Python:', __import__('sys').executable)\n")
    try:
        output = project.run(f"{SNAKEMAKE} --use-conda")
        assert f"Python: {project / '.snakemake/conda'}" in output
        assert (project / "data/final/report.html").exists()
        assert NOTHING_TO_DO in project.run(f"{SNAKEMAKE} --use-conda")
        project.assert_up_to_date()
    finally:  # gigabytes, and pytest keeps old directories
        shutil.rmtree(project / ".snakemake/conda", ignore_errors=True)


def test_slurm_runs_shards_and_retries_a_preempted_job(baseline_project, new_project, tmp_path):
    def list_slurm_jobs():
        """Return (job ID, rule, GPU request, state) for each job that Snakemake has submitted."""
        fields = "jobid:12,comment:100,tres-per-job:40,state:20"
        rows = map(str.split, project.run(f"squeue -h -p main -t all -O {fields}").splitlines())
        return {(job_id, comment.split("_")[1], *rest) for job_id, comment, *rest in rows}

    project = new_project
    project.run(f"{SNAKEMAKE} --until features split")
    with start_slurm(tmp_path / "slurm") as project.command_prefix:
        # The node's GPUs are fake, which the job must detect.
        project.update_params({"execution.device": "auto"})
        output = project.run(f"{SNAKEMAKE_ON_SLURM} --retries 0 -- gen0", expect_failure=True)
        assert "was given a GPU" in (project / "logs/train-seed0-gen0.log").read_text(), output
        assert [(rule, "gpu" in gpus) for _, rule, gpus, _ in list_slurm_jobs()] == [
            ("train", True)
        ]

        project.update_params({"execution.device": "cpu", "execution.shards": 2})
        with (tmp_path / "output").open("w") as file:
            process = project.start(f"{SNAKEMAKE_ON_SLURM} gen0", file)
        assert wait_until(lambda: has_checkpoint(project), process)
        project.run(f"sbatch -p urgent -c {CPU_COUNT} -o /dev/null --wrap true")
        assert process.wait(400) == 0, (tmp_path / "output").read_text()
        assert ("train", "PREEMPTED") in {(rule, state) for _, rule, _, state in list_slurm_jobs()}
        assert "infer-seed0-gen0-shard1" in project.get_log_mtimes()
        assert_results_match(project, baseline_project, expected_count=4)

        # A stage whose inputs turn out unchanged is not submitted.
        project.update_params({"select.tau_p": 0.1 - 1e-9})
        previous_jobs = list_slurm_jobs()
        project.run(f"{SNAKEMAKE_ON_SLURM} gen0")
        assert {rule for _, rule, _, _ in list_slurm_jobs() - previous_jobs} == {"select"}


@with_both_front_ends
def test_kills_throughout_the_graph_do_not_change_results(baseline_project, tmp_path, command):
    rng = random.Random(command)
    end_times = sorted(baseline_project.get_log_mtimes().items(), key=lambda item: item[1])
    durations = {name: (end - start) / 1e9 for (_, start), (name, end) in pairwise(end_times)}
    project = create_scratch_project(tmp_path / "project")
    # A restart is slow, so each front end is killed in every other job.
    target_jobs = set(list(durations)[command == DVC_REPRO :: 2])
    kill_count = 0
    while True:
        pending_jobs = target_jobs - project.get_log_mtimes().keys()
        with (tmp_path / "output").open("w") as output:
            process = project.start(command, output)
        # Wait for a job that no earlier attempt has reached, so that the kills cover the graph.
        wait_until(lambda jobs=pending_jobs: project.get_log_mtimes().keys() & jobs, process)
        new_jobs = project.get_log_mtimes().keys() & pending_jobs
        duration = max((durations[name] for name in new_jobs), default=0)
        time.sleep(rng.uniform(0, min(duration, 3)))
        if process.poll() is not None:
            break
        rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)  # os.kill orphans the stage
        process.wait()
        kill_count += 1
        if command == DVC_REPRO:
            get_stage_statuses(project.path)  # repairs DVC's files, as `ups status` does

    assert process.returncode == 0, (tmp_path / "output").read_text()
    assert kill_count >= 4
    assert project.read_results() == baseline_project.read_results()
    project.assert_up_to_date()
    assert_stored_once(project)


@with_both_front_ends
def test_second_run_and_concurrent_edit_are_refused(baseline_project, new_project, command):
    project = new_project
    command += " train@0-gen0"
    project.update_params({"train.steps": 100_000})
    process = project.start(command)
    try:
        assert wait_until(lambda: has_checkpoint(project), process)
        os.killpg(process.pid, signal.SIGSTOP)  # frees the CPU, and keeps the locks
        assert re.search(r"0 +0 +running", project.run("ups status"))
        assert "Another run is using" in project.run(SNAKEMAKE, expect_failure=True)
        output = project.run(DVC_REPRO, expect_failure=True)
        assert re.search("Unable to acquire lock|is busy", output)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    project.update_params({"train.steps": 151})
    previous_mtime = project.get_log_mtimes()["train-seed0-gen0"]
    process = project.start(command)
    assert wait_until(
        lambda: project.get_log_mtimes()["train-seed0-gen0"] > previous_mtime, process
    )
    project.update_params(OVERRIDES)
    assert "train changed while this stage ran" in wait_for_exit(process, expect_failure=True)
    assert "train@0-gen0" not in (project / "dvc.lock").read_text()
    project.run(command)
    assert_results_match(project, baseline_project, expected_count=2)


@pytest.mark.parametrize("command", [f"{SNAKEMAKE} --until", DVC_REPRO])
def test_full_disk_is_reported_and_the_same_command_resumes(baseline_project, tmp_path, command):
    with mount_directory(tmp_path, "-t", "tmpfs", "-o", "size=64m", "tmpfs"):
        project = ProjectHarness.create(tmp_path / "project", OVERRIDES)
        filler_path = tmp_path / "filler"
        for stage in ("scan", "split@0", "train@0-gen0"):
            project.run(f"{command} {stage}")
            filler_path.write_bytes(bytes(shutil.disk_usage(tmp_path).free - 40_000))
            output = project.run(f"{command} infer@0-gen0", expect_failure=True)
            assert re.search("disk is full|No space left", output)
            assert "Traceback" not in output
            filler_path.unlink()
            get_stage_statuses(project.path)  # repairs DVC's files, as `ups status` does
        project.run(f"{command} infer@0-gen0")
        assert_results_match(project, baseline_project, expected_count=3)


def test_read_only_input_can_move_without_recomputation(tmp_path):
    digits = load_digits()
    for index, (image, label) in enumerate(zip(digits.images[:200], digits.target, strict=False)):
        path = tmp_path / f"images/train/{label}/{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((image * 15).astype("uint8")).save(path)
    old_path = tmp_path / "old"
    new_path = tmp_path / "new"
    with mount_directory(old_path, "--bind", "-o", "ro", tmp_path / "images"):
        project = ProjectHarness.create(tmp_path / "project", {"data.path": str(old_path)})
        project.run(f"{SNAKEMAKE} split@0")
    old_path.rmdir()
    expected_paths = set((project / "data").rglob("*"))

    assert "is missing" in project.run(SNAKEMAKE, expect_failure=True)
    assert "data.path" in project.run(DVC_REPRO, expect_failure=True)
    assert set((project / "data").rglob("*")) == expected_paths
    for command, data_path in ((SNAKEMAKE, new_path), (DVC_REPRO, old_path)):
        shutil.copytree(tmp_path / "images", data_path)
        project.update_params({"data.path": str(data_path)})
        assert project.run_and_list_jobs(f"{command} split@0") == {"check", "scan"}
