"""Changes that DVC cannot see by itself: in the library, behind links, and as a stage exits."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

from tests.support.harness import (
    DVC_REPRO,
    SNAKEMAKE,
    ProjectHarness,
)
from ups.storage.code_digest import LIBRARY_DIRECTORY


def write_image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list(path.name.encode()))
    Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)).save(path)


def append_text(path, text):
    with path.open("a") as file:
        file.write(text)


def count_samples_and_labels(project):
    positives = pq.read_table(project / "data/prepared/labels.parquet")["positive"].to_pylist()
    return len(positives), sum(map(bool, positives))


@pytest.fixture
def photo_project(tmp_path):
    """A project that contains six images, four of them labeled."""
    root = tmp_path / "project"
    for index in range(6):
        write_image(root / f"photos/{index}.png")
    (root / "labels.csv").write_text("file,label\n0.png,a\n1.png,b\n2.png,a\n3.png,b\n")
    inputs = {"data.path": str(root / "photos"), "data.labels": str(root / "labels.csv")}
    return ProjectHarness.create(root, inputs | {"generations": 1})


def test_library_change_reruns_only_the_stages_that_import_it(completed_project, tmp_path):
    project = completed_project
    library = shutil.copytree(LIBRARY_DIRECTORY, tmp_path / "site-packages/ups")
    project.env["PYTHONPATH"] = str(library.parent)
    assert project.list_planned_jobs() == set()  # the same version at another path

    append_text(library / "cli/main.py", "# edited\n")
    append_text(library / "report/template/style.css", "/* edited */\n")
    assert project.run_and_list_jobs(SNAKEMAKE) == {"check", "report"}
    assert json.loads(project.run("dvc status --json")) == {}

    append_text(library / "spreadsheets/reader.py", "# edited\n")
    assert "check" in json.loads(project.run("dvc status --json"))
    assert project.run_and_list_jobs(f"{DVC_REPRO} refit") == {"check", "scan"}


def test_edits_that_are_saved_as_scan_exits_are_used_by_the_next_run(photo_project):
    project = photo_project
    write_image(project / "6.png")
    append_text(
        project / "stages/scan.py",
        "    import os\n"
        "    if os.path.exists('6.png'):\n"
        "        os.system('mv 6.png photos; echo 6.png,a >> labels.csv')\n",
    )
    project.run(f"{DVC_REPRO} scan")
    assert count_samples_and_labels(project) == (6, 4)

    project.run(f"{DVC_REPRO} scan")
    assert count_samples_and_labels(project) == (7, 5)


def test_params_edit_that_is_saved_as_a_stage_exits_is_used_by_the_next_run(photo_project):
    project = photo_project
    project.update_params({"decode.size": 8})
    append_text(
        project / "stages/decode.py",
        "    import os\n    os.system(\"sed -i 's/^  size: 8$/  size: 12/' params.yaml\")\n",
    )
    for expected_size in (8, 12):
        project.run(f"{DVC_REPRO} decode")
        assert expected_size in np.load(project / "data/prepared/pixels.npy").shape


@pytest.mark.parametrize("command", [f"{SNAKEMAKE} --until", DVC_REPRO])
def test_files_in_a_linked_directory_are_tracked(photo_project, tmp_path, command):
    write_image(tmp_path / "nas/6.png")
    (photo_project / "photos/more").symlink_to(tmp_path / "nas")
    (photo_project / "photos/dangling.txt").symlink_to("missing")
    photo_project.run(f"{command} scan")
    assert "scan" not in photo_project.run_and_list_jobs(f"{command} scan")

    write_image(tmp_path / "nas/7.png")
    photo_project.run(f"{command} scan")

    assert count_samples_and_labels(photo_project) == (8, 4)


def test_temporary_experiment_reads_inputs_that_git_does_not_track(photo_project):
    photo_project.run("dvc exp run --temp --name trial decode")

    reference = photo_project.run("git for-each-ref --format=%(refname) refs/exps/*/*/trial")
    lockfile = yaml.safe_load(photo_project.run(f"git show {reference.strip()}:dvc.lock"))
    (data_link,) = [dep for dep in lockfile["stages"]["watch"]["deps"] if ".ups" in dep["path"]]
    assert data_link["nfiles"] == 6
    assert "decode" in lockfile["stages"]
    assert "120000 blob" not in photo_project.run(f"git ls-tree -r {reference}")  # no links
