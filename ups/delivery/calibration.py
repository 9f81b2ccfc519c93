"""Bayesian Platt scaling of the model's means, fitted on out-of-sample predictions.

The log-odds that a label is correct are `slope * log_odds(mean) + intercept + class_offset`. The
Gaussian prior is centered on an already calibrated model, which keeps a fit on few labels stable.
A narrow prior gives way to a wide one if the marginal likelihood favors that.
"""

from dataclasses import dataclass

import numpy as np

from ups.delivery.evidence import Evidence, Method
from ups.metrics.intervals import compute_effective_count
from ups.selection.acceptance import PlattScaling, compute_log_odds, compute_sigmoid

MIN_SLOPE = 0.01  # keeps the order of a class's samples
MAX_NEWTON_STEPS = 50
NEWTON_TOLERANCE = 1e-6


@dataclass(frozen=True)
class CalibrationPrior:
    """The standard deviations of the parameters, and this prior's weight against another."""

    slope_std: float
    intercept_std: float
    class_offset_std: float
    weight: float

    def build_precision(self, class_count: int) -> np.ndarray:
        """Return the inverse covariance of the slope and each class's intercept plus offset."""
        covariance = np.diag([self.slope_std**2, *[self.class_offset_std**2] * class_count])
        covariance[1:, 1:] += self.intercept_std**2
        return np.linalg.inv(covariance)


NARROW_PRIOR = CalibrationPrior(0.2, 0.15, 0.3, weight=0.7)
WIDE_PRIOR = CalibrationPrior(0.5, 0.7, 0.5, weight=0.3)


@dataclass(frozen=True)
class CalibrationFit:
    """The posterior mode, and the Laplace covariance of (slope, intercept) for each class."""

    scaling: PlattScaling
    covariances: np.ndarray  # (class_count, 2, 2)

    def compute_lower_confidence(
        self, confidence: np.ndarray, class_index: int, std_count: float
    ) -> np.ndarray:
        """Lower one class's calibrated `confidence` by `std_count` posterior deviations."""
        log_odds = compute_log_odds(confidence)
        inputs = (log_odds - self.scaling.intercepts[class_index]) / self.scaling.slope
        design = np.column_stack([inputs, np.ones(len(inputs))])
        variance = ((design @ self.covariances[class_index]) * design).sum(1)
        return compute_sigmoid(log_odds - std_count * np.sqrt(variance))


def fit_calibration(evidence: Evidence, generation: int) -> CalibrationFit:
    """Fit the probability that a sample's top class, or each of its tags, is correct."""
    means = evidence.get_means(generation)
    class_count = means.shape[1]
    if evidence.space.is_single_label:
        rows = np.arange(len(means))
        class_indices = means.argmax(1)
        chance_log_odds = -np.log(class_count - 1)
    else:
        rows, class_indices = np.nonzero(evidence.targets)
        chance_log_odds = 0.0
    outcomes = evidence.targets[rows, class_indices] > 0
    # With inputs measured from chance, a slope of 0 describes a model that has learned nothing.
    inputs = compute_log_odds(means[rows, class_indices]) - chance_log_odds
    successes, totals = evidence.get_predictions(generation).count_successes()
    weight = compute_effective_count(successes, totals, evidence.groups) / totals.sum()

    prior_mean = np.concatenate([[1.0], np.full(class_count, chance_log_odds)])
    # Only heads are cross-fitted over the whole loop, and they calibrate their own means.
    priors = (NARROW_PRIOR, WIDE_PRIOR) if evidence.method is Method.CROSS_FIT else (WIDE_PRIOR,)
    posteriors = [
        _fit_logistic_regression(inputs, class_indices, outcomes, weight, prior_mean, prior)
        for prior in priors
    ]
    mode, covariance, _ = max(posteriors, key=lambda posterior: posterior[2])

    slope = max(float(mode[0]), MIN_SLOPE)
    # The best intercepts, given a slope that was clipped.
    intercepts = mode[1:] + covariance[1:, 0] / covariance[0, 0] * (slope - mode[0])
    pairs = np.column_stack([np.zeros(class_count, int), np.arange(1, class_count + 1)])
    uncentering = np.array([[1, 0], [-chance_log_odds, 1]])
    return CalibrationFit(
        PlattScaling(slope, (intercepts - slope * chance_log_odds).tolist()),
        uncentering @ covariance[pairs[:, :, None], pairs[:, None, :]] @ uncentering.T,
    )


def _fit_logistic_regression(
    inputs: np.ndarray,
    class_indices: np.ndarray,
    outcomes: np.ndarray,
    weight: float,
    prior_mean: np.ndarray,
    prior: CalibrationPrior,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit (slope, *intercepts) by Newton's method.

    Return the posterior mode and covariance, and the unnormalized log posterior of `prior` itself.
    """
    prior_precision = prior.build_precision(len(prior_mean) - 1)

    def multiply_by_design(values: np.ndarray) -> np.ndarray:
        class_sums = np.bincount(class_indices, values, len(prior_mean) - 1)
        return weight * np.concatenate([[inputs @ values], class_sums])

    # At zero the curvature is at its maximum, so the first step cannot overshoot.
    parameters = np.zeros(len(prior_mean))
    for _ in range(MAX_NEWTON_STEPS):
        log_odds = parameters[0] * inputs + parameters[1:][class_indices]
        probabilities = compute_sigmoid(log_odds)
        curvature = probabilities * (1 - probabilities)
        hessian = np.diag(multiply_by_design(curvature))
        hessian[0] = hessian[:, 0] = multiply_by_design(curvature * inputs)
        hessian += prior_precision
        gradient = multiply_by_design(probabilities - outcomes)
        step = np.linalg.solve(hessian, gradient + prior_precision @ (parameters - prior_mean))
        parameters -= step
        if np.abs(step).max() < NEWTON_TOLERANCE:
            break
    deviation = parameters - prior_mean
    loss = weight * np.logaddexp(0, np.where(outcomes, -log_odds, log_odds)).sum()
    loss += deviation @ prior_precision @ deviation / 2
    loss += (np.linalg.slogdet(hessian)[1] - np.linalg.slogdet(prior_precision)[1]) / 2
    return parameters, np.linalg.inv(hessian), float(np.log(prior.weight) - loss)
