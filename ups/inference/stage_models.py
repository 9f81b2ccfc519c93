"""Training and copying of either kind of model in a stage. torch is imported only for a network."""

import logging
from pathlib import Path

import pyarrow as pa

from ups.artifacts.class_embeddings import read_class_embeddings
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array
from ups.heads.dataset import fit_head, is_head
from ups.heads.storage import is_head_file, load_head, save_head
from ups.inference.stage_inputs import create_stage_compute, get_input_path
from ups.models.spec import ModelSpec
from ups.runtime.context import StageContext
from ups.storage import files

logger = logging.getLogger("ups")


def write_trained_model(
    context: StageContext,
    spec: ModelSpec,
    samples: Samples,
    manifest: pa.Table,
    sources: tuple[Path, ...],
    output_path: Path,
    *,
    calibrate: bool = False,
) -> None:
    """Train a new model on `manifest`.

    Args:
        context: The running stage.
        spec: The model to train.
        samples: The samples to which `manifest` refers.
        manifest: The labels and pseudo-labels.
        sources: The files from which `samples` and `manifest` were read.
        output_path: Where to write the model.
        calibrate: Whether to fit a network's logit scale on the validation samples, which must
            not be in `manifest`.
    """
    if is_head(spec):
        input_rows = read_array(get_input_path(context.paths, spec))
        class_embeddings = read_class_embeddings(context.paths.class_embeddings)
        head = fit_head(spec, samples, manifest, input_rows, class_embeddings)
        save_head(output_path, head, spec)
        logger.info(f"Fitted a head on a manifest of {len(manifest):,} samples.")
        return
    from ups.training.resumable import train_in_stage

    compute = create_stage_compute(context)
    model_path = train_in_stage(
        context, spec, samples, manifest, compute, sources, calibrate=calibrate
    )
    files.link_or_copy(model_path, output_path)


def copy_model(source_path: Path, output_path: Path, spec: ModelSpec, backbone: Path) -> None:
    """Copy the weights at `source_path`, with `spec` in place of the stored one."""
    if is_head_file(source_path):
        save_head(output_path, load_head(source_path), spec)
        return
    from ups.models.serialization import load_model, save_model

    save_model(output_path, load_model(source_path, backbone)[0], spec)
