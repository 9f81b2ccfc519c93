"""Training on CUDA: learning, graph capture, compilation, repeatability and resumption."""

import numpy as np
import pytest
import torch

from benchmarks.trainers import (
    BUILTIN_BACKBONE,
    CPU_FP32,
    create_spec,
    create_striped_dataset,
    create_trainer,
)
from tests.unit.training.support import (
    USER_BACKBONE,
    VIT_BACKBONE,
    InterruptingCheckpoint,
    assert_equal_weights,
    train_and_compute_accuracy,
    write_pretrained_weights,
    write_user_module,
)
from ups.config.infer import InferConfig
from ups.config.select import SelectConfig
from ups.errors import TrainingError
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.models.compilation import CompiledLayers
from ups.models.registry import restore_model
from ups.training import input_store
from ups.training.checkpoint import Checkpoint

IMAGES = create_striped_dataset(192, (32, 32, 3), 96)
CLIPS = create_striped_dataset(192, (4, 16, 16, 3), 96)
TAGS = create_striped_dataset(192, (16, 16, 1), 96, tags=True)
STRONG = {"augment": "strong", "mixup": 0.2, "cutmix": 0.4}
CASES = {
    "fast": (IMAGES, {}, {}),
    "fast-deep": (IMAGES, {"name": "fast-deep"}, STRONG | {"shrink": 0}),
    "cnn13": (IMAGES, {"name": "cnn13"}, {"optimizer": "sgd", "augment": "randaugment"}),
    "wrn28-2": (IMAGES, {"name": "wrn28-2", "noise": "spatial"}, {"optimizer": "adamw"}),
    "shake-shake": (IMAGES, {"name": "shake-shake"}, {}),
    "r3d18": (CLIPS, {"name": "r3d18", "frames": 2}, {}),
    "frames": (CLIPS, {"noise": "dropblock"}, {}),
    "tags": (TAGS, {}, {}),
    "vit": (IMAGES, {"name": "vit"}, {"lr": 1e-3}),
    "lora": (IMAGES, {"name": "vit"}, {"lr": 3e-3, "lora_rank": 4}),
}
# 257 tokens span several blocks of the attention kernels, whose order of summation can then vary.
VIT_ARGUMENTS = VIT_BACKBONE["arguments"] | {"img_size": 64}
LONG_VIT_BACKBONE = VIT_BACKBONE | {"arguments": VIT_ARGUMENTS, "input_size": 64}
USER_MODULE = """
import random
from torch import nn

class Net(nn.Sequential):
    def __init__(self, num_classes):
        layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.AvgPool2d(30), nn.Flatten()
        super().__init__(*layers, nn.Dropout(0.1), nn.Linear(16, num_classes))
        self.call_count = 0

    def forward(self, inputs):
        {statement}
        return super().forward(inputs)
"""


@pytest.fixture
def create_case_trainer(compute, tmp_path):
    def create(case, **overrides):
        dataset, model, train = CASES[case]
        backbone = BUILTIN_BACKBONE
        if model.get("name") == "vit":
            backbone = LONG_VIT_BACKBONE
            write_pretrained_weights(tmp_path, backbone)
        settings = {"steps": 30, "batch_size": 64} | train | overrides
        spec = create_spec(dataset, model, backbone, **settings)
        return create_trainer(dataset, spec, compute, tmp_path, SelectConfig())

    return create


@pytest.mark.parametrize("case", CASES)
def test_every_network_learns_as_a_captured_graph(create_case_trainer, case):
    trainer = create_case_trainer(case, steps=120)
    assert trainer.step.is_captured
    assert train_and_compute_accuracy(trainer, CASES[case][0]) > 0.9


@pytest.mark.parametrize("case", CASES)
def test_captured_and_eager_runs_give_identical_weights(create_case_trainer, case):
    expected = create_case_trainer(case, cuda_graph=False).run()
    assert_equal_weights(create_case_trainer(case).run(), expected)


