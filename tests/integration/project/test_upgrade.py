import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.cli import read_tree, run_ups
from ups.config.yaml_file import read_params
from ups.errors import UpsError
from ups.project.repository import run_git
from ups.project.scaffold import TEMPLATE_DIRECTORY, write_file
from ups.storage.files import hash_file

DEMO = Path("demo")
PARAMS_PATH = DEMO / "params.yaml"


def write_previous_version(name, text):
    write_file(DEMO / name, text.encode())
    manifest = json.loads((DEMO / "ups.lock").read_text())
    manifest["files"][name] = hash_file(DEMO / name)
    (DEMO / "ups.lock").write_text(json.dumps(manifest))


def test_upgrade_updates_code_and_keeps_settings_data_and_edits():
    run_ups("init", DEMO, "--set", "select.tau_p=0.8")
    for name in ("stages/train.py", "stages/infer.py", "stages/obsolete.py", "stages/kept.py"):
        write_previous_version(name, "previous")
    edited_names = ["stages/infer.py", "stages/kept.py", "stages/select.py", "data/labels/a.csv"]
    for name in edited_names:
        (DEMO / name).write_text("user content")
    shutil.rmtree(DEMO / "workflow")
    expected_params = PARAMS_PATH.read_bytes()

    output = run_ups("init", DEMO, "--upgrade")

    assert PARAMS_PATH.read_bytes() == expected_params
    assert all((DEMO / name).read_text() == "user content" for name in edited_names)
    for name in ("stages/train.py", "workflow/Snakefile"):
        assert (DEMO / name).read_bytes() == (TEMPLATE_DIRECTORY / name).read_bytes()
    assert not (DEMO / "stages/obsolete.py").exists()
    (new_version,) = DEMO.rglob("*.new-*")
    assert new_version.read_bytes() == (TEMPLATE_DIRECTORY / "stages/infer.py").read_bytes()
    assert new_version.name in output
    assert "stages/kept.py" in output
    expected_tree = read_tree(DEMO)
    run_ups("init", DEMO, "--upgrade")
    assert read_tree(DEMO) == expected_tree


def test_upgrade_appends_new_patterns_to_edited_ignore_file():
    run_ups("init", DEMO)
    write_previous_version(".gitignore", "/logs/\n")
    (DEMO / ".gitignore").write_text("/logs/\n/photos\n")

    run_ups("init", DEMO, "--upgrade")

    expected_lines = {"/photos", *(TEMPLATE_DIRECTORY / ".gitignore").read_text().splitlines()}
    assert set((DEMO / ".gitignore").read_text().splitlines()) == expected_lines


def test_upgrade_adds_missing_keys_and_keeps_values_and_comments():
    run_ups("init", DEMO, "--set", "select.tau_p=0.8", "--set", "data.id_column=no")
    expected_params = read_params(PARAMS_PATH)
    lines = PARAMS_PATH.read_text().splitlines(keepends=True)
    previous_lines = [line for line in lines if not line.startswith(("  mixup:", "  kappa_n:"))]
    PARAMS_PATH.write_text("# user comment\n" + "".join(previous_lines))

    output = run_ups("init", DEMO, "--upgrade")

    assert "train.mixup, select.kappa_n" in output
    text = PARAMS_PATH.read_text()
    assert yaml.safe_load(text) == expected_params
    assert all(line.partition("#")[2] in text for line in ["# user comment", *lines])


def test_upgrade_reports_unknown_key_and_changes_nothing():
    run_ups("init", DEMO)
    write_previous_version("stages/train.py", "previous")
    PARAMS_PATH.write_text(PARAMS_PATH.read_text().replace("  tau_p:", "  tau:"))
    expected_tree = read_tree(DEMO)

    with pytest.raises(UpsError, match=r"select\.tau: unknown key"):
        run_ups("init", DEMO, "--upgrade")

    assert read_tree(DEMO) == expected_tree


def test_upgrade_links_scratch_storage_in_clone(tmp_path):
    run_ups("init", DEMO, "--scratch", "scratch")
    run_git(tmp_path, "clone", "demo", "clone")

    run_ups("init", "clone", "--upgrade", "--scratch", "scratch")

    assert Path("clone/data/runs").resolve().is_relative_to(tmp_path / "scratch")
