"""All stages in sequence, in this process, with heads on embeddings."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_table
from ups.inference.scorer import load_scorer
from ups.project.preset import Preset

PATHS = ProjectPaths(Path())
GEN0 = PATHS.get_generation_paths(0, 0)
GEN1 = PATHS.get_generation_paths(0, 1)
IMPORT_CHECK = """
import importlib, sys
from ups.runtime.context import run_stage
jobs = [["train", "--generation=1"], ["infer", "--generation=1"], ["audit"], ["refit"]]
for stage, *argv in jobs:
    run_stage(stage, importlib.import_module(f"stages.{stage}").main, ["--seed=0", *argv])
assert not {"torch", "sklearn"} & sys.modules.keys()
"""


def read_metrics(paths):
    return json.loads(paths.metrics.read_text())


def create_clusters(class_count, sample_count, noise=0.7, width=32):
    rng = np.random.default_rng(0)
    y = np.arange(sample_count) % class_count
    centers = rng.standard_normal((class_count, width))
    return centers[y] + noise * rng.standard_normal((sample_count, width)), y


def configure_embeddings(project, label_count=None, **arrays):
    np.savez("in.npz", **arrays)
    overrides = {"data.path": "in.npz", "data.keep_labels": label_count, "model.name": "linear"}
    project.params = Preset.load("frozen").build_params(overrides | {"generations": 2})
    project.update_params({})


def test_confidence_is_close_to_accuracy(project):
    x, y = create_clusters(10, 3000, noise=4, width=256)
    configure_embeddings(
        project, 100, x_train=x[1000:], y_train=y[1000:], x_test=x[:1000], y_test=y[:1000]
    )
    project.prepare_data()
    project.run_generations()
    assert max(read_metrics(paths)["test"]["ece"] for paths in (GEN0, GEN1)) < 0.1


def test_stages_import_no_torch_and_refit_reuses_neighbors(project):
    x, y = create_clusters(10, 500)
    configure_embeddings(project, 250, x_train=x, y_train=y)
    project.prepare_data()
    project.run_generations()
    project.run("audit", "choose")
    times = {path: path.stat().st_mtime_ns for path in Path(".ups/work").glob("search-*/*/*/*.npz")}

    subprocess.run([sys.executable, "-c", IMPORT_CHECK], check=True)

    assert "Scored 500" in Path("logs/refit-seed0.log").read_text()
    assert {path.stem for path in times} == {"anchors0", "neighbours0"}
    assert {path: path.stat().st_mtime_ns for path in times} == times


def test_cached_searches_give_the_outputs_of_a_clean_run_after_the_samples_change(project):
    x, y = create_clusters(4, 400, noise=3)
    for rows in (slice(300), slice(100, 400)):
        configure_embeddings(project, 20, x_train=x[rows], y_train=y[rows])
        project.prepare_data()
        project.run_generations()
    actual = [path.read_bytes() for path in GEN1.inference_outputs]
    shutil.rmtree(".ups/work")

    project.run("infer", generation=1)

    assert actual == [path.read_bytes() for path in GEN1.inference_outputs]


def test_delivered_model_reproduces_pool_scores_one_sample_at_a_time(project):
    x, y = create_clusters(4, 300, noise=3)
    configure_embeddings(project, 20, x_train=x, y_train=y)
    project.run_all()
    rows = pd.read_parquet(PATHS.get_samples_path(0))["row"][:20]
    expected = pd.read_parquet(PATHS.final.uncertainty)[:20]
    scorer = load_scorer(PATHS.final.model, PATHS.final.backbone)

    scores = [scorer.score(np.load(PATHS.pixels)[[row]]) for row in rows]

    for statistic in ("mean", "var"):
        actual = np.concatenate([result[statistic] for result in scores])
        columns = [f"{statistic}_{name}" for name in "0123"]
        assert actual == pytest.approx(expected[columns].to_numpy(), abs=1e-4)


def test_crossfit_covers_every_generation_and_excludes_own_label(project):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 64))
    configure_embeddings(project, x_train=x[:90], y_train=np.arange(90) % 3, x_unlabelled=x[90:])
    project.run_all()

    table, metadata = read_table(PATHS.crossfit)
    crossfit = table.to_pandas()
    assert metadata["whole_loop"] is True
    assert crossfit["generation"].value_counts().to_dict() == {-1: 90, 0: 90, 1: 90}
    labels = crossfit["sample_id"].str.removeprefix("train/").astype(int) % 3
    is_correct = crossfit.filter(like="mean_").to_numpy().argmax(1) == labels
    assert is_correct.groupby(crossfit["generation"]).mean().max() < 0.5


def test_selection_is_independent_of_thread_count(project, monkeypatch):
    monkeypatch.setattr("ups.artifacts.predictions.MAX_GROUP_ROW_COUNT", 100)
    x, y = create_clusters(5, 750)
    configure_embeddings(project, 20, x_train=x, y_train=y)
    project.prepare_data()
    project.run("train", "infer", "select", generation=0)
    expected = GEN0.manifest.read_bytes(), GEN0.decisions.read_bytes()
    monkeypatch.setattr("ups.runtime.context.get_thread_count", lambda limit: 3)

    project.run("select", generation=0)

    assert (GEN0.manifest.read_bytes(), GEN0.decisions.read_bytes()) == expected
    assert len(pd.read_parquet(GEN0.manifest)) > 400


def test_neighbors_stay_within_search_blocks(project, monkeypatch):
    monkeypatch.setattr("ups.inference.sharded.HEAD_SEARCH_ROW_COUNT", 120)
    x, y = create_clusters(5, 300)
    configure_embeddings(project, 20, x_train=x, y_train=y)
    project.prepare_data()
    project.run("train", "infer", generation=0)
    neighbors = np.load(GEN0.neighbors)
    own_indices = np.arange(300)[:, None]
    assert (neighbors // 100 == own_indices // 100).all()
    assert np.mean(neighbors != own_indices) > 0.5


def test_hundred_classes_without_test_labels(project):
    x, y = create_clusters(100, 1200)
    configure_embeddings(project, 300, x_train=x, y_train=y)
    project.update_params({"select.tau_n": 0.5, "select.kappa_n": 1, "select.max_negatives": 7})
    project.prepare_data()
    project.run_generations()
    assert "test" not in read_metrics(GEN1)
    assert read_metrics(GEN1)["pseudo"]["positive_precision"] > 0.95
    assert pd.read_parquet(GEN0.manifest)["negative"].map(len).max() == 7


@pytest.mark.parametrize("balance", ["shares", "equal"])
def test_class_absent_from_pool_gets_no_pseudo_label(project, balance):
    x, y = create_clusters(3, 930, noise=0.33, width=16)
    pool = x[30:][y[30:] < 2]
    configure_embeddings(project, x_train=x[:30], y_train=y[:30], x_unlabelled=pool)
    project.update_params({"select.balance": balance})
    project.run_all()
    assert "positive_precision" not in read_metrics(GEN1)["pseudo"]
    pseudo_labels = pd.read_parquet(GEN1.manifest).query("source == 'pseudo'")
    assert set(pseudo_labels["positive"].explode().dropna()) == {"0", "1"}
    assert set(pd.read_csv(PATHS.final.labels).query("accepted")["label"]) == {0, 1}


def test_tags_are_learned_from_partial_labels(project):
    rng = np.random.default_rng(0)
    tags = (rng.random((900, 4)) < 0.3).astype(int)
    x = tags @ rng.standard_normal((4, 24)) + 1.5 * rng.standard_normal((900, 24))
    partial_tags = np.where(rng.random((80, 4)) < 0.2, -1, tags[:80])
    arrays = {"x_test": x[700:], "y_test": tags[700:], "x_unlabelled": x[80:700]}
    configure_embeddings(project, x_train=x[:80], y_train=partial_tags, **arrays)
    project.run_all()
    assert read_metrics(GEN1)["test"]["map"] > 0.8
    pseudo_labels = pd.read_parquet(GEN0.manifest).query("source == 'pseudo'")
    assert (pseudo_labels[["positive", "negative"]].map(len) > 0).all(axis=1).any()
    decisions = pd.read_csv(PATHS.final.labels)[list("0123")]
    assert set(decisions.stack()) == {"yes", "no", "undecided"}
