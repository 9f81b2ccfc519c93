"""The contents of data/final, from whole runs on synthetic embeddings."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.metrics.calibration import compute_ece

PATHS = ProjectPaths(Path())
OOD_LABEL = -1


def create_clusters(
    project, labeled_count, pool_count=600, *, std=1.0, flipped_count=0, ood_count=0
):
    """Write embeddings of four classes, and return each sample's true label."""
    rng = np.random.default_rng(0)
    labels = np.arange(labeled_count + pool_count) % 4
    labels = np.concatenate([labels, np.full(ood_count, OOD_LABEL)])
    embeddings = 4 * np.eye(16)[labels] + std * rng.standard_normal((len(labels), 16))
    given = np.where(np.arange(len(labels)) < labeled_count, labels, -1)
    given[:flipped_count] = (given[:flipped_count] + rng.integers(1, 4, flipped_count)) % 4
    np.savez("in.npz", x=embeddings, y=given, ids=np.arange(len(labels)).astype(str))
    project.update_params({"data.path": "in.npz", "model.name": "linear", "train.steps": 150})
    return labels


def run_until_deliver(project):
    project.prepare_data()
    project.run_generations()
    project.run_delivery()


def read_labels(true_labels):
    labels = pd.read_csv(PATHS.final.labels)
    return labels.assign(correct=labels["label"] == true_labels[labels["sample_id"]])


def test_default_acceptance_reaches_estimated_precision(project):
    true_labels = create_clusters(project, 160, 1500, std=1.7)
    run_until_deliver(project)
    labels = read_labels(true_labels)
    acceptance = read_json(PATHS.final.acceptance)
    precision = labels.query("accepted")["correct"].mean()
    assert labels["correct"].mean() < 0.9
    assert precision > 0.93
    assert abs(acceptance["estimated_precision"] - precision) < 0.03
    assert f"{acceptance['estimated_precision']:.1%}" in acceptance["statement"]
    assert acceptance["accepted"] == labels["accepted"].sum() > 300
    assert compute_ece(labels["confidence"].to_numpy(), labels["correct"].to_numpy()) < 0.06

    project.update_params({"deliver.estimated_precision": 0.8})
    project.run("deliver")
    assert read_json(PATHS.final.acceptance)["accepted"] > 1.1 * acceptance["accepted"]


def test_noise_is_neither_accepted_nor_confident(project):
    true_labels = create_clusters(project, 60, std=1000)
    run_until_deliver(project)
    labels = read_labels(true_labels)
    assert labels["accepted"].mean() < 0.01
    assert labels["confidence"].mean() < 0.45
    assert len(pd.read_csv(PATHS.final.label_issues)) == 0


def test_one_label_per_class_gives_labels_but_no_estimate(project):
    true_labels = create_clusters(project, 4, 200, std=0.5)
    run_until_deliver(project)
    labels = read_labels(true_labels)
    assert labels["correct"].mean() > 0.9
    assert not labels["accepted"].any()
    assert read_json(PATHS.final.verdict)["pool_accuracy"]["method"] == "none"
    assert "spot check" in read_json(PATHS.final.acceptance)["statement"]


def test_harmful_self_training_is_not_delivered(project):
    true_labels = create_clusters(project, 120, std=1.3)
    # Wrong class priors force wrong pseudo-labels on generation 1.
    shares = {"0": 0.97, "1": 0.01, "2": 0.01, "3": 0.01}
    project.params["generations"][0]["select"] = {"shares": shares, "keep": [1], "tau_p": 0}
    project.params["generations"][1]["train"] = {"labelled_share": 0}
    project.update_params({})
    run_until_deliver(project)
    verdict = read_json(PATHS.final.verdict)
    assert (verdict["generation"], verdict["verdict"]) == (0, "hurt")
    assert read_labels(true_labels)["correct"].mean() > 0.9


def test_target_precision_is_guaranteed_for_pool_only(project):
    true_labels = create_clusters(project, 1200, 1200, std=1.55)
    project.update_params({"deliver.target_precision": 0.95, "data.calibration_fraction": 0.85})
    run_until_deliver(project)
    labels = read_labels(true_labels)
    acceptance = read_json(PATHS.final.acceptance)
    calibration_mask = labels["sample_id"] < 1200
    assert labels[calibration_mask][["correct", "accepted"]].all(axis=None)
    labels = labels[~calibration_mask]
    assert labels["correct"].mean() < 0.95 <= labels.query("accepted")["correct"].mean()
    assert labels["accepted"].mean() > 0.4
    assert acceptance["guaranteed"]
    assert "at least 0.95, with 95% confidence" in acceptance["statement"]
    assert "not new files" in acceptance["statement"]


def test_every_unlabeled_sample_has_row_when_groups_are_held_out(project):
    labels = np.arange(600) % 2
    np.savez(
        "in.npz",
        x=np.random.default_rng(0).standard_normal((600, 8)) + labels[:, None],
        y=np.where(np.arange(600) < 240, labels, -1),
        groups=np.arange(600) % 60 // 2,
        ids=np.arange(600).astype(str),
    )
    project.update_params({"data.path": "in.npz", "model.name": "linear", "train.steps": 20})
    run_until_deliver(project)
    assert (pd.read_parquet(PATHS.get_samples_path(0))["split"] == "withheld").any()
    assert sorted(pd.read_csv(PATHS.final.labels)["sample_id"]) == list(range(240, 600))


def test_label_issues_list_flipped_labels(project):
    true_labels = create_clusters(project, 400, flipped_count=40)
    run_until_deliver(project)
    issues = pd.read_csv(PATHS.final.label_issues)
    flipped_mask = issues["sample_id"] < 40
    assert flipped_mask.sum() >= 36
    assert flipped_mask.mean() > 0.85
    assert (issues["suggested"] == true_labels[issues["sample_id"]]).mean() > 0.8
    assert issues["score"].is_monotonic_decreasing
    assert issues["model_output"].equals(issues["given"])


def test_ood_samples_are_neither_accepted_nor_requested(project):
    true_labels = create_clusters(project, 300, std=0.6, ood_count=250)
    run_until_deliver(project)
    labels = read_labels(true_labels)
    ood_mask = true_labels[labels["sample_id"]] == OOD_LABEL
    assert labels["foreign"][ood_mask].mean() > 0.95
    assert labels["foreign"][~ood_mask].mean() < 0.15
    assert ood_mask[labels["accepted"]].mean() < 0.01
    requested_ids = pd.read_csv(PATHS.final.label_next)["sample_id"]
    assert (true_labels[requested_ids] == OOD_LABEL).mean() < 0.1


def test_edited_tables_are_backed_up_and_can_be_used_as_corrections(project):
    true_labels = create_clusters(project, 40)
    run_until_deliver(project)
    label_next = pd.read_csv(PATHS.final.label_next)
    label_next["label"] = true_labels[label_next["sample_id"]]
    label_next.to_csv(PATHS.final.label_next, index=False)
    labels = pd.read_csv(PATHS.final.labels)
    labels.loc[0, "row_confirmed"] = 1
    labels.to_csv(PATHS.final.labels, index=False)
    expected = [path.read_bytes() for path in (PATHS.final.label_next, PATHS.final.labels)]

    project.run("deliver", "deliver")

    backup_paths = sorted(PATHS.edited.iterdir())
    assert [path.read_bytes() for path in backup_paths] == expected
    shutil.move(backup_paths[0], PATHS.corrections)
    project.prepare_data()
    assert (pd.read_parquet(PATHS.get_samples_path(0))["split"] == "labelled").sum() == 140
