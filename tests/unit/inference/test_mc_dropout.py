"""Compares the optimized inference loop with unoptimized passes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.optim.swa_utils import update_bn

from benchmarks.trainers import CPU_FP32
from tests.unit.models.test_architectures import create_model_spec
from ups.config.infer import InferConfig
from ups.inference.int8 import Int8Conv
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.inference.views import apply_tta_view
from ups.models.device import create_compute_context
from ups.models.dropout import MCDropout
from ups.models.inputs import convert_to_model_input
from ups.models.registry import create_model, restore_model

NATIVE_COMPUTE = create_compute_context("cpu")


@pytest.mark.parametrize(
    ("name", "shape", "task", "noise"),
    [
        ("fast", (16, 16, 3), "single", "dropout"),
        ("fast", (28, 28, 1), "multi", "dropblock"),
        ("fast", (2, 8, 8, 3), "single", "spatial"),
        ("fast-deep", (8, 8, 3), "single", "dropout"),
        ("cnn13", (12, 12, 3), "single", "dropout"),
        ("wrn28-2", (8, 8, 3), "single", "spatial"),
        ("shake-shake", (8, 8, 3), "single", "dropout"),
        ("r3d18", (2, 16, 16, 3), "single", "dropout"),
        ("linear", (20,), "multi", "dropout"),
    ],
)
@torch.no_grad()
def test_scores_equal_unoptimized_passes_with_the_same_masks(name, shape, task, noise):
    torch.manual_seed(0)
    spec = create_model_spec(name, shape, task=task, noise=noise, dropout=0.3)
    rows = torch.randn(4, *shape) if len(shape) == 1 else torch.randint(256, (4, *shape)).byte()
    inputs = convert_to_model_input(rows)
    reference = create_model(spec, Path())
    for weight in reference.parameters():
        if weight.ndim == 1 or not weight.any():
            weight += 0.1 * torch.randn_like(weight)
    reference(inputs)  # updates the batch norm statistics
    network = restore_model(spec, Path(), reference.eval().state_dict())
    config = InferConfig(passes=5, views=3, temperature=2)
    predictor = MCDropoutPredictor(network, spec, config, CPU_FP32)

    def compute_probabilities(logits):
        logits = logits * spec.logit_scale
        return logits.softmax(-1) if task == "single" else logits.sigmoid()

    expected = {"plain": compute_probabilities(reference(inputs))}
    reference_layers = [layer for layer in reference.modules() if isinstance(layer, MCDropout)]
    pass_logits = []
    for pass_index in range(5):
        predictor.set_dropout_seed(pass_index)
        for reference_layer, layer in zip(reference_layers, predictor.dropout_layers, strict=True):
            reference_layer.seed = layer.seed
        view = apply_tta_view(inputs, pass_index % predictor.view_count, flip=True)
        pass_logits.append(reference(view))
    for prefix, temperature in (("", 1), ("tempered_", 2))[: 1 + (task == "single")]:
        probabilities = compute_probabilities(torch.stack(pass_logits) / temperature)
        expected |= {f"{prefix}mean": probabilities.mean(0), f"{prefix}var": probabilities.var(0)}

    actual = predictor.score(rows.numpy())
    assert actual["var"].max() > 1e-7
    for key, values in expected.items():
        assert actual[key] == pytest.approx(values.numpy(), rel=2e-3, abs=1e-7), key


@pytest.mark.skipif(not NATIVE_COMPUTE.has_int8, reason="needs an x86 CPU")
@pytest.mark.parametrize("dtype", dict.fromkeys([torch.float32, NATIVE_COMPUTE.dtype]))
def test_int8_changes_scores_less_than_other_dropout_masks_do(dtype):
    torch.manual_seed(0)
    spec = create_model_spec("cnn13", (12, 12, 3), dropout=0.3)
    rows = torch.randint(256, (64, 12, 12, 3)).byte()
    reference = create_model(spec, Path())
    update_bn([convert_to_model_input(rows)], reference)

    def create_predictor(seed, compute):
        network = restore_model(spec, Path(), reference.state_dict())
        return MCDropoutPredictor(network, replace(spec, seed=seed), InferConfig(views=1), compute)

    fp32_mean = create_predictor(0, CPU_FP32).score(rows)["mean"]
    reseeded_mean = create_predictor(1, CPU_FP32).score(rows)["mean"]
    predictor = create_predictor(0, replace(NATIVE_COMPUTE, dtype=dtype))
    int8_mean = predictor.score(rows)["mean"]
    assert sum(isinstance(layer, Int8Conv) for layer in predictor.modules()) == 8
    assert np.abs(int8_mean - fp32_mean).mean() < np.abs(reseeded_mean - fp32_mean).mean() / 2
    assert np.array_equal(predictor.score(rows[:3])["mean"].round(3), int8_mean[:3].round(3))


@pytest.mark.parametrize("flip", [False, True])
def test_all_views_differ(flip):
    inputs = torch.rand(1, 1, 16, 16)
    views = torch.cat([apply_tta_view(inputs, index, flip=flip) for index in range(18)])
    assert len(views.unique(dim=0)) == 18
