import os
import subprocess
import sys
from pathlib import Path

import pytest
from dvc.repo import Repo

from tests.support.cli import read_tree, run_ups
from ups.config.yaml_file import read_params
from ups.errors import ProjectError, UpsError
from ups.project.repository import run_git
from ups.project.scaffold import TEMPLATE_DIRECTORY, write_file

DEMO = Path("demo")


def test_first_commit_has_stages_and_settings_but_no_library():
    run_ups("init", "new/demo", "--generations", "2", "--set", "select.tau_p=0.8")

    root = Path("new/demo")
    params = read_params(root / "params.yaml")
    assert len(params["generations"]) == 2
    assert params["select"]["tau_p"] == 0.8
    tracked_names = run_git(root, "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    assert {"params.yaml", "dvc.yaml", "workflow/Snakefile", "stages/train.py"} <= {*tracked_names}
    assert not [name for name in tracked_names if name.startswith(("tests", "ups/"))]
    assert not [name for name in tracked_names if "__pycache__" in name]
    assert run_git(root, "status", "--porcelain") == ""


@pytest.mark.install
def test_dvc_experiment_runs_without_git_identity(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "EMAIL", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    run_ups("init", DEMO)

    command = [sys.executable, "-m", "dvc", "exp", "run", "check", "-S", "select.tau_p=0.8"]
    subprocess.run(command, cwd=DEMO, check=True)

    assert read_params(DEMO / "params.yaml")["select"]["tau_p"] == 0.8
    assert run_git(DEMO, "config", "user.name", check=False) == ""


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ups.cli.main", "--help"]

    result = subprocess.run(
        command, cwd=TEMPLATE_DIRECTORY, capture_output=True, text=True, check=True
    )

    module_names = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in module_names
    assert not module_names & {"numpy", "pydantic", "torch", "dvc", "rich", "yaml"}


def test_all_invalid_settings_are_reported_without_traceback(tmp_path):
    command = [sys.executable, "-m", "ups.cli.main", "init", tmp_path / "demo"]
    command += ["--set", "select.tau_p=2", "--set", "train.step=5"]

    result = subprocess.run(command, cwd=TEMPLATE_DIRECTORY, capture_output=True, text=True)

    assert result.returncode == 1
    assert "select.tau_p" in result.stderr
    assert "train.step: unknown key" in result.stderr
    assert "Traceback" not in result.stderr
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset", "cifar"], "Unknown preset 'cifar'. Allowed: cifar10"),
        (["--preset", "voc2007"], "requires --data"),
        (["--labels", os.devnull], "--labels requires --data"),
        (["--data", "photos"], "photos does not exist"),
        (["--scratch", "runs {2}"], "contains a brace"),
        (["--upgrade"], "is not a project"),
        (["--upgrade", "--generations", "2"], "keeps the settings"),
    ],
)
def test_invalid_arguments_create_nothing(arguments, message):
    with pytest.raises(UpsError, match=message):
        run_ups("init", DEMO, *arguments)

    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("name", "reported_name"),
    [
        ("params.yaml", "params.yaml"),
        ("dvc.yaml", "dvc.yaml"),
        (".gitignore", ".gitignore"),
        ("stages/train.py", "stages/train.py"),
        ("data/final/report.html", "data/final"),
    ],
)
def test_user_file_is_not_overwritten(name, reported_name):
    write_file(DEMO / name, b"user content")

    with pytest.raises(ProjectError, match=reported_name):
        run_ups("init", DEMO)

    assert read_tree(DEMO) == {DEMO / name: b"user content"}


def test_staged_user_file_is_excluded_from_first_commit():
    write_file(DEMO / "notes.txt", b"user content")
    run_git(DEMO, "init")
    run_git(DEMO, "add", "notes.txt")

    run_ups("init", DEMO)

    assert run_git(DEMO, "status", "--porcelain") == "A  notes.txt"


def test_late_failure_rolls_back(monkeypatch):
    write_file(DEMO / "data/user.txt", b"user content")
    monkeypatch.setenv("PATH", "")

    with pytest.raises(ProjectError, match="requires git"):
        run_ups("init", DEMO, "--scratch", "scratch")

    assert sorted(map(str, Path().rglob("*"))) == ["demo", "demo/data", "demo/data/user.txt"]


@pytest.mark.parametrize("name", ["CIFAR10", "CIFAR100"])
def test_cifar_is_downloaded_and_ignored_by_git(name, monkeypatch):
    from torchvision import datasets

    archive_name = getattr(datasets, name).base_folder

    def write_dataset(root, download):
        assert download
        write_file(root / archive_name / "batch", b"")

    monkeypatch.setattr(datasets, name, write_dataset)

    run_ups("init", DEMO, "--preset", name.lower())

    assert (DEMO / read_params(DEMO / "params.yaml")["data"]["path"] / "batch").exists()
    assert run_git(DEMO, "status", "--porcelain") == ""


def test_failed_download_suggests_data_option_and_rolls_back(monkeypatch):
    def fail_download(root, download):
        write_file(root / "partial.tar.gz", b"")
        raise OSError("no route")

    monkeypatch.setattr("torchvision.datasets.CIFAR10", fail_download)

    with pytest.raises(ProjectError, match=r"no route.*--data"):
        run_ups("init", DEMO, "--preset", "cifar10")

    assert not any(Path().iterdir())


def test_projects_on_shared_scratch_storage_use_separate_directories(tmp_path):
    directories = []
    for root in (Path("a/demo"), Path("b/demo")):
        run_ups("init", root, "--scratch", "scratch")
        with Repo(str(root)) as repo:
            directories.append(Path(repo.cache.local.path))
        names = (".ups/weights", ".snakemake", "data/runs", "data/prepared")
        directories += [(root / name).resolve(strict=True) for name in names]
        assert run_git(root, "status", "--porcelain") == ""

    assert len(set(directories)) == len(directories)
    assert all(directory.is_relative_to(tmp_path / "scratch") for directory in directories)


def test_local_model_directory_is_linked_into_models_and_ignored_by_git():
    write_file(Path("weights/my vit/config.json"), b"{}")

    run_ups("init", DEMO, "--set", "model.name=weights/my vit")

    assert read_params(DEMO / "params.yaml")["model"]["name"] == "models/my vit"
    assert (DEMO / "models/my vit/config.json").read_bytes() == b"{}"
    assert run_git(DEMO, "status", "--porcelain") == ""
