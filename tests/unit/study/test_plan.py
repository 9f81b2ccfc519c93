from pathlib import Path

import pytest

from tests.support.cli import run_ups
from ups.errors import ProjectError, UpsError
from ups.project.preset import Preset
from ups.project.scaffold import TEMPLATE_DIRECTORY, write_file
from ups.study.plan import StudyConfig

STUDY_PATH = Path("study.yaml")


@pytest.mark.parametrize(
    "path", sorted(TEMPLATE_DIRECTORY.glob("studies/*.yaml")), ids=lambda path: path.stem
)
def test_bundled_study_has_distinct_variants_with_validation_data(path):
    study = StudyConfig.read(path, None, {})

    variants = study.expand_variants(Preset.load(study.preset).build_params(study.set), Path())

    assert len(set(map(repr, variants.values()))) == len(variants) > 1
    assert all(params["data"]["val_fraction"] > 0 for params in variants.values())


def test_overrides_take_precedence_over_file_but_not_over_variants():
    STUDY_PATH.write_text(
        "{preset: digits, set: {train.steps: 50}, variants: {250: , b: {infer.passes: 3}},"
        " grid: {select.tau_p: [0.5, 0.8]}}"
    )
    overrides = {"train.steps": 7, "select.tau_p": 0.1, "infer.passes": 2}
    study = StudyConfig.read(STUDY_PATH, None, overrides)

    variants = study.expand_variants(study.build_base_config(Path()).params, Path())

    assert {
        name: (params["train"]["steps"], params["infer"]["passes"], params["select"]["tau_p"])
        for name, params in variants.items()
    } == {
        "250, select.tau_p=0.5": (7, 2, 0.5),
        "250, select.tau_p=0.8": (7, 2, 0.8),
        "b, select.tau_p=0.5": (7, 3, 0.5),
        "b, select.tau_p=0.8": (7, 3, 0.8),
    }


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("title: x", "must have `variants`, a `grid`"),
        ("varients: {a: {}}", "varients: unknown key"),
        ("grid: {select.tau_p: 0.5}", "grid.* valid list"),
        ("variants: {a: {}, b: {select.tau: 1}}", "(?s)variant 'b'.*select.tau: unknown key"),
        (f"grid: {{train.steps: {[*range(40)]}, infer.passes: {[*range(40)]}}}", "limit is 1,000"),
    ],
)
def test_invalid_study_is_rejected_before_running(body, message):
    STUDY_PATH.write_text(f"preset: digits\n{body}")

    with pytest.raises(UpsError, match=message):
        run_ups("study", STUDY_PATH)

    assert list(Path().iterdir()) == [STUDY_PATH]


@pytest.mark.parametrize(
    ("name", "option", "message"),
    [("params.yaml", "--work", "has other files"), ("results.csv", "--out", "did not write it")],
)
def test_user_file_is_not_overwritten(name, option, message):
    STUDY_PATH.write_text("{preset: digits, variants: {a: {}}}")
    write_file(Path("user", name), b"user content")

    with pytest.raises(ProjectError, match=message):
        run_ups("study", STUDY_PATH, option, "user")

    assert Path("user", name).read_text() == "user content"
    assert not Path(".ups").exists()
