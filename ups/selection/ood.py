"""Detection of out-of-distribution (OOD) pool samples, which the tables call `foreign`."""

import numpy as np

from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples

FALSE_DISCOVERY_RATE = 0.2
MAX_OOD_FRACTION = 0.6
NO_OOD_THRESHOLD = -1.0  # no cosine similarity is lower


def detect_ood_samples(
    samples: Samples, scores: PredictionReader, reference_scores: PredictionReader
) -> tuple[float, np.ndarray]:
    """Return the threshold on the familiarities in `scores`, and a mask of the samples below it.

    `reference_scores` determines the number of OOD samples. It differs from `scores` only for the
    delivered model, whose training set includes the validation samples.
    """
    pool_mask = samples.get_split_mask("pool")
    labeled_mask = samples.get_split_mask("labelled")
    familiarity = scores.read_column("familiarity").to_numpy()
    reference = reference_scores.read_column("familiarity").to_numpy()
    # Training clusters the embeddings of the labelled samples, which biases their familiarity.
    is_frozen = reference_scores.metadata["frozen"]
    inlier_mask = labeled_mask if is_frozen else samples.get_split_mask("val")
    reference_threshold = find_ood_threshold(reference[inlier_mask], reference[pool_mask])
    threshold = NO_OOD_THRESHOLD
    if ood_count := np.count_nonzero(reference[pool_mask] < reference_threshold):
        threshold = float(np.partition(familiarity[pool_mask], ood_count)[ood_count])
    return threshold, (familiarity < threshold) & ~labeled_mask


def find_ood_threshold(inlier_familiarity: np.ndarray, pool_familiarity: np.ndarray) -> float:
    """Return the familiarity below which a sample is OOD, or NO_OOD_THRESHOLD.

    A pool sample's rank in the out-of-sample `inlier_familiarity` is a p-value, and the
    Benjamini-Hochberg procedure selects the threshold.
    """
    if not len(pool_familiarity):
        return NO_OOD_THRESHOLD
    thresholds = np.sort(inlier_familiarity)
    p_values = np.arange(1, len(thresholds) + 1) / (len(thresholds) + 1)
    ood_fractions = np.searchsorted(np.sort(pool_familiarity), thresholds) / len(pool_familiarity)
    significant = np.flatnonzero(p_values <= FALSE_DISCOVERY_RATE * ood_fractions)
    # A fraction above MAX_OOD_FRACTION indicates that the labelled samples are too homogeneous.
    if not len(significant) or ood_fractions[significant[-1]] > MAX_OOD_FRACTION:
        return NO_OOD_THRESHOLD
    return float(thresholds[significant[-1]])
