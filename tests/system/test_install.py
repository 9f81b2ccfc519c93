"""UPS installed by uv outside the checkout. Dependencies come from the test environment."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from ups.project.repository import commit_files, run_git
from ups.project.scaffold import TEMPLATE_DIRECTORY, copy_file, list_template_files, read_manifest

pytestmark = pytest.mark.install
BUILD_OPTIONS = ("--offline", "--no-build-isolation", "--no-cache")


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy_working_tree(directory):
    """Commit the working tree, with its uncommitted changes, to a new repository."""
    options = ("-z", "--cached", "--others", "--exclude-standard")
    names = run_git(TEMPLATE_DIRECTORY, "ls-files", *options).split("\0")
    names = [name for name in names if (TEMPLATE_DIRECTORY / name).is_file()]
    for name in names:
        copy_file(TEMPLATE_DIRECTORY / name, directory / name)
    commit_files(directory, names)
    return directory


def install_package(source, directory):
    """Install from a wheel or a git URL into a new environment, and return its bin directory."""
    checkout = copy_working_tree(directory / "checkout")
    environment = directory / "environment"
    run_command("uv", "venv", "--python", sys.executable, environment, cwd=directory)
    (site_packages,) = environment.glob("lib/*/site-packages")
    # A plain path entry does not process that directory's .pth files, such as the editable install.
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ("--python", environment / "bin/python", *BUILD_OPTIONS)
    requirement = f"ups-pipeline @ git+{checkout.as_uri()}"
    if source == "wheel":  # built from the source distribution
        run_command("uv", "build", *options, "--out-dir", directory, cwd=checkout)
        (requirement,) = directory.glob("ups_pipeline-*.whl")
    run_command("uv", "pip", "install", "--no-deps", *options, requirement, cwd=directory)
    shutil.rmtree(checkout)
    return environment / "bin"


def create_installed_project(source, directory, monkeypatch):
    """Install the package, and return the root of a project that its `ups init` created."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
    bin_directory = install_package(source, directory)
    monkeypatch.setenv("PATH", str(bin_directory), prepend=os.pathsep)
    root = directory / "Zoé's birds & bees: [$HOME] #2, 100%"
    options = ["--generations", "1", "--set", "seeds=0", "--set", "train.steps=40"]
    run_command("ups", "init", root, *options, cwd=directory)

    package_path = run_command("python", "-c", "import ups; print(ups.__file__)", cwd=root)
    assert Path(package_path.strip()).resolve().is_relative_to(bin_directory.parent)
    assert read_manifest(root).keys() == list_template_files().keys()
    return root


def test_wheel_runs_project_through_snakemake(tmp_path, monkeypatch):
    root = create_installed_project("wheel", tmp_path, monkeypatch)

    run_command("python", "-m", "snakemake", "--cores", "1", cwd=root)

    metrics = json.loads((root / "data/runs/seed0/gen0/metrics.json").read_text())
    assert metrics["test"]["accuracy"] > 0.5
    assert (root / "data/final/report.html").exists()
    assert run_git(root, "status", "--porcelain", "--untracked-files=no") == ""


def test_git_url_prepares_data_through_dvc(tmp_path, monkeypatch):
    root = create_installed_project("git", tmp_path, monkeypatch)

    run_command("python", "-m", "dvc", "repro", "split@0", cwd=root)

    assert (root / "data/runs/seed0/samples.parquet").exists()
    assert run_git(root, "status", "--porcelain", "--untracked-files=no") == ""
