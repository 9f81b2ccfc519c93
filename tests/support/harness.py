"""Projects that `ups init` creates and the real Snakemake and DVC run."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from filelock import FileLock

from ups.project.create import create_project
from ups.storage.files import write_atomically

SNAKEMAKE = "snakemake --cores 8"
DVC_REPRO = "dvc repro"
NOTHING_TO_DO = "Nothing to be done"
COMMON_OVERRIDES = {
    "generations": 2,
    "seeds": [0],
    "infer.passes": 4,
    "select.tau_p": 0.1,
    "execution.threads": 1,
    "execution.device": "cpu",
}
TINY_OVERRIDES = COMMON_OVERRIDES | {"model.width": 8, "train.steps": 12, "train.lr": 0.1}


class ProjectHarness:
    """Runs commands in the project at `path`. `harness / name` is a path in the project."""

    def __init__(self, path):
        self.path = path
        self.command_prefix = []  # enters a namespace
        self.env = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(path.parent / "dvc-state"),
            "XDG_CACHE_HOME": str(path.parent / "cache"),
        }
        for role in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@localhost"}

    @classmethod
    def create(cls, path, overrides=(), scratch=None):
        """Create a tiny project that trains a CNN on the digits."""
        create_project(path, "digits", TINY_OVERRIDES | dict(overrides), scratch)
        return cls(path)

    @classmethod
    def create_for_embeddings(cls, path):
        """Create a project on 300 overlapping embeddings. None of its stages imports torch."""
        rng = np.random.default_rng(0)
        labels = np.arange(300) % 3
        data_path = path.parent / "embeddings.npz"
        np.savez(data_path, x=rng.normal(size=(300, 16)) + 2 * np.eye(3, 16)[labels], y=labels)
        overrides = {"data.path": str(data_path), "data.keep_labels": 60, "data.test_fraction": 0.2}
        create_project(path, None, COMMON_OVERRIDES | overrides, None)
        return cls(path)

    def __truediv__(self, name):
        return self.path / name

    def copy(self, path):
        subprocess.run(["cp", "-a", self.path, path], check=True)
        return ProjectHarness(path)

    def start(self, command, stdout=subprocess.PIPE):
        return subprocess.Popen(
            [*self.command_prefix, *shlex.split(command)],
            cwd=self.path,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def run(self, command, *, expect_failure=False):
        """Return the command's stdout and stderr."""
        return wait_for_exit(self.start(command), expect_failure=expect_failure)

    def run_and_list_jobs(self, command):
        """Return the names of the jobs that the command started."""
        previous_mtimes = self.get_log_mtimes()
        self.run(command)
        return {name for name, _ in self.get_log_mtimes().items() - previous_mtimes.items()}

    def get_log_mtimes(self):
        return {log.stem: log.stat().st_mtime_ns for log in self.path.glob("logs/*.log")}

    def list_planned_jobs(self, arguments=""):
        return set(re.findall(r"^Job \d+: (.+)$", self.run(f"snakemake -n {arguments}"), re.M))

    def read_params(self):
        return yaml.safe_load((self / "params.yaml").read_text())

    def update_params(self, overrides):
        """Edit params.yaml, as in {"select.tau_p": 0.8}."""
        params = self.read_params()
        for key, value in overrides.items():
            section, _, name = key.rpartition(".")
            (params[section] if section else params)[name] = value
        with write_atomically(self / "params.yaml") as temporary_path:
            temporary_path.write_text(yaml.safe_dump(params, sort_keys=False))

    def read_results(self):
        """Return the bytes of each model, manifest and uncertainty table by relative path."""
        names = ("model.safetensors", "manifest.parquet", "uncertainty.parquet")
        paths = [path for name in names for path in (self / "data/runs").rglob(name)]
        paths += self.path.glob("data/final/model.safetensors")
        return {str(path.relative_to(self.path)): path.read_bytes() for path in paths}

    def assert_up_to_date(self):
        assert NOTHING_TO_DO in self.run(SNAKEMAKE)
        assert self.run("dvc status --json").splitlines()[-1] == "{}"


def wait_for_exit(process, *, expect_failure=False):
    output = process.communicate(timeout=900)[0]
    assert bool(process.returncode) == expect_failure, output
    return output


def wait_until(predicate, process=None, timeout=600):
    """Poll until `predicate` holds. Return False if `process` exits first."""
    deadline = time.monotonic() + timeout
    while not predicate():
        if process and process.poll() is not None:
            return False
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return True


def get_or_run_project(tmp_path_factory, name, create):
    """Create and run a project once for all workers. Snakemake's output is in ../output."""
    base_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base_directory = base_directory.parent
    directory = base_directory / name
    with FileLock(directory / "lock"):
        if not (directory / "output").exists():
            output = create(directory / "project").run(SNAKEMAKE)
            (directory / "output").write_text(output)
    return ProjectHarness(directory / "project")


@pytest.fixture(scope="session")
def shared_project(tmp_path_factory):
    """A tiny project that Snakemake has run. Tests must not modify it."""
    return get_or_run_project(tmp_path_factory, "shared", ProjectHarness.create_for_embeddings)


@pytest.fixture
def completed_project(shared_project, tmp_path):
    """A copy of `shared_project`."""
    return shared_project.copy(tmp_path / "project")
