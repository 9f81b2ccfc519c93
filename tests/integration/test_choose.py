import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.support.scored_runs import ScoredRun
from ups.artifacts.labels import Origin
from ups.artifacts.tables import read_json
from ups.config.params import create_generation_entry

both_tasks = pytest.mark.parametrize("task", ["single", "multi"])
BASELINE_SKILL = 0.5


def run_choose(project, run, skills, *, whole_loop=True, generation_count=None):
    for index, skill in enumerate(skills):
        run.write_generation(index, skill)
    crossfit_skills = {-1: BASELINE_SKILL} | dict(enumerate(skills))
    run.write_crossfit(crossfit_skills if whole_loop else {0: skills[0]}, whole_loop=whole_loop)
    run.paths.get_ground_truth_path(0).unlink(missing_ok=True)
    generations = range(generation_count or len(skills))
    project.params["generations"] = list(map(create_generation_entry, generations))
    project.update_params({})
    project.run("choose")
    return read_json(run.paths.final.verdict)


@both_tasks
@pytest.mark.parametrize(
    ("split_sizes", "whole_loop", "expected_method"),
    [({"labelled": 200, "val": 0}, True, "cross-fit"), ({"val": 200}, False, "holdout")],
)
@pytest.mark.parametrize(
    ("skills", "expected_generation", "expected_verdict"),
    [
        ([1, 2, 3], 2, "helped"),
        ([3, 2, 1], 0, "hurt"),
        ([1, 3, 1], 1, "helped"),
        ([2, 2, 2], 2, "cannot tell"),
    ],
)
def test_supported_generation_is_delivered(
    project,
    task,
    split_sizes,
    whole_loop,
    expected_method,
    skills,
    expected_generation,
    expected_verdict,
):
    run = ScoredRun(task, **split_sizes)
    verdict = run_choose(project, run, skills, whole_loop=whole_loop)
    assert (verdict["generation"], verdict["verdict"]) == (expected_generation, expected_verdict)
    assert verdict["pool_accuracy"]["method"] == expected_method
    assert verdict["gain"] == pytest.approx(verdict["score"] - verdict["baseline"])
    assert verdict["interval"][0] <= verdict["gain"] <= verdict["interval"][1]
    chosen = run.paths.chosen
    assert chosen.model.read_text() == f"weights {expected_generation}"
    assert chosen.manifest.samefile(run.paths.get_training_manifest_path(0, expected_generation))
    assert all(path.exists() for path in chosen.inference_outputs)


def test_pool_accuracy_is_measured_with_few_labels(project):
    run = ScoredRun(labelled=40, val=0, pool=2000)
    verdict = run_choose(project, run, [2, 3])
    correct = run.means.argmax(1) == run.targets.argmax(1)
    pool_accuracy = verdict["pool_accuracy"]
    assert verdict["generations"][1]["estimate"] == pytest.approx(correct[run.known_mask].mean())
    assert pool_accuracy["low"] < correct[run.split == "pool"].mean() < pool_accuracy["high"]
    assert verdict["supervised_baseline"]["estimate"] < pool_accuracy["low"]
    assert f"{verdict['supervised_baseline']['estimate']:.1%}" in verdict["statement"]
    assert [entry["generation"] for entry in verdict["generations"]] == [0, 1]


def test_pool_accuracy_of_tags_is_micro_f1(project):
    run = ScoredRun("multi", labelled=400, pool=2000)
    verdict = run_choose(project, run, [1, 1.5])

    def compute_micro_f1(row_mask):
        entry_mask = row_mask[:, None] & (run.targets != 0)
        return f1_score(run.targets[entry_mask] > 0, run.means[entry_mask] >= 0.5)

    assert verdict["generations"][1]["estimate"] == pytest.approx(compute_micro_f1(run.known_mask))
    assert verdict["pool_accuracy"]["metric"] == "micro_f1"
    expected = compute_micro_f1(run.split == "pool")
    assert verdict["pool_accuracy"]["estimate"] == pytest.approx(expected, abs=0.04)


@both_tasks
def test_generation_0_estimate_is_named_and_has_no_upper_bound(project, task):
    verdict = run_choose(project, ScoredRun(task, val=0), [3, 1], whole_loop=False)
    assert (verdict["generation"], verdict["verdict"]) == (1, "unmeasured")
    assert verdict["pool_accuracy"]["method"] == "cross-fit of generation 0"
    assert verdict["pool_accuracy"]["high"] == 1
    assert "gain" not in verdict


@pytest.mark.parametrize("origin", [Origin.REQUESTED, Origin.CORRECTION])
def test_labels_that_are_not_random_draws_give_no_estimate(project, origin):
    verdict = run_choose(project, ScoredRun(labelled=200, val=0, origin=origin), [3, 1])
    assert verdict["pool_accuracy"] == {
        "estimate": None,
        "low": 0,
        "high": 1,
        "method": "none",
        "metric": "accuracy",
        "samples": 0,
    }
    assert "spot check" in verdict["statement"]


def test_calibration_labels_narrow_interval_but_do_not_affect_comparison(project):
    run = ScoredRun(val=0, pool=1000)
    before = run_choose(project, run, [2, 3])
    run.write_calibration_labels((run.split == "pool") & (np.arange(len(run.split)) % 3 == 0))
    after = run_choose(project, run, [2, 3])
    widths = [
        entry["pool_accuracy"]["high"] - entry["pool_accuracy"]["low"] for entry in (before, after)
    ]
    assert widths[1] < widths[0] / 2
    assert after["generations"] == before["generations"]


def test_generations_removed_from_params_are_ignored(project):
    verdict = run_choose(project, ScoredRun(), [1, 3], generation_count=1)
    assert (verdict["generation"], verdict["verdict"]) == (0, "unmeasured")
