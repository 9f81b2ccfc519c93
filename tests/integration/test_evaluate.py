import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as reference

from tests.support.scored_runs import ScoredRun
from ups.artifacts.tables import read_json

both_tasks = pytest.mark.parametrize("task", ["single", "multi"])


def run_evaluate(project, generation):
    project.run("evaluate", generation=0)
    return read_json(generation.metrics), pd.read_parquet(generation.class_metrics)


@pytest.mark.parametrize("split", ["val", "test"])
def test_single_label_metrics_match_scikit_learn(project, split):
    run = ScoredRun()
    metrics, classes = run_evaluate(project, run.write_generation(0, skill=2))
    labels = [matrix[run.split == split].argmax(1) for matrix in (run.targets, run.means)]
    assert metrics[split]["accuracy"] == reference.accuracy_score(*labels)
    assert metrics[split]["balanced_accuracy"] == reference.balanced_accuracy_score(*labels)
    np.testing.assert_allclose(classes[f"{split}_f1"], reference.f1_score(*labels, average=None))
    assert classes["labelled"].tolist() == run.targets[run.split == "labelled"].sum(0).tolist()


def test_map_matches_scikit_learn_and_is_reported_in_both_definitions(project):
    run = ScoredRun("multi")
    metrics, classes = run_evaluate(project, run.write_generation(0, skill=2))
    test_mask = run.split == "test"
    expected = [
        reference.average_precision_score(targets[targets != 0] > 0, means[targets != 0])
        for targets, means in zip(run.targets[test_mask].T, run.means[test_mask].T, strict=True)
    ]
    np.testing.assert_allclose(classes["test_ap"], expected)
    assert metrics["test"]["map"] == pytest.approx(np.mean(expected))
    assert metrics["test"]["map_11_point"] == pytest.approx(classes["test_ap_11_point"].mean())
    assert metrics["test"]["map_11_point"] != metrics["test"]["map"]


@both_tasks
def test_pseudo_label_precision_uses_known_targets(project, task):
    run = ScoredRun(task)
    metrics, classes = run_evaluate(project, run.write_generation(0, skill=2))
    true_targets = 2 * run.targets - 1 if task == "single" else run.targets
    for column, target in (("positive", 1), ("negative", -1)):
        selected_mask = (run.pseudo_targets == target) & (run.split == "pool")[:, None]
        assert metrics["pseudo"][f"{column}s"] == selected_mask.sum() > 0
        assert classes[f"{column}s"].tolist() == selected_mask.sum(0).tolist()
        expected = np.mean(true_targets[selected_mask & (true_targets != 0)] == target)
        assert metrics["pseudo"][f"{column}_precision"] == pytest.approx(expected)


def test_each_ranking_is_evaluated_with_its_own_labels(project):
    run = ScoredRun()
    metrics, _ = run_evaluate(project, run.write_generation(0, skill=1))
    pool_indices = np.flatnonzero(run.split == "pool")
    for name, means in (("half_errors", run.means), ("half_errors_plain", run.plain)):
        top_indices = pool_indices[np.argsort(-means[pool_indices].max(1))[:100]]
        expected = sum(means[top_indices].argmax(1) != run.targets[top_indices].argmax(1))
        assert metrics["pseudo"][name] == expected


@both_tasks
def test_metrics_without_ground_truth_are_omitted(project, task):
    run = ScoredRun(task, pool_truth=False, val=0, test=0)
    metrics, classes = run_evaluate(project, run.write_generation(0, skill=2))
    assert list(metrics) == ["pseudo"]
    assert set(metrics["pseudo"]) == {"positives", "negatives"}
    assert list(classes) == ["class", "labelled", "positives", "negatives"]


def test_empty_selection_has_no_precision(project):
    run = ScoredRun("multi")
    generation = run.write_generation(0, skill=2)
    run.write_manifest(generation.manifest, 0 * run.targets)
    assert run_evaluate(project, generation)[0]["pseudo"] == {"positives": 0, "negatives": 0}


def test_balanced_accuracy_ignores_classes_absent_from_test(project):
    run = ScoredRun(classes=[str(index) for index in range(100)], test=20)
    metrics, classes = run_evaluate(project, run.write_generation(0, skill=30))
    assert metrics["test"]["balanced_accuracy"] == 1
    assert (classes["test_recall"].isna() == (classes["test_examples"] == 0)).all()


@both_tasks
def test_metrics_are_independent_of_row_groups_and_class_name_punctuation(project, task):
    run = ScoredRun(task, ["a", "a.b", "$c$"])
    generation = run.write_generation(0, skill=2)
    expected, _ = run_evaluate(project, generation)
    for path in (generation.uncertainty, generation.manifest, run.paths.get_ground_truth_path(0)):
        pq.write_table(pq.read_table(path), path, row_group_size=37)
    assert run_evaluate(project, generation)[0] == expected
