"""Calibration, thresholds and the choice of generation, on simulated predictions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from ups.artifacts.labels import LabelSpace
from ups.config.deliver import DeliverConfig
from ups.config.select import SelectConfig
from ups.delivery.calibration import fit_calibration
from ups.delivery.evidence import Evidence, Method
from ups.delivery.policy import create_policy
from ups.delivery.thresholds import find_precision_threshold, set_estimated_thresholds
from ups.delivery.verdict import estimate_pool_accuracy, select_generation
from ups.metrics.calibration import compute_ece
from ups.selection.acceptance import REJECT_ALL_THRESHOLD, compute_log_odds, compute_sigmoid

SINGLE = LabelSpace("single", list("abcd"))
MULTI = LabelSpace("multi", list("abcd"))


def create_evidence(space, targets, *means):
    indices = np.arange(len(targets))
    return Evidence(space, Method.CROSS_FIT, indices, targets, indices, dict(enumerate(means)))


def simulate_classes(sample_count, *, skill=2.5, scale=2.5, seed=0):
    """Return targets and means, which are calibrated if `scale` equals `skill`."""
    rng = np.random.default_rng(seed)
    targets = np.eye(4, dtype=np.int8)[rng.integers(4, size=sample_count)]
    odds = np.exp(scale * (skill * targets + rng.standard_normal(targets.shape)))
    return targets, (odds / odds.sum(1, keepdims=True)).astype(np.float32)


def build_pool_columns(evidence, pool_means):
    space = evidence.space
    fit = fit_calibration(evidence, 0)
    policy = create_policy(space, SelectConfig(), DeliverConfig(), -1, fit)
    moments = (space, pool_means, 0 * pool_means, None)
    policy = set_estimated_thresholds(policy, policy.score_candidates(*moments), fit, 0.95)
    return {name: np.asarray(column) for name, column in policy.build_columns(*moments).items()}


@pytest.mark.parametrize(
    ("precision", "expected"), [(0.9, 0.8), (0.86, 0.8), (0.7, 0.5), (0.995, REJECT_ALL_THRESHOLD)]
)
def test_threshold_is_lowest_score_that_keeps_precision_with_ties(precision, expected):
    scores = np.array([0.99, 0.95, 0.8, 0.75, 0.75, 0.5])
    assert find_precision_threshold(scores, scores, precision) == expected


def test_calibration_with_many_labels_matches_scikit_learn():
    targets, means = simulate_classes(20_000, skill=1.5, scale=3)
    top_classes = means.argmax(1)
    design = np.column_stack([compute_log_odds(means.max(1)), np.eye(4)[top_classes]])
    model = LogisticRegression(alpha=1e-6, fit_intercept=False)
    expected = model.fit(design, top_classes == targets.argmax(1)).coef_[0]
    scaling = fit_calibration(create_evidence(SINGLE, targets, means), 0).scaling
    assert [scaling.slope, *scaling.intercepts] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("method", "scale"),
    [(Method.CROSS_FIT, 1), (Method.CROSS_FIT, 2), (Method.HOLDOUT, 1), (Method.HOLDOUT, 4)],
)
def test_calibration_gives_low_ece_and_target_precision(method, scale):
    pool_targets, pool_means = simulate_classes(5000, skill=2, scale=scale, seed=99)
    correct = pool_targets.argmax(1) == pool_means.argmax(1)
    eces = []
    precisions = []
    for seed in range(10):
        evidence = create_evidence(SINGLE, *simulate_classes(160, skill=2, scale=scale, seed=seed))
        columns = build_pool_columns(replace(evidence, method=method), pool_means)
        eces.append(compute_ece(columns["confidence"], correct))
        precisions.append(correct[columns["accepted"]].mean())
    assert np.mean(eces) < 0.045
    assert 0.94 < np.mean(precisions) < 0.98


@pytest.mark.parametrize("label_count", [20, 60, 500])
def test_overconfident_model_on_noise_gets_almost_nothing_accepted(label_count):
    pool_means = simulate_classes(2000, skill=0, scale=6, seed=99)[1]
    for seed in range(10):
        evidence = create_evidence(
            SINGLE, *simulate_classes(label_count, skill=0, scale=6, seed=seed)
        )
        assert build_pool_columns(evidence, pool_means)["accepted"].mean() < 0.02


def test_class_with_confident_errors_is_not_offset_by_reliable_classes():
    def simulate_biased_model(sample_count, seed):
        targets, means = simulate_classes(sample_count, skill=5, scale=1.5, seed=seed)
        # A tenth of all samples are confidently assigned to the last class.
        means[::10] = means[targets[:, 3] > 0][: len(means[::10])]
        return targets, means

    evidence = create_evidence(SINGLE, *simulate_biased_model(300, 0))
    columns = build_pool_columns(evidence, simulate_biased_model(3000, 1)[1])
    assert columns["accepted"][columns["label"] == "d"].mean() < 0.05
    assert columns["accepted"][columns["label"] != "d"].mean() > 0.9


def test_each_tag_reaches_precision_and_rare_tag_is_not_all_no():
    rng = np.random.default_rng(0)
    targets = np.where(rng.random((8400, 4)) < [0.5, 0.3, 0.2, 0.03], 1, -1).astype(np.int8)
    # The means ignore the tags' frequencies, as after class-balanced training.
    means = compute_sigmoid(3 * (1.5 * targets + rng.standard_normal(targets.shape)))
    columns = build_pool_columns(create_evidence(MULTI, targets[:400], means[:400]), means[400:])
    for name, tag_targets in zip("abc", targets[400:].T, strict=False):
        assert (tag_targets[columns[name] == "yes"] > 0).mean() > 0.93
        assert (columns[name][tag_targets > 0] == "yes").mean() > 0.5
    assert (columns["d"][targets[400:, 3] > 0] == "no").mean() < 0.3
    assert (columns["d"] == "no").mean() > 0.8


def test_copies_do_not_change_calibration():
    targets, means = simulate_classes(40)
    evidence = create_evidence(SINGLE, targets, means)
    copies = create_evidence(SINGLE, targets.repeat(5, 0), means.repeat(5, 0))
    expected = fit_calibration(evidence, 0).scaling
    actual = fit_calibration(replace(copies, groups=evidence.groups.repeat(5)), 0).scaling
    assert actual.slope == pytest.approx(expected.slope)
    assert actual.intercepts == pytest.approx(expected.intercepts)


def test_one_fewer_error_does_not_displace_last_generation():
    targets = np.eye(4, dtype=np.int8)[np.arange(80) % 4]

    def create_means(error_count):
        return np.vstack([np.roll(targets[:error_count], 1, axis=1), targets[error_count:]])

    assert select_generation(create_evidence(SINGLE, targets, *map(create_means, (9, 10))), 1) == 1
    assert select_generation(create_evidence(SINGLE, targets, *map(create_means, (6, 10))), 1) == 0


def test_few_labels_with_no_error_do_not_give_an_estimate_of_100_percent():
    targets, means = simulate_classes(18, skill=9, scale=9)
    estimate = estimate_pool_accuracy(create_evidence(SINGLE, targets, means), 0, means)
    assert estimate.estimate == pytest.approx(18.5 / 19)
    assert estimate.low < 0.85
