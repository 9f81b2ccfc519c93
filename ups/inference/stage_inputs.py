"""What the stages that train or score a model take from their context."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ups.artifacts.paths import ProjectPaths
from ups.models.spec import ModelSpec
from ups.runtime.context import StageContext

if TYPE_CHECKING:
    from ups.models.device import ComputeContext


def get_input_path(paths: ProjectPaths, spec: ModelSpec) -> Path:
    """Return the array that the model reads. Given embeddings are stored in pixels.npy."""
    return paths.features if spec.reads_features and len(spec.stored_shape) > 1 else paths.pixels


def create_stage_compute(context: StageContext) -> "ComputeContext":
    """Import torch, and configure it for this stage."""
    from ups.models.device import initialize_stage_compute

    compute = initialize_stage_compute(context.execution.device, context.thread_count)
    if compute.device.type == "cuda":  # all generations, seeds and nodes share compiled kernels
        cache_directory = context.paths.work.absolute() / "compiled"
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache_directory))
    return compute
