"""Training on behalf of a stage: it resumes from a checkpoint, and reuses a finished model."""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array
from ups.inference.stage_inputs import get_input_path
from ups.models.device import ComputeContext
from ups.models.serialization import save_model
from ups.models.spec import ModelSpec
from ups.runtime.context import StageContext
from ups.storage.files import hash_file
from ups.training.calibration import fit_logit_scale
from ups.training.checkpoint import Checkpoint
from ups.training.trainer import Trainer

logger = logging.getLogger("ups")


@contextmanager
def stop_on_sigterm(checkpoint: Checkpoint) -> Iterator[None]:
    """Turn SIGTERM, which a scheduler sends before preemption, into a checkpoint and a stop."""

    def request_stop(*_: object) -> None:
        checkpoint.stop_requested = True

    previous_handler = signal.signal(signal.SIGTERM, request_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def train_in_stage(
    context: StageContext,
    spec: ModelSpec,
    samples: Samples,
    manifest: pa.Table,
    compute: ComputeContext,
    sources: tuple[Path, ...],
    *,
    suffix: str = "",
    calibrate: bool = False,
) -> Path:
    """Train a network, and return the path of its model file.

    The file stays in the job's work directory, named by its checksum, so that a run that is killed
    before DVC records the output does not train again.

    Args:
        sources: The files that `samples` and `manifest` were read from.
        suffix: Distinguishes several trainings in one job.
        calibrate: Fit the logit scale. `manifest` must not contain the validation samples.
    """
    paths = context.paths
    input_path = get_input_path(paths, spec)
    key = context.compute_cache_key(repr(spec), str(compute), input_path, paths.backbone, *sources)
    directory = context.get_work_directory(key, context.name + suffix)
    for model_path in directory.glob("*.safetensors"):
        if model_path.stem == hash_file(model_path):
            logger.info("This network was already trained.")
            return model_path
        model_path.unlink()

    start_time = time.monotonic()
    input_rows = read_array(input_path)
    trainer = Trainer(spec, samples, manifest, input_rows, compute, paths.backbone)
    checkpoint = Checkpoint(directory / "checkpoint.pt", context.execution.checkpoint_seconds)
    with stop_on_sigterm(checkpoint):
        network = trainer.run(checkpoint)
    if calibrate:
        logit_scale = fit_logit_scale(network, spec, samples, input_rows, compute)
        spec = replace(spec, logit_scale=logit_scale)
    temporary_path = directory / "model"
    save_model(temporary_path, network, spec)
    model_path = temporary_path.replace(directory / f"{hash_file(temporary_path)}.safetensors")
    checkpoint.path.unlink(missing_ok=True)
    logger.info(
        f"Trained {spec.model.name} on {len(trainer.sampler.training_set):,} samples for "
        f"{trainer.step_count:,} steps, on {compute}, in {time.monotonic() - start_time:.0f} s."
    )
    return model_path
