import sys

import pytest
import torch

from benchmarks.trainers import CPU_FP32, create_spec, create_striped_dataset
from tests.unit.training.support import USER_BACKBONE, write_user_module
from ups.config.infer import InferConfig
from ups.errors import ConfigError
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.models.registry import create_model
from ups.models.user_module import create_user_module

IMPORTING_MODULE = """
import models.constants
from torch import nn
from .constants import VALUE

class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()

    def forward(self, inputs):
        from models.deferred import VALUE as deferred_value
        return [models.constants.VALUE, VALUE, deferred_value]
"""
SHARED_DROPOUT_MODULE = """
from torch import nn

class Net(nn.Module):
    def __init__(self, num_classes, in_channels):
        super().__init__()
        self.dropout = nn.Dropout(0.3)
        self.hidden = nn.Linear(64 * in_channels, 20)
        self.output = nn.Linear(20, num_classes)

    def forward(self, inputs):
        return self.output(self.dropout(self.hidden(self.dropout(inputs.flatten(1)))))
"""


def test_modules_with_equal_names_are_isolated(tmp_path):
    original_path = list(sys.path)
    modules = []
    for value in (1, 2):
        directory = tmp_path / str(value)
        write_user_module(directory, IMPORTING_MODULE)
        for name in ("constants", "deferred"):
            write_user_module(directory, f"VALUE = {value}", name)
        modules.append(create_user_module("models.custom:Net", directory, 3, 3))
    assert [module(None) for module in modules] == [[1] * 3, [2] * 3]
    assert "models.custom" not in sys.modules
    assert sys.path == original_path
    assert not list(tmp_path.rglob("__pycache__"))


def test_edited_module_is_imported_again(tmp_path):
    for width in (4, 5):
        source = f"import torch\nNet = lambda num_classes: torch.nn.Linear({width}, num_classes)"
        write_user_module(tmp_path, source, "__init__")
        assert create_user_module("models:Net", tmp_path, 3, 3).in_features == width


def test_missing_class_is_reported(tmp_path):
    write_user_module(tmp_path, "")
    with pytest.raises(ConfigError, match=r"cannot import models\.custom:Net"):
        create_user_module("models.custom:Net", tmp_path, 3, 3)


def test_one_dropout_layer_serves_two_widths(tmp_path):
    torch.manual_seed(0)
    write_user_module(tmp_path, SHARED_DROPOUT_MODULE)
    dataset = create_striped_dataset(6, (8, 8, 3))
    spec = create_spec(dataset, {"name": "models.custom:Net"}, USER_BACKBONE)
    predictor = MCDropoutPredictor(
        create_model(spec, tmp_path), spec, InferConfig(views=1), CPU_FP32
    )
    scores = predictor.score(dataset.rows)
    assert scores["var"].min() > 1e-6
    assert predictor.score(dataset.rows[:1])["mean"] == pytest.approx(scores["mean"][:1], abs=1e-6)
