"""The parts of the capturability probe that need no GPU."""

import random

import numpy as np
import pytest
import torch

from ups.training.cuda_graph import has_deterministic_kernels, is_capturable


@pytest.mark.parametrize(
    ("run_passes", "expected"),
    [
        (lambda network: network(torch.ones(2)), True),
        (lambda network: setattr(network, "call_count", 1), False),
        (lambda network: network.rng.random(), False),
        (lambda network: random.random(), False),
        (lambda network: np.random.rand(), False),
        (lambda network: torch.rand(()), False),
    ],
)
def test_changes_of_host_state_prevent_capture(monkeypatch, run_passes, expected):
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: None)
    network = torch.nn.Linear(2, 2)
    network.call_count = 0
    network.rng = np.random.default_rng(0)
    assert is_capturable(lambda: run_passes(network), network) == expected


def test_nondeterministic_kernel_is_detected_and_the_flag_is_restored():
    assert has_deterministic_kernels(lambda: torch.ones(2).sum())
    assert not has_deterministic_kernels(
        lambda: torch.zeros(2).put_(torch.tensor([0, 0]), torch.ones(2))
    )
    assert not torch.are_deterministic_algorithms_enabled()
