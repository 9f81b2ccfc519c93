"""Given labels that are probably wrong, from out-of-fold predictions.

A label is modeled as replaced by a random other one with probability `noise_rate`. That rate and
the sharpness of the predictions are fitted together, so clean labels give few or no issues.
"""

import numpy as np
import pyarrow as pa

from ups.delivery.evidence import Evidence
from ups.selection.acceptance import MIN_PROBABILITY

MIN_ERROR_PROBABILITY = 0.1  # at 0.5, half of the flipped labels on real features were missed
LOGIT_SCALES = np.geomspace(0.05, 8, 23)
LOG_SCALE_STD = 0.7
NOISE_RATES = np.geomspace(0.001, 0.45, 30)
NOISE_PRIOR = (0.5, 20)  # pseudo-counts of wrong and of correct labels
MAX_FIT_VALUE_COUNT = 500_000


def estimate_error_probabilities(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the posterior probability that each label is wrong.

    Args:
        probabilities: Shape (label_count, class_count), from models that did not see the labels.
        labels: Shape (label_count,). The given class indices.
    """
    class_count = probabilities.shape[1]
    logits = np.log(np.maximum(probabilities, MIN_PROBABILITY), dtype=np.float64)

    def compute_likelihoods(
        rows: slice, scale: float, noise_rate: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the joint probabilities of each label with being correct, and with being wrong."""
        weights = np.exp(scale * logits[rows])
        agreement = weights[np.arange(len(weights)), labels[rows]] / weights.sum(1)
        return agreement * (1 - noise_rate), (1 - agreement) * noise_rate / (class_count - 1)

    fit_rows = slice(None, None, -(-probabilities.size // MAX_FIT_VALUE_COUNT))
    log_posterior = np.array(
        [
            np.log(np.add(*compute_likelihoods(fit_rows, scale, NOISE_RATES[:, None]))).sum(1)
            for scale in LOGIT_SCALES
        ]
    )
    log_posterior -= (np.log(LOGIT_SCALES)[:, None] / LOG_SCALE_STD) ** 2 / 2
    log_posterior += NOISE_PRIOR[0] * np.log(NOISE_RATES) + NOISE_PRIOR[1] * np.log1p(-NOISE_RATES)
    scale_index, rate_index = np.unravel_index(log_posterior.argmax(), log_posterior.shape)
    correct, wrong = compute_likelihoods(
        slice(None), LOGIT_SCALES[scale_index], NOISE_RATES[rate_index]
    )
    return wrong / (correct + wrong)


def find_label_issues(crossfit: Evidence, generation: int, sample_ids: pa.ChunkedArray) -> pa.Table:
    """Return the rows of label_issues.csv, by descending probability of an error.

    Args:
        crossfit: Out-of-fold predictions for labels of any origin.
        generation: The generation whose predictions to use.
        sample_ids: The ids of all samples, which `crossfit.sample_indices` refers to.
    """
    means = crossfit.get_means(generation)
    names = crossfit.space.classes
    if crossfit.space.is_single_label:
        given = crossfit.targets.argmax(1)
        # No model has seen the class of a label whose group is its only example.
        class_groups = np.unique(np.column_stack([given, crossfit.groups]), axis=0)
        rows = np.flatnonzero(np.bincount(class_groups[:, 0], minlength=len(names))[given] > 1)
        probabilities = means[rows]
        labels = given = given[rows]
        suggested = probabilities.argmax(1)
    else:
        rows, tag_indices = np.nonzero(crossfit.targets)
        probabilities = np.column_stack([means[rows, tag_indices], 1 - means[rows, tag_indices]])
        labels = (crossfit.targets[rows, tag_indices] < 0).astype(int)
        given = tag_indices + len(names) * labels
        suggested = tag_indices + len(names) * probabilities.argmax(1)
        names = [*names, *(f"not {name}" for name in names)]
    scores = estimate_error_probabilities(probabilities, labels) if len(rows) else np.empty(0)
    issue_indices = np.flatnonzero((scores >= MIN_ERROR_PROBABILITY) & (suggested != given))
    order = issue_indices[np.argsort(-scores[issue_indices], kind="stable")]
    return pa.table(
        {
            "sample_id": sample_ids.take(crossfit.sample_indices[rows[order]]),
            "given": pa.array(names).take(given[order]),
            "suggested": pa.array(names).take(suggested[order]),
            "score": scores[order].astype(np.float32),
        }
    )
