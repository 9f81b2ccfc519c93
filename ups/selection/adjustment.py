"""Adjustment of mean probabilities to the class priors and to each sample's neighbors.

Probabilities have shape (sample_count, class_count). Class priors have shape (class_count,) and
sum to 1 in a single-label task.
"""

import numpy as np

EPSILON = np.float32(1e-12)
HOP_COUNT = 3
GATHERED_VALUE_COUNT = 2**17  # neighbors' probabilities in one block, which fits in the CPU cache
SINKHORN_ITERATION_COUNT = 30
ABSENT_TAG_PROBABILITY = 0.005
# Standard deviation of a class's predicted log frequency if the class had a single label.
LOG_FREQUENCY_BIAS = 0.8
# Mean of (1 - confidence) from which a model is assumed to have the full LOG_FREQUENCY_BIAS.
FULL_BIAS_UNCERTAINTY = 0.15


def estimate_class_priors(label_counts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Estimate single-label class priors from the label counts and the pool's probabilities.

    The labels may be a random draw or a fixed number for each class. The estimate starts from
    uniform priors or from the label frequencies, whichever is closer to the predicted
    frequencies, and moves toward those as far as they differ by more than the model's bias.
    """
    predicted_counts = np.bincount(probabilities.argmax(1), minlength=len(label_counts)) + 1
    uncertainty = 1 - probabilities.max(1).mean()
    bias_variance = LOG_FREQUENCY_BIAS**2 * min(1, uncertainty / FULL_BIAS_UNCERTAINTY + 1e-3)
    uniform = np.ones(len(label_counts))
    candidates = uniform, shrink_toward_prior(uniform, label_counts, 1 / label_counts)
    prior = min(candidates, key=lambda priors: np.log(predicted_counts / priors).var())
    return shrink_toward_prior(prior, predicted_counts, bias_variance / label_counts)


def compute_predicted_frequencies(probabilities: np.ndarray, is_single_label: bool) -> np.ndarray:
    """Return the fraction of samples whose top class is each class, or each tag's mean."""
    if not is_single_label:
        return probabilities.mean(0)
    counts = np.bincount(probabilities.argmax(1), minlength=probabilities.shape[1])
    return counts / len(probabilities)


def shrink_toward_prior(
    prior: np.ndarray, counts: np.ndarray, noise_variance: np.ndarray
) -> np.ndarray:
    """Return the frequencies of `counts` after James-Stein shrinkage of their logs to `prior`."""
    log_ratio = np.log(counts / counts.sum() / (prior / prior.sum()))
    signal_variance = max(0.0, np.mean(log_ratio**2 - noise_variance))
    frequencies = prior * np.exp(log_ratio * signal_variance / (signal_variance + noise_variance))
    return frequencies / frequencies.sum()


def scale_classes(probabilities: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Multiply single-label probabilities by `class_weights` and renormalize each row."""
    scaled = probabilities + EPSILON
    scaled *= class_weights
    scaled /= scaled.sum(1, keepdims=True)
    return scaled


def compute_sinkhorn_weights(probabilities: np.ndarray, class_priors: np.ndarray) -> np.ndarray:
    """Return the weights for which the column means of `scale_classes` equal `class_priors`."""
    probabilities = probabilities + EPSILON
    weights = np.ones(len(class_priors), np.float32)
    for _ in range(SINKHORN_ITERATION_COUNT):
        column_sums = (1 / (probabilities @ weights)) @ probabilities
        weights = (class_priors * len(probabilities) / column_sums).astype(np.float32)
        weights /= weights.max()
    return weights


def compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the logit of `probabilities`, finite at 0 and at 1."""
    return np.log((probabilities + EPSILON) / (1 - probabilities + np.float32(1e-7)))


def scale_odds(probabilities: np.ndarray, odds_weights: np.ndarray) -> np.ndarray:
    """Shift and scale each tag's log odds by the two rows of `odds_weights`."""
    offset, slope = odds_weights.astype(np.float32)
    return (1 + np.tanh(slope / 2 * (compute_log_odds(probabilities) - offset))) / 2


def compute_odds_weights(probabilities: np.ndarray, class_priors: np.ndarray) -> np.ndarray:
    """Return (2, class_count) weights that make a threshold comparable between tags.

    With them, `scale_odds` maps the top `class_priors` fraction of each column above 0.5 and the
    median of the remainder to ABSENT_TAG_PROBABILITY.
    """
    quantiles = [
        np.quantile(column, [1 - prior, (1 - prior) / 2])
        for column, prior in zip(probabilities.T, class_priors, strict=True)
    ]
    offset, absent_median = compute_log_odds(np.transpose(quantiles))
    absent_log_odds = compute_log_odds(np.array(ABSENT_TAG_PROBABILITY))
    return np.stack([offset, -absent_log_odds / np.maximum(offset - absent_median, 1e-3)])


def propagate_labels(
    probabilities: np.ndarray, neighbors: np.ndarray, neighbor_weight: float
) -> np.ndarray:
    """Mix each row with the rows in its (sample_count, k) `neighbors`, for HOP_COUNT hops."""
    neighbor_count = neighbors.shape[1]
    if not (neighbor_weight and neighbor_count):
        return probabilities
    mixed = np.ascontiguousarray(probabilities)
    own_term = np.float32(1 - neighbor_weight) * mixed
    block_size = max(1, GATHERED_VALUE_COUNT // (neighbor_count * mixed.shape[1]))
    blocks = np.split(neighbors, range(block_size, len(neighbors), block_size))
    for _ in range(HOP_COUNT):
        neighbor_sum = np.concatenate([mixed.take(block.T, 0).sum(0) for block in blocks])
        mixed = own_term + np.float32(neighbor_weight / neighbor_count) * neighbor_sum
    return mixed
