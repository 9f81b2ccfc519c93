import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ups.training.losses import compute_multi_label_loss, compute_single_label_loss


def compute_mean(values):
    return sum(values) / len(values) if values else 0


def test_losses_match_worked_examples():
    logits = torch.tensor([[0.5, 0.25, 0.25], [0.5, 0.3, 0.2]]).log()
    targets = torch.tensor([[1, 0, 0], [0, -1, -1]])
    expected = -math.log(0.5) - (math.log(0.7) + math.log(0.8)) / 2
    assert compute_single_label_loss(logits, targets) == pytest.approx(expected)

    logits = torch.tensor([[0.9, 0.2, 0.6]]).logit()
    expected = -(math.log(0.9) + math.log(0.8)) / 2
    assert compute_multi_label_loss(logits, torch.tensor([[1, -1, 0]])) == pytest.approx(expected)


@given(seed=st.integers(0, 9999), row_count=st.integers(1, 9), class_count=st.integers(2, 6))
def test_losses_equal_per_sample_loops(seed, row_count, class_count):
    rng = np.random.default_rng(seed)
    logits = torch.tensor(3 * rng.standard_normal((row_count, class_count)))
    targets = -rng.integers(2, size=(row_count, class_count))
    positive_losses = []
    negative_losses = []
    for q, row in zip(logits.softmax(1).tolist(), targets, strict=True):
        if rng.random() < 0.5:
            label = rng.integers(class_count)
            row[:] = np.arange(class_count) == label
            positive_losses.append(-math.log(q[label]))
        elif row.any():
            negative_losses.append(compute_mean([-math.log(1 - q[c]) for c in np.flatnonzero(row)]))
    expected = compute_mean(positive_losses) + compute_mean(negative_losses)
    assert compute_single_label_loss(logits, torch.tensor(targets)) == pytest.approx(expected)

    targets = rng.integers(-1, 2, (row_count, class_count))
    sample_losses = [
        compute_mean([-math.log(q[c] if row[c] > 0 else 1 - q[c]) for c in np.flatnonzero(row)])
        for q, row in zip(logits.sigmoid().tolist(), targets, strict=True)
        if row.any()
    ]
    actual = compute_multi_label_loss(logits.float(), torch.tensor(targets))
    assert actual == pytest.approx(compute_mean(sample_losses), rel=1e-4)


def test_negative_loss_gradient_is_nonzero_for_saturated_logits():
    logits = torch.tensor([[200.0, 0, 0]], requires_grad=True)
    compute_single_label_loss(logits, torch.tensor([[-1, 0, 0]])).backward()
    assert logits.grad[0].tolist() == pytest.approx([1, -0.5, -0.5], abs=1e-4)
