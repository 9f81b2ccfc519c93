from pathlib import Path

import numpy as np
import pytest
import torch

from ups.models import device


@pytest.fixture
def extracted_project(project, local_backbone):
    images = np.random.default_rng(0).integers(256, size=(8, 16, 16, 3), dtype=np.uint8)
    np.savez("images.npz", x_train=images, y_train=np.arange(8) % 2)
    project.update_params(
        {"data.path": "images.npz", "model.name": local_backbone, "model.input_size": 32}
    )
    project.run("scan", "decode", "backbone", "features")
    return project


def count_recomputed_rows(project):
    project.run("features")
    (log,) = Path("logs").glob("features*.log")
    return int(log.read_text().split("features of ")[1].split()[0])


def test_feature_cache_is_keyed_by_torch_version_and_dtype(extracted_project, monkeypatch):
    assert count_recomputed_rows(extracted_project) == 0

    monkeypatch.setattr(torch, "__version__", "2.99.0")
    assert count_recomputed_rows(extracted_project) == 8

    monkeypatch.setattr(device.ComputeContext, "__str__", lambda self: "cpu in float16")
    assert count_recomputed_rows(extracted_project) == 8
