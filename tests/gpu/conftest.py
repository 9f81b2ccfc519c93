import pytest
import torch

from ups.models.device import initialize_stage_compute


@pytest.fixture(autouse=True)
def compute():
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device is available")
    return initialize_stage_compute("cuda", 1)
