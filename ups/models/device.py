"""The device and precision in which networks run."""

import os
import re
from dataclasses import dataclass

import torch

from ups.errors import DeviceError
from ups.models.allocator import retain_freed_memory


@dataclass(frozen=True)
class ComputeContext:
    """A device and its compute dtype: bf16 if native, since emulated bf16 is slower than fp32."""

    device: torch.device
    dtype: torch.dtype
    has_int8: bool = False  # whether inference may use oneDNN's 8-bit x86 kernels

    @property
    def max_int8_weight(self) -> int:
        """Without VNNI, which bf16 implies, oneDNN adds pairs of products in 16 bits."""
        return 127 if self.dtype == torch.bfloat16 else 63

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def get_inference_batch_size(self, stored_shape: tuple[int, ...]) -> int:
        """Return the number of samples to score at once.

        A CPU is fastest when activations fit in its cache, but it reads all weights for each batch.
        """
        pixel_count = torch.Size(stored_shape[:-1]).numel()
        pixel_budget = 2**16 if self.device.type == "cpu" else 2**21
        return max(1, min(16, 2**20 // pixel_count), min(2048, pixel_budget // pixel_count))

    def __str__(self) -> str:
        return f"{self.device.type} in {str(self.dtype).removeprefix('torch.')}"


def create_compute_context(device_name: str = "auto") -> ComputeContext:
    """Resolve a value of `execution.device`. Changes no process-wide setting.

    Raises:
        DeviceError: A GPU was requested or allocated, but torch cannot use it.
    """
    if device_name == "mps":
        if not torch.backends.mps.is_available():
            raise DeviceError(
                f"execution.device is mps, but torch {torch.__version__} finds no Apple GPU. "
                "Set execution.device: cpu."
            )
        return ComputeContext(torch.device("mps"), torch.float32)
    if device_name != "cpu" and torch.cuda.is_available():
        _require_supported_gpu()
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return ComputeContext(torch.device("cuda"), torch.bfloat16 if has_bf16 else torch.float32)
    allocated = os.environ.get("SLURM_JOB_GPUS") or os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if device_name == "cuda" or (
        device_name == "auto" and allocated not in ("", "-1", "NoDevFiles")
    ):
        cause = "finds no working driver or device" if torch.version.cuda else "is a CPU build"
        raise DeviceError(
            f"This job was given a GPU and cannot use it: torch {torch.__version__} {cause}. "
            "Repair the environment, or set execution.device: cpu."
        )
    has_bf16 = torch.cpu._is_avx512_bf16_supported()
    return ComputeContext(
        torch.device("cpu"),
        torch.bfloat16 if has_bf16 else torch.float32,
        has_int8=torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"),
    )


def initialize_stage_compute(device_name: str, thread_count: int) -> ComputeContext:
    """Resolve the device, and configure this process's threads, allocator and cuDNN for a stage."""
    torch.set_num_threads(thread_count)
    # Benchmarking selects algorithms by timing, so results would differ between processes.
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    retain_freed_memory()
    return create_compute_context(device_name)


def _require_supported_gpu() -> None:
    """Check that torch has kernels for the GPU, which `torch.cuda.is_available` does not."""
    architectures = torch.cuda.get_arch_list()
    targets = re.findall(r"(sm|compute)_(\d+)", " ".join(architectures))  # none with ROCm
    major, minor = torch.cuda.get_device_capability()
    # Machine code (sm) runs on later minor versions, and PTX (compute) on all later versions.
    if targets and not any(
        int(version) <= 10 * major + minor and (kind == "compute" or int(version) // 10 == major)
        for kind, version in targets
    ):
        raise DeviceError(
            f"torch {torch.__version__} does not support this GPU: "
            f"{torch.cuda.get_device_name()} has compute capability {major}.{minor} "
            f"(sm_{major}{minor}), and the build targets {', '.join(architectures)}. "
            "Install a torch build for this GPU (https://pytorch.org/get-started/locally/), "
            "request another GPU, or set execution.device: cpu."
        )