@pytest.mark.parametrize(
    ("case", "compiled"), [("fast", False), ("cnn13", False), ("vit", False), ("fast-deep", True)]
)
def test_runs_repeat_and_resume_exactly(create_case_trainer, tmp_path, caplog, case, compiled):
    settings = {"reselect_steps": 12, "compile": compiled}
    expected = create_case_trainer(case, **settings).run()
    assert_equal_weights(create_case_trainer(case, **settings).run(), expected)
    path = tmp_path / "checkpoint.pt"
    with pytest.raises(TrainingError, match="after step 17"):
        create_case_trainer(case, **settings).run(InterruptingCheckpoint(path, 17))
    assert_equal_weights(create_case_trainer(case, **settings).run(Checkpoint(path, 1e9)), expected)
    assert "torch.compile failed" not in caplog.text


def test_compiled_and_eager_losses_agree(create_case_trainer):
    losses = []
    for compiled in (True, False):
        trainer = create_case_trainer("fast-deep", compile=compiled)
        trainer.run()
        losses.append(trainer.step.loss_sum.item())
    assert losses[0] == pytest.approx(losses[1], rel=0.03)


def test_prefetched_and_resident_data_give_identical_weights(create_case_trainer, monkeypatch):
    expected = create_case_trainer("fast", reselect_steps=12).run()
    monkeypatch.setattr(input_store, "MAX_MEMORY_FRACTION", 0)
    assert_equal_weights(create_case_trainer("fast", reselect_steps=12).run(), expected)


def test_captured_steps_do_not_synchronize(create_case_trainer):
    trainer = create_case_trainer("fast-deep", reselect_steps=99)
    for step_index in range(5):
        trainer.run_step(step_index)
    previous_loss_sum = trainer.step.loss_sum.item()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.run_step(5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.step.loss_sum.item() > previous_loss_sum


@pytest.mark.parametrize(
    ("statement", "expected_capture"),
    [
        ("pass", True),
        ("assert inputs.max().item() <= 1", False),
        ("inputs = inputs * random.uniform(0.9, 1)", False),
        ("self.call_count += 1", False),
    ],
)
def test_user_module_is_captured_only_if_replay_is_equivalent(
    compute, tmp_path, statement, expected_capture
):
    write_user_module(tmp_path, USER_MODULE.format(statement=statement))
    model = {"name": "models.custom:Net"}
    spec = create_spec(IMAGES, model, USER_BACKBONE, steps=150, batch_size=32, lr=0.02)
    trainer = create_trainer(IMAGES, spec, compute, tmp_path)
    assert trainer.step.is_captured == expected_capture
    assert train_and_compute_accuracy(trainer, IMAGES) > 0.9


@pytest.mark.parametrize("case", ["fast-deep", "cnn13"])
def test_gpu_and_cpu_scores_agree(create_case_trainer, compute, tmp_path, case):
    trainer = create_case_trainer(case)
    state = trainer.run().state_dict()
    gpu_mean, cpu_mean = (
        MCDropoutPredictor(
            restore_model(trainer.spec, tmp_path, state), trainer.spec, InferConfig(), context
        ).score(IMAGES.rows[:6])["mean"]
        for context in (compute, CPU_FP32)
    )
    assert np.abs(gpu_mean - cpu_mean).max() < 0.03


@pytest.mark.parametrize("case", ["fast-deep", "cnn13"])
def test_compiled_and_eager_scores_agree(create_case_trainer, compute, caplog, case):
    trainer = create_case_trainer(case)
    predictor = MCDropoutPredictor(trainer.run(), trainer.spec, InferConfig(), compute)
    rows = np.tile(IMAGES.rows, (12, 1, 1, 1))  # one full batch and a partial one
    expected = predictor.score(rows)["mean"]
    predictor.compile_if_worthwhile(10**9)
    assert any(isinstance(layer, CompiledLayers) for layer in predictor.modules())
    assert np.abs(predictor.score(rows)["mean"] - expected).max() < 0.03
    assert "torch.compile failed" not in caplog.text
