import errno
import json
from pathlib import Path

import pytest

from ups.artifacts.paths import ProjectPaths
from ups.config.select import SelectConfig
from ups.runtime.context import StageContext, run_stage
from ups.runtime.fingerprints import get_fingerprint_directory, get_library_link


def raise_error(error):
    raise error


@pytest.mark.parametrize(
    ("interfere", "expected_message"),
    [
        (lambda project: project.update_params({"select.tau_p": 0.123}), "select changed while"),
        (lambda project: Path("input").write_text("new"), "input changed while"),
        (lambda project: raise_error(OSError(errno.EDQUOT, "Quota")), "The disk is full"),
        (lambda project: raise_error(OSError("800 requested and 20 written")), "The disk is full"),
    ],
)
def test_failed_stage_reports_the_cause_and_leaves_no_output(project, interfere, expected_message):
    def main(context):
        context.get_config(SelectConfig)
        context.track_inputs(Path("input"))
        context.register_output(Path("out/result")).write_text("stale")
        interfere(project)

    Path("input").write_text("old")
    with pytest.raises(SystemExit, match=expected_message):
        run_stage("toy", main, [])
    assert not list(Path("out").iterdir())


def test_stage_reads_generation_overrides_and_ignores_edits_to_other_sections(project):
    def main(context):
        tau_p = context.get_config(SelectConfig).tau_p
        context.register_output(Path("result")).write_text(str(tau_p))
        project.update_params({"train.steps": 7})

    project.params["generations"][1]["select"] = {"tau_p": 0.25}
    project.update_params({})
    run_stage("toy", main, ["--generation", "1"])
    assert Path("result").read_text() == "0.25"


def test_work_directories_of_other_keys_are_deleted(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "data")
    for key in ("a", "b"):
        run_stage("toy", lambda context, key=key: context.get_work_directory(key), [], tmp_path)
    assert [path.name for path in (tmp_path / ".ups/work/toy").iterdir()] == ["b"]


def test_cache_key_changes_with_the_stage_code(project, tmp_path):
    (tmp_path / "stages").mkdir()
    keys = []
    for source in ("x = 1", "x = 2", "x = 1"):
        (tmp_path / "stages/toy.py").write_text(source)
        keys.append(StageContext("toy", [], tmp_path).compute_cache_key("part"))
    assert keys[0] == keys[2] != keys[1]


def test_recorded_job_refuses_a_library_that_differs_from_its_fingerprint(project, monkeypatch):
    paths = ProjectPaths(Path())
    directory = get_fingerprint_directory(paths)
    directory.mkdir(parents=True)
    (directory / "toy.json").write_text(json.dumps({"code": {"ups/errors.py": "other version"}}))
    monkeypatch.setenv("DVC_STAGE", "toy")

    with pytest.raises(SystemExit, match=r"ups/errors\.py changed after the check stage"):
        run_stage("toy", lambda context: None, [])
    assert (get_library_link(paths) / "errors.py").is_file()
