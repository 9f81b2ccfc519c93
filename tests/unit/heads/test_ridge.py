"""The closed forms of ridge regression, against explicit refits and a Gaussian density."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from ups.heads.nearest import normalize_rows
from ups.heads.ridge import RIDGE_PENALTY, fit_ridge, solve_ridge

RNG = np.random.default_rng(0)
INPUTS = normalize_rows(RNG.standard_normal((30, 8)))
OUTPUTS = RNG.standard_normal((30, 3), np.float32)
OUTPUTS -= OUTPUTS.mean(0)


@pytest.mark.parametrize("center", [False, True])
def test_weighted_solution_equals_scikit_learn(center):
    row_weights = np.linspace(0.1, 2, 30, dtype=np.float32)
    expected = Ridge(RIDGE_PENALTY, fit_intercept=center).fit(INPUTS, OUTPUTS, row_weights).coef_.T
    actual = solve_ridge(INPUTS, OUTPUTS, row_weights, center=center)
    assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("center", "tolerance"), [(False, 1e-4), (True, 0.02)])
def test_held_out_outputs_equal_refits(center, tolerance):
    expected = []
    for row in range(30):
        inputs, outputs = (np.delete(array, row, 0) for array in (INPUTS, OUTPUTS))
        model = Ridge(RIDGE_PENALTY, fit_intercept=center).fit(inputs, outputs)
        expected.append(model.predict(INPUTS[[row]])[0] - center * outputs.mean(0))
    actual = fit_ridge(INPUTS, OUTPUTS, center=center).held_out_outputs
    assert actual == pytest.approx(np.array(expected), abs=tolerance)


def test_evidence_differences_equal_gaussian_log_densities():
    def compute_log_density(inputs):
        covariance = inputs @ inputs.T + RIDGE_PENALTY * np.eye(30)
        scale = np.mean(OUTPUTS * np.linalg.solve(covariance, OUTPUTS))
        return multivariate_normal(cov=scale * covariance).logpdf(OUTPUTS.T).sum() / OUTPUTS.size

    views = INPUTS, normalize_rows(OUTPUTS + INPUTS[:, :3])
    expected = np.diff([compute_log_density(view) for view in views])
    actual = np.diff([fit_ridge(view, OUTPUTS, center=False).log_evidence for view in views])
    assert actual == pytest.approx(expected, abs=1e-4)
