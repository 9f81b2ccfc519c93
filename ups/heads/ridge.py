"""Ridge regression on each view, with the closed forms that replace cross-validation."""

from typing import NamedTuple

import numpy as np

RIDGE_PENALTY = 0.25  # for inputs of unit norm


class RidgeFit(NamedTuple):
    """The fit of one view to the given labels."""

    weights: np.ndarray  # (view width, class_count)
    held_out_outputs: np.ndarray  # (sample_count, class_count): leave-one-out predictions
    log_evidence: float  # log marginal likelihood for each sample and class, up to a constant


def solve_ridge(
    inputs: np.ndarray, outputs: np.ndarray, row_weights: np.ndarray, *, center: bool
) -> np.ndarray:
    """Return the weights that minimize the weighted squared error and RIDGE_PENALTY."""
    if center:
        inputs = inputs - row_weights @ inputs / row_weights.sum()
    root_weights = np.sqrt(row_weights, dtype=np.float32)[:, None]
    inputs = inputs * root_weights
    return np.linalg.solve(_compute_gram_matrix(inputs), inputs.T @ (outputs * root_weights))


def fit_ridge(inputs: np.ndarray, outputs: np.ndarray, *, center: bool) -> RidgeFit:
    """Fit centered `outputs`, as a Gaussian process with a linear kernel and a fitted scale.

    The inputs are already centered on the pool. `center` is for rows that do not represent it.
    """
    if center:
        inputs = inputs - inputs.mean(0)
    gram_matrix = _compute_gram_matrix(inputs)
    solution = np.linalg.solve(gram_matrix, inputs.T)
    weights = solution @ outputs
    residuals = outputs - inputs @ weights
    leverages = np.einsum("ij,ji->i", inputs, solution)
    log_determinant = np.linalg.slogdet(gram_matrix / RIDGE_PENALTY)[1]
    squared_error = max(float(np.vdot(outputs, residuals)), 1e-12)
    log_evidence = -(np.log(squared_error) + log_determinant / len(inputs)) / 2
    held_out_outputs = outputs - residuals / (1 - leverages[:, None])
    if center:
        # The intercept adds 1 / n to each leverage. Omitting a row also shifts the mean output
        # away from that row's class, which is not an error of the classifier.
        intercept_leverage = 1 / (len(inputs) + 1)
        held_out_outputs = outputs * (1 + intercept_leverage) - residuals / (
            1 - intercept_leverage - leverages[:, None]
        )
    return RidgeFit(weights, held_out_outputs, float(log_evidence))


def _compute_gram_matrix(inputs: np.ndarray) -> np.ndarray:
    return inputs.T @ inputs + RIDGE_PENALTY * np.eye(inputs.shape[1], dtype=np.float32)
