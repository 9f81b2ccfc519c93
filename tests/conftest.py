import os
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.runner import Runner
from ups.config.params import SECTIONS, create_generation_entry

pytest_plugins = ["tests.support.harness"]

os.environ |= {"DVC_NO_ANALYTICS": "1", "OMP_NUM_THREADS": "1"}
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project in the working directory, with the default settings and two generations."""
    monkeypatch.chdir(tmp_path)
    params = {"seeds": [0], "generations": [create_generation_entry(0), create_generation_entry(1)]}
    runner = Runner(params | {name: section().model_dump() for name, section in SECTIONS.items()})
    Path("data/digits.builtin").touch()
    return runner


@pytest.fixture
def local_backbone(project):
    """The name of a tiny timm model with random weights, in the project's models/."""
    import timm
    import torch

    torch.manual_seed(0)
    timm.models.save_for_hf(
        timm.create_model("test_resnet"), "models/tiny", safe_serialization=True
    )
    return "models/tiny"
