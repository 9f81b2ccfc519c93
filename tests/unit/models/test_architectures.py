from dataclasses import replace
from pathlib import Path

import pytest
import torch

from benchmarks.trainers import BUILTIN_BACKBONE
from ups.artifacts.backbone import BUILTIN_MODELS
from ups.artifacts.labels import LabelSpace
from ups.config.infer import InferConfig
from ups.config.model import ModelConfig
from ups.config.train import TrainConfig
from ups.errors import ConfigError
from ups.models.architectures.r3d import make_temporal_padding_explicit
from ups.models.dropout import MCDropout
from ups.models.registry import ARCHITECTURES, create_model
from ups.models.serialization import load_model, save_model
from ups.models.spec import ModelSpec

RESNET50 = {"kind": "timm", "frozen": False, "architecture": "resnet50", "input_size": 32}
RESNET50 |= {"arguments": {"num_classes": 0}, "mean": [0] * 3, "std": [1] * 3}
RESNET50 |= {"width": 2048, "clip_width": 2048}


def create_model_spec(name, shape, class_count=3, task="single", **model):
    space = LabelSpace(task, [str(index) for index in range(class_count)])
    backbone = RESNET50 if name == "resnet50" else BUILTIN_BACKBONE
    config = ModelConfig(name=name, pretrained=False, **model)
    return ModelSpec(space, shape, backbone, config, TrainConfig(), 0, 0, logit_scale=1.5)


def test_registry_lists_the_builtin_models():
    assert tuple(ARCHITECTURES) == BUILTIN_MODELS


@pytest.mark.parametrize(
    ("name", "shape", "class_count", "expected_millions"),
    [
        ("cnn13", (32, 32, 3), 10, "3.1"),
        ("wrn28-2", (32, 32, 3), 10, "1.47"),
        ("shake-shake", (32, 32, 3), 10, "26.2"),
        ("resnet50", (224, 224, 3), 1000, "25.557032"),
        ("r3d18", (16, 112, 112, 3), 400, "33.371472"),
    ],
)
def test_parameter_counts_are_the_published_ones(name, shape, class_count, expected_millions):
    with torch.device("meta"):
        network = create_model(create_model_spec(name, shape, class_count), Path())
    count = sum(weight.numel() for group in network.get_parameter_groups() for weight in group)
    assert f"{count / 1e6:.{len(expected_millions.split('.')[1])}f}" == expected_millions


def test_unsupported_input_kind_is_rejected():
    with pytest.raises(ConfigError, match="r3d18 cannot read images"):
        create_model(create_model_spec("r3d18", (8, 8, 3)), Path())


def test_model_file_round_trips(tmp_path):
    spec = replace(create_model_spec("fast-deep", (8, 8, 3), width=8), infer=InferConfig(passes=3))
    network = create_model(spec, tmp_path)
    save_model(tmp_path / "model", network, spec)
    loaded_network, loaded_spec = load_model(tmp_path / "model", tmp_path)
    assert loaded_spec == spec
    torch.testing.assert_close(loaded_network.state_dict(), network.state_dict())


@pytest.mark.skipif(not torch.cpu._is_avx512_bf16_supported(), reason="tests a native bf16 kernel")
def test_3d_convolution_over_two_frames_has_a_correct_bf16_gradient():
    conv = torch.nn.Conv3d(128, 128, 3, padding=1).to(memory_format=torch.channels_last_3d)
    inputs = torch.randn(8, 128, 2, 3, 3).contiguous(memory_format=torch.channels_last_3d)
    (expected,) = torch.autograd.grad(conv(inputs).square().sum(), conv.weight)
    make_temporal_padding_explicit(conv)
    for exponent in range(16, 23):
        torch.full((2**exponent,), 1e30)  # poisons the memory that is allocated next
        with torch.autocast("cpu"):
            (actual,) = torch.autograd.grad(conv(inputs).float().square().sum(), conv.weight)
        assert (actual - expected).abs().max() < 0.03 * expected.abs().max()


@pytest.mark.parametrize(
    ("kind", "expected_correlation"), [("dropout", 0.3), ("spatial", 1), ("dropblock", 0.7)]
)
def test_dropout_has_its_rate_and_pattern_and_preserves_the_mean(kind, expected_correlation):
    torch.manual_seed(0)
    outputs = MCDropout(0.3, kind)(torch.ones(32, 64, 16, 16))
    dropped = (outputs == 0).float()
    assert (dropped.mean(), outputs.mean()) == pytest.approx((0.3, 1), abs=0.04)
    correlation = (dropped[..., 1:] * dropped[..., :-1]).sum() / dropped[..., 1:].sum()
    assert correlation == pytest.approx(expected_correlation, abs=0.05)
