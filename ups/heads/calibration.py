"""Turns ridge outputs into logits: their scale, the class priors and the biases."""

import math
from typing import NamedTuple

import numpy as np

from ups.heads.backend import compute_probabilities

# The logit scale multiplies outputs of unit variance.
LOGIT_SCALES = np.geomspace(0.05, 8, 24)
MAX_CALIBRATION_COUNT = 2048
# Symmetric Dirichlet hyperpriors over the class priors, from very skewed to uniform.
CONCENTRATIONS = np.array([0.5, 1, 2, 4, 8, 16, 64, 256])
CONCENTRATION_LOG_PRIORS = np.array([0, 0, 0, 0, 0, 0, 0, 1.5])
# Users label each class at least once or twice, whatever its frequency.
GUARANTEED_LABEL_COUNT = 1.4
# Weight of the pool's predictions in the prior estimate, for each label and unit of accuracy odds.
PREDICTION_WEIGHT = 0.2
STRATIFIED_PREDICTION_WEIGHT = 1.0
STRATIFIED_ITERATION_COUNT = 4
ALIGNMENT_STRENGTH = 3.0
ALIGNMENT_ITERATION_COUNT = 20
_compute_log_gamma = np.vectorize(math.lgamma)  # importing scipy.special takes 0.2 s


class ScaleFit(NamedTuple):
    scale: float  # the posterior mean
    error_rate: float  # at that scale; for tags, that of the positive labels
    log_evidence: float  # the log likelihood of the labels, marginalized over the scale


def fit_logit_scale(
    outputs: np.ndarray, targets: np.ndarray, class_priors: np.ndarray, *, is_single_label: bool
) -> ScaleFit:
    """Fit the factor that turns `outputs` into logits.

    `outputs` are leave-one-out predictions, so features that carry no signal get a scale near 0.
    """
    row_mask = targets.any(1)
    if is_single_label:  # leaving out the only label of a class says nothing about the features
        row_mask = (targets[:, (targets > 0).sum(0) > 1] > 0).any(1)
    outputs = outputs[row_mask][:MAX_CALIBRATION_COUNT]
    targets = targets[row_mask][:MAX_CALIBRATION_COUNT]
    bias = compute_prior_logits(class_priors, is_single_label=is_single_label)

    def compute_log_likelihood(scale: float) -> float:
        probabilities = compute_probabilities(scale * outputs + bias, is_single_label)
        likelihoods = np.concatenate([probabilities[targets > 0], 1 - probabilities[targets < 0]])
        return np.log(likelihoods + 1e-6).sum()

    log_posterior = np.array([compute_log_likelihood(scale) for scale in LOGIT_SCALES.tolist()])
    log_evidence = float(np.logaddexp.reduce(log_posterior))
    posterior = np.exp(log_posterior - log_evidence)
    scale = float(np.exp(np.average(np.log(LOGIT_SCALES), weights=posterior)))
    logits = scale * outputs + bias
    is_error = (logits < (logits.max(1, keepdims=True) if is_single_label else 0))[targets > 0]
    return ScaleFit(scale, (is_error.sum() + 1) / (len(is_error) + 2), log_evidence)


def compute_prior_logits(class_priors: np.ndarray, *, is_single_label: bool) -> np.ndarray:
    """Return the logits of a classifier that predicts `class_priors` for every sample."""
    odds = class_priors if is_single_label else class_priors / (1 - class_priors + 1e-6)
    return np.log(odds, dtype=np.float32)


def estimate_label_priors(targets: np.ndarray, *, is_single_label: bool) -> np.ndarray:
    """Estimate the class priors from randomly drawn labels alone."""
    counts = (targets > 0).sum(0)
    if is_single_label:
        return compute_posterior_frequencies((counts - GUARANTEED_LABEL_COUNT).clip(min=0))
    return (counts.clip(min=1) - 0.5) / ((targets != 0).sum(0) + 1)


def is_stratified(label_counts: np.ndarray) -> bool:
    """Return whether the counts suggest a fixed number of labels for each class.

    Rare classes may fall short of that number, so half of the classes suffice, if three or more.
    """
    tolerance = max(1, label_counts.max() / 10)
    full_count = np.count_nonzero(label_counts >= label_counts.max() - tolerance)
    return bool(full_count >= min(len(label_counts), max(3, len(label_counts) / 2)))


def estimate_pool_priors(
    label_counts: np.ndarray, pool_logits: np.ndarray, prediction_count: float
) -> np.ndarray:
    """Estimate single-label class priors from the labels' counts and the pool's predictions.

    Args:
        label_counts: Shape (class_count,). Counts among the randomly drawn labels. Equal counts
            indicate a stratified choice, which says nothing about the pool.
        pool_logits: Shape (sample_count, class_count), without a bias.
        prediction_count: The number of labels times the odds that a prediction is correct.
    """
    counts = (label_counts - GUARANTEED_LABEL_COUNT).clip(min=0)
    priors = compute_posterior_frequencies(counts)
    weight = PREDICTION_WEIGHT
    iteration_count = 1
    if is_stratified(label_counts):
        counts = np.zeros(len(counts))
        weight = STRATIFIED_PREDICTION_WEIGHT
        iteration_count = STRATIFIED_ITERATION_COUNT
    for _ in range(iteration_count):
        logits = pool_logits + compute_prior_logits(priors, is_single_label=True)
        frequencies = compute_probabilities(logits, is_single_label=True).mean(0)
        priors = compute_posterior_frequencies(counts + weight * prediction_count * frequencies)
    return priors


def compute_posterior_frequencies(counts: np.ndarray) -> np.ndarray:
    """Return the posterior mean frequencies under a mixture of symmetric Dirichlet priors.

    Counts that a uniform distribution explains give nearly uniform frequencies.
    """
    posteriors = counts + CONCENTRATIONS[:, None]
    class_count = len(counts)
    log_weights = (
        CONCENTRATION_LOG_PRIORS
        + _compute_log_gamma(class_count * CONCENTRATIONS)
        - class_count * _compute_log_gamma(CONCENTRATIONS)
        + _compute_log_gamma(posteriors).sum(1)
        - _compute_log_gamma(posteriors.sum(1))
    )
    frequencies = posteriors / posteriors.sum(1, keepdims=True)
    return np.average(frequencies, axis=0, weights=np.exp(log_weights - log_weights.max()))


def fit_bias(
    pool_logits: np.ndarray,
    priors: np.ndarray,
    strength: float = ALIGNMENT_STRENGTH,
    *,
    is_single_label: bool,
) -> np.ndarray:
    """Return a bias that moves the pool's mean probabilities toward `priors`.

    This is Sinkhorn's iteration with a penalty on the distance from the priors' own logits, so a
    class that is clearly rare or absent in the pool is not filled to its prior. `strength` is
    the weight of the alignment against that penalty.
    """
    prior_logits = compute_prior_logits(priors, is_single_label=is_single_label)
    bias = prior_logits
    pool_logits = np.asfortranarray(pool_logits)  # reductions over few classes then vectorize
    for _ in range(ALIGNMENT_ITERATION_COUNT):
        frequencies = compute_probabilities(pool_logits + bias, is_single_label).mean(0) + 1e-6
        gap = prior_logits - compute_prior_logits(
            frequencies.clip(max=1), is_single_label=is_single_label
        )
        bias = (prior_logits + strength * (bias + gap)) / (1 + strength)
    return bias
