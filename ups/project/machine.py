"""The hardware that a project's settings are fitted to."""

import shutil
from dataclasses import dataclass

from ups.project.overrides import Overrides
from ups.runtime.threads import get_thread_count


@dataclass(frozen=True)
class Machine:
    thread_count: int
    has_gpu: bool


def detect_machine(overrides: Overrides, *, gpu: bool | None) -> Machine:
    """Describe this machine. `gpu`, and then execution.device, take precedence over detection."""
    if gpu is None:
        device = overrides.get("execution.device", "auto")
        gpu = device == "cuda" or (device == "auto" and is_cuda_available())
    return Machine(get_thread_count(), gpu)


def is_cuda_available() -> bool:
    if not shutil.which("nvidia-smi"):  # importing torch takes seconds
        return False
    import torch

    return torch.cuda.is_available()
