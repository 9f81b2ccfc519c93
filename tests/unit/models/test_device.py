import pytest
import torch

from ups.errors import DeviceError
from ups.models.device import create_compute_context


def mock_gpu(monkeypatch, capability, architectures):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)


@pytest.mark.parametrize(
    ("capability", "architectures"),
    [((7, 0), ["sm_75", "sm_90", "compute_120"]), ((12, 0), ["sm_80", "sm_90a"])],
)
def test_unsupported_gpu_is_reported(monkeypatch, capability, architectures):
    mock_gpu(monkeypatch, capability, architectures)
    with pytest.raises(DeviceError, match=r"does not support this GPU: Tesla V100 has compute"):
        create_compute_context("auto")
    assert create_compute_context("cpu").device.type == "cpu"


@pytest.mark.parametrize(
    ("capability", "architectures"),
    [((8, 9), ["sm_86"]), ((12, 0), ["sm_90", "compute_90"]), ((9, 4), ["gfx942"])],
)
def test_compatible_gpu_is_accepted(monkeypatch, capability, architectures):
    mock_gpu(monkeypatch, capability, architectures)
    assert create_compute_context("auto").device.type == "cuda"


@pytest.mark.parametrize(
    ("device_name", "expected"),
    [("auto", "given a GPU and cannot use it"), ("mps", "no Apple GPU")],
)
def test_unusable_gpu_is_reported(monkeypatch, device_name, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(DeviceError, match=expected):
        create_compute_context(device_name)
