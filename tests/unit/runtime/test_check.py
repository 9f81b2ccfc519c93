"""The validation and the dependency files of the check stage."""

from pathlib import Path

import pytest

from ups.artifacts.paths import ProjectPaths
from ups.runtime.dependencies import link_data

RELATIVE_PATHS = ProjectPaths(Path())


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"seeds": [1, 1]}, r"seeds: .*\[1, 1\]"),
        ({"generations": [{"id": 1}]}, r"generations\.0: "),
        ({"epochs": 3}, "epochs: unknown key. Allowed: seeds"),
    ],
)
def test_invalid_top_level_key_is_named(project, overrides, expected_message):
    project.params |= overrides
    project.update_params({})
    with pytest.raises(SystemExit, match=expected_message):
        project.run("check")


def test_invalid_override_names_its_generation(project):
    project.params["generations"][1]["select"] = {"tau_p": 2}
    project.update_params({})
    with pytest.raises(SystemExit, match=r"generations\.1\.select\.tau_p: .* 2"):
        project.run("check")


def test_pipeline_output_is_refused_as_label_table(project):
    Path("data/final").mkdir()
    Path("data/final/label_next.csv").touch()
    project.update_params({"data.labels": "data/final/label_next.csv"})
    with pytest.raises(SystemExit, match="Copy it to data/corrections"):
        project.run("check")


@pytest.fixture
def photo_params(project):
    for name in ("photos/cat/1.png", "nas/2.png"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(name)
    project.update_params({"data.path": "photos"})
    return project.params


def test_dvc_hashes_ordinary_data_through_a_link(photo_params):
    Path("photos/cat/2.png").symlink_to("../../nas/2.png")

    assert link_data(RELATIVE_PATHS, photo_params) is None
    assert Path(".ups/inputs/data.path/cat/2.png").read_text() == "nas/2.png"


@pytest.mark.parametrize(
    ("link", "target"), [("photos/cat/nas", "../../nas"), ("photos/3.png", "../nas/3.png")]
)
def test_signature_sees_changes_behind_links_that_dvc_cannot_hash(photo_params, link, target):
    Path(link).symlink_to(target)
    Path("photos/dangling.png").symlink_to("missing.png")
    signature = link_data(RELATIVE_PATHS, photo_params)
    assert link_data(RELATIVE_PATHS, photo_params) == signature

    Path("nas/3.png").write_text("new")

    assert link_data(RELATIVE_PATHS, photo_params) not in (signature, None)
    assert Path(".ups/inputs/data.path").is_file()
