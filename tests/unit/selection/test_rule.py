"""The thresholds and quotas, against worked examples."""

import numpy as np
import pytest

from ups.config.select import SelectConfig
from ups.selection import rule

PAPER_CONFIG = SelectConfig(tau_p=0.7, kappa_p=0.05, tau_n=0.05, kappa_n=0.005)


def test_tau_p_is_inclusive_and_kappa_p_is_exclusive():
    mean = np.array([0.7, 0.69, 0.99, 0.9])
    std = np.array([0.049, 0.0, 0.05, 0.01])
    assert rule.is_positive(mean, std, PAPER_CONFIG).tolist() == [True, False, False, True]


def test_negative_thresholds_are_exclusive():
    mean = np.array([0.049, 0.05, 0.0])
    std = np.array([0.004, 0.0, 0.005])
    assert rule.is_negative(mean, std, PAPER_CONFIG).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("passed_counts", "options", "generation", "expected"),
    [
        ([3734, 1065, 2000], {"balance": "equal"}, 0, [1065, 1065, 1065]),
        ([0, 10, 90], {"balance": "equal"}, 0, [0, 10, 25]),
        ([3734, 1065, 2000], {"keep": [0.5, 0.9]}, 0, [2000, 1065, 50]),
        ([3734, 1065, 2000], {"keep": [0.5, 0.9]}, 7, [3600, 1065, 90]),
    ],
)
def test_class_quotas(passed_counts, options, generation, expected):
    quotas = rule.compute_class_quotas(
        np.array(passed_counts), np.array([4000, 4000, 100]), SelectConfig(**options), generation
    )
    assert quotas.tolist() == expected
