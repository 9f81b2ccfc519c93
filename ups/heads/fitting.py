"""Fits one generation's `Ensemble` on the given labels and the pseudo-labels."""

from dataclasses import dataclass

import numpy as np

from ups.config.train import TrainConfig
from ups.heads import calibration
from ups.heads.backend import compute_probabilities
from ups.heads.ensemble import Classifier, Ensemble
from ups.heads.ridge import solve_ridge
from ups.heads.supervised import SupervisedFit, build_outputs

MIN_SKILL = 0.3
MAX_UNIFORM_PRIOR_RATIO = 1.5  # of the largest class prior to the smallest
# For skewed priors that rest on predictions alone, and so understate the skew.
WEAK_ALIGNMENT_STRENGTH = 0.3


@dataclass(frozen=True)
class HeadConfig:
    """The settings of one generation's head."""

    train: TrainConfig
    dropout_rate: float
    seed: int
    generation: int


def fit_ensemble(
    supervised: SupervisedFit,
    pseudo_targets: np.ndarray,
    config: HeadConfig,
    class_priors: np.ndarray | None = None,
) -> Ensemble:
    """Fit the weights, scale them to logits, and align those with the class priors.

    The logit scale always comes from the given labels. A fit to pseudo-labels agrees with them
    even on pure noise, so they cannot measure it.

    Args:
        supervised: The fit on the given labels.
        pseudo_targets: Shape (sample_count, class_count), 0 outside the selection.
        config: The generation's settings.
        class_priors: Those of the pool, if the user gave them.
    """
    balance = config.train.class_balance
    view_weights = supervised.view_weights
    scale, error_rate, _ = supervised.calibrate(view_weights, balance)
    components = supervised.samples.encoding.components

    def fit_bias(logits: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        intercept = -np.average(logits, axis=0, weights=row_weights)
        pool_logits = logits[supervised.pool_mask] + intercept
        return intercept + _align_logits(supervised, pool_logits, class_priors, error_rate, balance)

    def build_classifier(weights: np.ndarray, row_weights: np.ndarray) -> Classifier:
        weights = scale * supervised.compute_class_factors(weights, view_weights, balance) * weights
        bias = fit_bias(supervised.compute_outputs(weights, view_weights), row_weights)
        mean_weights = supervised.scale_views(weights, view_weights)
        return Classifier(weights, bias, supervised.samples.anchor_components @ mean_weights)

    weights = supervised.weights
    row_weights = supervised.labeled_mask.astype(np.float32)
    cache_key = balance, None if class_priors is None else class_priors.tobytes()
    if cache_key not in supervised.classifier_cache:
        supervised.classifier_cache[cache_key] = build_classifier(weights, row_weights)
    supervised_classifier = classifier = supervised.classifier_cache[cache_key]
    if pseudo_targets.any():
        row_weights += _compute_row_weights(supervised, pseudo_targets, error_rate, config.train)
        logits = supervised.compute_outputs(classifier.weights, view_weights)
        weights = _fit_weights(supervised, pseudo_targets, row_weights, logits)
        classifier = build_classifier(weights, row_weights)

    plain_view_weights = np.eye(len(view_weights), dtype=np.float32)[0]
    plain_weights = weights * supervised.compute_class_factors(weights, plain_view_weights, balance)
    plain_width = supervised.view_widths[0]
    plain_scale = supervised.calibrate(plain_view_weights, balance).scale
    plain_weights = plain_scale * plain_weights[:plain_width]
    return Ensemble(
        supervised=supervised_classifier,
        self_trained=classifier,
        view_weights=view_weights,
        view_widths=supervised.view_widths,
        plain_weights=plain_weights,
        plain_bias=fit_bias(components[:, :plain_width] @ plain_weights, row_weights),
        is_single_label=supervised.is_single_label,
        dropout_rate=config.dropout_rate,
        seed=(config.seed, config.generation),
    )


def _compute_row_weights(
    supervised: SupervisedFit, pseudo_targets: np.ndarray, error_rate: float, config: TrainConfig
) -> np.ndarray:
    """Return the weights of the pseudo-labelled rows, against 1 for a given label."""
    row_weights = pseudo_targets.any(1).astype(np.float32)
    prior_error_rate = 1.0
    if supervised.is_single_label:
        row_weights[~(pseudo_targets > 0).any(1)] *= config.negative_weight
        prior_error_rate = 1 - supervised.label_priors.max()
    if config.labelled_share:
        # Pseudo-labels count less if the labels alone predict little better than the priors.
        skill = max(MIN_SKILL, 1 - error_rate / prior_error_rate)
        max_total = skill * len(supervised.targets) * (1 / config.labelled_share - 1)
        row_weights *= max_total / max(max_total, row_weights.sum())
    return row_weights


def _fit_weights(
    supervised: SupervisedFit,
    pseudo_targets: np.ndarray,
    row_weights: np.ndarray,
    supervised_logits: np.ndarray,
) -> np.ndarray:
    """Fit each view. The supervised probabilities fill the entries that no label determines."""
    is_single_label = supervised.is_single_label
    targets = pseudo_targets.copy()
    targets[supervised.labeled_mask] = supervised.targets
    row_mask = row_weights > 0
    row_weights = row_weights[row_mask]
    pool_logits = supervised_logits[supervised.pool_mask]
    bias = calibration.fit_bias(
        pool_logits, supervised.label_priors, is_single_label=is_single_label
    )
    probabilities = compute_probabilities(supervised_logits[row_mask] + bias, is_single_label)
    outputs = build_outputs(targets[row_mask], probabilities, is_single_label=is_single_label)
    outputs -= np.average(outputs, axis=0, weights=row_weights)
    center = supervised.is_stratified
    return supervised.stack_weights(
        [
            solve_ridge(view[row_mask], outputs, row_weights, center=center)
            for view in supervised.views
        ]
    )


def _align_logits(
    supervised: SupervisedFit,
    pool_logits: np.ndarray,
    class_priors: np.ndarray | None,
    error_rate: float,
    class_balance: float,
) -> np.ndarray:
    """Return the bias for `class_priors`, or for estimated ones."""
    if not supervised.is_single_label:
        priors = supervised.label_priors if class_priors is None else class_priors
        return calibration.fit_bias(pool_logits, priors, is_single_label=False)
    strength = calibration.ALIGNMENT_STRENGTH
    if class_priors is None:
        prediction_count = len(supervised.targets) * (1 - error_rate) / error_rate
        class_priors = calibration.estimate_pool_priors(
            supervised.label_counts, pool_logits, prediction_count
        )
        is_skewed = class_priors.max() > MAX_UNIFORM_PRIOR_RATIO * class_priors.min()
        if supervised.is_stratified and is_skewed:
            strength = WEAK_ALIGNMENT_STRENGTH
    bias = calibration.fit_bias(pool_logits, class_priors, strength, is_single_label=True)
    # Above 0.5, class_balance removes the priors from the predictions, entirely at 1.
    return bias - max(0, 2 * class_balance - 1) * np.log(class_priors, dtype=np.float32)
