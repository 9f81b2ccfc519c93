"""Helpers that the CPU and GPU training tests share."""

import numpy as np
import torch

from ups.config.infer import InferConfig
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.training.checkpoint import Checkpoint

USER_BACKBONE = {"kind": "user", "frozen": False}
VIT_BACKBONE = {
    "kind": "timm",
    "frozen": False,
    "architecture": "vit_tiny_patch16_224",
    "arguments": {"num_classes": 0, "img_size": 16, "patch_size": 4, "depth": 2, "embed_dim": 48},
    "input_size": 16,
    "mean": [0.5] * 3,
    "std": [0.25] * 3,
    "width": 48,
    "clip_width": 48,
}


class InterruptingCheckpoint(Checkpoint):
    """Requests a stop after `step_count` steps."""

    def __init__(self, path, step_count):
        super().__init__(path, interval_seconds=1e9)
        self.remaining_count = step_count

    def is_due(self):
        self.remaining_count -= 1
        self.stop_requested = self.remaining_count == 0
        return super().is_due()


def write_user_module(directory, source, name="custom"):
    (directory / "models").mkdir(parents=True, exist_ok=True)
    (directory / "models" / f"{name}.py").write_text(source)


def write_pretrained_weights(directory, backbone=VIT_BACKBONE):
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(0)
    state = timm.create_model(backbone["architecture"], **backbone["arguments"]).state_dict()
    save_file(state, directory / "weights.safetensors")
    return state


def train_and_compute_accuracy(trainer, dataset):
    """Return the accuracy on all of `dataset`, of which the trainer may know only some labels."""
    config = InferConfig(passes=2)
    predictor = MCDropoutPredictor(trainer.run(), trainer.spec, config, trainer.compute)
    predictions = predictor.score(dataset.rows)["mean"].argmax(1)
    return np.mean(predictions == dataset.targets.argmax(1))


def assert_equal_weights(actual, expected):
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), rtol=0, atol=0)
