"""Whole in-memory runs of the frozen preset on synthetic features."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from benchmarks.few_labels import fit_baselines
from benchmarks.few_labels_runs import FeatureSet, run_in_memory
from ups.artifacts.class_embeddings import ClassEmbeddings
from ups.artifacts.labels import LabelSpace
from ups.config.infer import InferConfig
from ups.heads.backend import compute_probabilities
from ups.heads.feature_map import compute_principal_axes
from ups.heads.fitting import fit_ensemble
from ups.heads.nearest import normalize_rows
from ups.heads.supervised import SupervisedFit


def create_feature_set(blocks, labels):
    class_count = labels.max() + 1
    space = LabelSpace("single", list(map(str, range(class_count))))
    widths = [block.shape[1] for block in blocks]
    targets = np.eye(class_count, dtype=np.int8)[labels]
    return FeatureSet("synthetic", space, np.hstack(blocks), widths, targets)


def create_clusters(priors, noise, sample_count=900, width=48):
    rng = np.random.default_rng(0)
    labels = rng.choice(len(priors), sample_count, p=priors)
    centers = rng.standard_normal((len(priors), width))
    return centers[labels] + noise * rng.standard_normal((sample_count, width)), labels


def run_loop(feature_set, label_count, overrides=None, seed=0):
    labeled_mask = feature_set.draw_labeled_mask(label_count, seed)
    return run_in_memory(feature_set, labeled_mask, seed, overrides)


def test_principal_axes_capture_leading_variance():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((500, 200), np.float32) / np.arange(1, 201, dtype=np.float32)
    expected = np.square(np.linalg.svd(points, compute_uv=False)[:20]).sum()
    assert np.square(points @ compute_principal_axes(points, 20)).sum() == pytest.approx(
        expected, rel=0.001
    )


def test_self_training_reduces_errors():
    x, labels = create_clusters([0.2] * 5, noise=2.5)
    runs = [run_loop(create_feature_set([x], labels), 20, seed=seed) for seed in range(4)]
    means = np.array([[scores["mean"] for scores in run.generations] for run in runs])
    errors = (means.argmax(-1) != labels).mean((0, 2))
    assert errors[-1] < 0.8 * errors[0]


def embed_names(feature_set, vectors):
    names = ClassEmbeddings("pooled", normalize_rows(vectors))
    return replace(feature_set, block_names=["pooled"], class_embeddings=names)


@pytest.mark.parametrize("class_count", [2, 5])
def test_class_names_help_if_they_describe_the_classes_and_are_ignored_otherwise(class_count):
    x, labels = create_clusters([1 / class_count] * class_count, noise=3)
    centers = np.array([x[labels == label].mean(0) for label in range(class_count)])
    unnamed = create_feature_set([x], labels)

    def compute_error_rate(feature_set):
        runs = [run_loop(feature_set, 6 * class_count, seed=seed) for seed in range(4)]
        return np.mean([run.generations[0]["mean"].argmax(1) != labels for run in runs])

    error_rate = compute_error_rate(unnamed)
    assert compute_error_rate(embed_names(unnamed, centers)) < 0.7 * error_rate
    assert compute_error_rate(embed_names(unnamed, np.roll(centers, 1, 0))) < error_rate + 0.02
    assert compute_error_rate(embed_names(unnamed, np.ones_like(centers))) < error_rate + 0.02


def test_informative_block_outweighs_noise_blocks():
    x, labels = create_clusters([0.2] * 5, noise=1.5)
    noise = np.random.default_rng(1).standard_normal((4, *x.shape))
    run = run_loop(create_feature_set([*noise, x], labels), 50)
    assert SupervisedFit(run.loop.samples, run.known_targets).view_weights[-1] > 0.9
    assert np.mean(run.generations[-1]["mean"].argmax(1) == labels) > 0.95


@pytest.mark.parametrize("class_count", [2, 3, 10])
def test_pure_noise_stays_unconfident(class_count):
    x = np.random.default_rng(0).standard_normal((1000, 64))
    run = run_loop(create_feature_set([x], np.arange(1000) % class_count), 20 * class_count)
    for scores in run.generations:
        assert scores["mean"][~run.labeled_mask].max(1).mean() < 1 / class_count + 0.2


def test_skewed_priors_are_followed_and_rare_classes_stay_precise():
    priors = [0.71, 0.1, 0.08, 0.05, 0.04, 0.02]
    x, labels = create_clusters(priors, noise=2)
    results = []
    for seed in range(6):
        run = run_loop(create_feature_set([x], labels), 60, seed=seed)
        scores = run.generations[-1]
        baseline = fit_baselines(run.feature_set, run.labeled_mask)["logistic"].argmax(1)
        predicted = scores["mean"].argmax(1)
        gain = balanced_accuracy_score(labels, predicted) - balanced_accuracy_score(
            labels, baseline
        )
        rows, classes = np.nonzero(scores["pseudo_targets"] > 0)
        precision = np.mean((labels[rows] == classes)[classes >= 3])
        results.append((np.mean(predicted == 0), gain, precision))
    majority_fraction, balanced_accuracy_gain, rare_class_precision = np.mean(results, 0)
    assert majority_fraction == pytest.approx(0.71, abs=0.05)
    assert balanced_accuracy_gain > 0
    assert rare_class_precision > 0.85


def test_given_shares_and_class_balance_move_predictions():
    x, labels = create_clusters([0.8, 0.2], noise=6)
    feature_set = create_feature_set([x], labels)

    def predict_rare_fraction(overrides):
        return run_loop(feature_set, 60, overrides).generations[-1]["mean"].argmax(1).mean()

    default_fraction = predict_rare_fraction({})
    assert predict_rare_fraction({"select.shares": {"0": 1, "1": 1}}) > default_fraction + 0.1
    assert predict_rare_fraction({"train.class_balance": 1}) > default_fraction + 0.1


def test_uncertainty_gate_raises_pseudo_label_precision():
    x, labels = create_clusters([0.2] * 5, noise=2.5, width=96)
    feature_set = create_feature_set(np.split(x, 4, 1), labels)
    error_counts = []
    for overrides in ({}, {"select.kappa_p": 1}):
        scores = run_loop(feature_set, 25, overrides | {"select.keep": [1]}).generations[1]
        error_counts.append(((scores["pseudo_targets"] > 0) & (feature_set.targets == 0)).sum())
    assert error_counts[0] < 0.8 * error_counts[1]


def test_moments_equal_those_of_the_passes():
    x, labels = create_clusters([0.5, 0.3, 0.2], noise=3, sample_count=200)
    run = run_loop(create_feature_set(np.split(x, 2, 1), labels), 20)
    encoding = run.loop.samples.encoding
    supervised = SupervisedFit(run.loop.samples, run.known_targets)
    pseudo_targets = run.generations[1]["pseudo_targets"]
    ensemble = fit_ensemble(supervised, pseudo_targets, run.loop.configs[1].head)
    config = InferConfig(passes=7, temperature=2)
    logits = list(ensemble._iter_logits(encoding, config, np))
    assert len(logits) == 7

    scores = ensemble.score(encoding, config)

    for prefix, temperature in (("", 1), ("tempered_", 2)):
        passes = [compute_probabilities(values / temperature, True) for values in logits]
        assert scores[f"{prefix}mean"] == pytest.approx(np.mean(passes, 0), abs=1e-5)
        assert scores[f"{prefix}var"] == pytest.approx(np.var(passes, 0, ddof=1), abs=1e-6)
        assert scores[f"{prefix}var"].dtype == np.float32


@pytest.mark.parametrize(
    ("sample_count", "width"), [(3, 40), (4, 1), (200, 1), (200, 2), (30, 900)]
)
def test_one_label_for_each_class_separates_distinct_points(sample_count, width):
    labels = np.arange(sample_count) % 2
    x = labels[:, None] + 0.05 * np.random.default_rng(0).standard_normal((sample_count, width))
    run = run_in_memory(create_feature_set([x], labels), np.arange(sample_count) < 2, 0)
    assert (run.generations[-1]["mean"].argmax(1) == labels).all()
    assert np.isnan(run.cross_fit.scores[0]["mean"]).all()


def test_constant_features_give_finite_priors():
    run = run_loop(create_feature_set([np.ones((100, 8))], np.arange(100) % 2), 20)
    assert run.generations[-1]["mean"] == pytest.approx(0.5, abs=0.2)


def test_class_in_minor_component_is_found():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((1500, 256)) / np.sqrt(np.arange(1, 257))
    labels = (latent[:, 150] > 0).astype(int)
    latent[:, 150] += (labels - 0.5) * 0.1
    x = latent @ np.linalg.qr(rng.standard_normal((256, 256)))[0]
    scores = run_loop(create_feature_set([x], labels), 400).generations[-1]
    assert np.mean(scores["mean"].argmax(1) == labels) > 0.85
