import json
from dataclasses import replace

import numpy as np
import pytest

from ups.artifacts.labels import LabelSpace
from ups.selection.acceptance import AcceptancePolicy, PlattScaling

# As release 0.1.0 wrote it, with no calibration.
UNCALIBRATED_METADATA = {
    "yes_from": [0.8, 0.6],
    "no_below": [0.1, 0.3],
    "kappa_p": 0.2,
    "kappa_n": 0.05,
    "foreign_below": 0.5,
}
POLICY = AcceptancePolicy.from_metadata(UNCALIBRATED_METADATA)
MEANS = np.float32([[0.8, 0.2], [0.75, 0.25], [0.05, 0.95], [0.3, 0.7]])
VARIANCES = np.float32([[0, 0], [0, 0.01], [0, 0.09], [0, 0]])
FAMILIARITY = np.float32([1, 1, 1, 0.4])


def build_columns(policy, task):
    familiarity = FAMILIARITY if task == "single" else None
    columns = policy.build_columns(LabelSpace(task, ["a", "b"]), MEANS, VARIANCES, familiarity)
    return {name: column.tolist() for name, column in columns.items()}


def test_uncalibrated_policy_thresholds_top_class_mean():
    assert build_columns(POLICY, "single") == {
        "label": ["a", "a", "b", "b"],
        "confidence": MEANS.max(1).tolist(),
        "uncertainty": pytest.approx([0, 0, 0.3, 0]),
        "accepted": [True, False, False, False],
        "foreign": [False, False, False, True],
    }


def test_uncalibrated_policy_decides_each_tag():
    assert build_columns(POLICY, "multi") == {
        "a": ["yes", "undecided", "no", "undecided"],
        "b": ["no", "undecided", "undecided", "yes"],
    }


def test_stored_calibration_sets_confidence_and_acceptance():
    policy = replace(POLICY, calibration=PlattScaling(2.0, [0.0, 1.0]))
    columns = build_columns(
        AcceptancePolicy.from_metadata(json.loads(json.dumps(policy.metadata))), "single"
    )
    assert columns["confidence"][:2] == pytest.approx([16 / 17, 9 / 10])
    assert columns["accepted"] == [True, True, False, False]
