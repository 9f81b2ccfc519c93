"""Per-class confidence thresholds for deliver.estimated_precision."""

from dataclasses import replace

import numpy as np

from ups.delivery.calibration import CalibrationFit
from ups.selection.acceptance import REJECT_ALL_THRESHOLD, AcceptancePolicy, Candidates

MIN_CONFIDENCE = 0.5  # a label that is probably wrong is never accepted, whatever the average
SAFETY_STD_COUNT = 0.5


def find_precision_threshold(
    descending_scores: np.ndarray, probabilities: np.ndarray, precision: float
) -> float:
    """Return the lowest score at which the mean of the accepted `probabilities` is `precision`."""
    running_means = np.cumsum(probabilities) / np.arange(1, len(probabilities) + 1)
    # A threshold accepts all of its ties.
    last_of_ties_mask = np.diff(descending_scores, append=np.float32(-np.inf)) < 0
    sufficient_scores = descending_scores[last_of_ties_mask & (running_means >= precision)]
    return float(sufficient_scores.min(initial=REJECT_ALL_THRESHOLD))


def set_estimated_thresholds(
    policy: AcceptancePolicy, candidates: Candidates, fit: CalibrationFit, precision: float
) -> AcceptancePolicy:
    """Return `policy` with thresholds that give each class an estimated precision of `precision`.

    Classes are treated separately, so that a reliable class cannot offset another's errors.
    """
    eligible_mask = candidates.scores >= MIN_CONFIDENCE
    scores = candidates.scores[eligible_mask]
    class_indices = candidates.class_indices[eligible_mask]
    class_counts = np.bincount(class_indices, minlength=len(policy.positive_thresholds))
    sorted_scores = scores[np.lexsort((-scores, class_indices))]
    thresholds = []
    for class_index, class_scores in enumerate(np.split(sorted_scores, class_counts.cumsum()[:-1])):
        # The threshold adapts to the calibration's error, so a margin offsets that selection bias.
        probabilities = fit.compute_lower_confidence(class_scores, class_index, SAFETY_STD_COUNT)
        thresholds.append(find_precision_threshold(class_scores, probabilities, precision))
    return replace(policy, positive_thresholds=thresholds)
