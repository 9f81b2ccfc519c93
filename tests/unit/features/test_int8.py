from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from tests.unit.features.test_backbone_directory import (
    create_images,
    save_local_model,
    write_backbone,
)
from ups.features.extractor import FeatureExtractor
from ups.features.int8 import Int8Linear
from ups.models.device import create_compute_context

COMPUTE = replace(create_compute_context("cpu"), dtype=torch.float32)
pytestmark = pytest.mark.skipif(not COMPUTE.has_int8, reason="needs an x86 CPU")


@torch.no_grad()
@pytest.mark.parametrize("has_bias", [True, False])
def test_outlier_channels_and_tokens_do_not_degrade_the_others(has_bias):
    torch.manual_seed(0)
    linear = nn.Linear(256, 64, has_bias)
    inputs = torch.randn(2, 5, 256)
    inputs[..., 7] *= 30
    inputs[:, 0] *= 1000
    expected = linear(inputs)
    errors = (Int8Linear(linear, COMPUTE)(inputs) - expected).norm(dim=2) / expected.norm(dim=2)
    assert errors.max() < 0.025


@torch.no_grad()
def test_largest_levels_do_not_overflow_and_zeros_give_the_bias():
    linear = nn.Linear(256, 4)
    inputs = torch.zeros(2, 256)
    inputs[0, ::32] = 1  # every rotated channel is at the maximum
    linear.weight.copy_(inputs[0])
    assert Int8Linear(linear, COMPUTE)(inputs) == pytest.approx(linear(inputs), abs=1e-4)


def test_features_are_close_to_exact_ones_and_independent_of_the_batch(tmp_path):
    images = create_images(160)
    features = {}
    for int8 in (False, True):
        root = tmp_path / str(int8)
        save_local_model(root, "vit", "test_vit", embed_dim=256, depth=2)
        directory, _ = write_backbone(root, 160, name="models/vit", layers=[0.5], int8=int8)
        extractor = FeatureExtractor(directory, COMPUTE)
        features[int8] = extractor(images).astype(np.float32)
    error = np.linalg.norm(features[True] - features[False]) / np.linalg.norm(features[False])
    assert 0 < error < 0.02
    assert extractor(images[1:2]) == pytest.approx(features[True][1:2], abs=2e-3)
