"""Export of the delivered model as ONNX, verified with onnxruntime."""

import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

from ups.artifacts.ownership import write_output
from ups.artifacts.paths import FinalPaths
from ups.artifacts.tables import read_json
from ups.errors import ArtifactError
from ups.inference.scorer import load_scorer
from ups.media.decoder import RESIZE_METHOD
from ups.models.device import ComputeContext
from ups.selection.acceptance import AcceptancePolicy

logger = logging.getLogger("ups")
MAX_ABSOLUTE_ERROR = 1e-3


def export_onnx(paths: FinalPaths, output_path: Path) -> list[Path]:
    """Write the delivered model and all its passes, if onnxruntime reproduces its output."""
    with write_output(output_path) as temporary_path:
        compute = ComputeContext(torch.device("cpu"), torch.float32)
        scorer = load_scorer(paths.model, paths.backbone, lambda: compute)
        acceptance = AcceptancePolicy.from_metadata(read_json(paths.acceptance))
        metadata = scorer.space.metadata | {"acceptance": acceptance.metadata}
        metadata["input_shape"] = scorer.stored_shape
        if len(scorer.stored_shape) > 1:
            metadata |= {"resize": RESIZE_METHOD, "pixel_mapping": scorer.spec.pixel_mapping}
        module = scorer.create_export_module()
        temporary_path.write_bytes(_convert_module(module, scorer.stored_shape, metadata))
    return [output_path]


def _convert_module(
    module: torch.nn.Module, stored_shape: Sequence[int], metadata: dict[str, Any]
) -> bytes:
    """Return the serialized ONNX model.

    Args:
        module: Maps rows of pixels.npy to the mean and the variance over the passes, in float32.
        stored_shape: The shape of one row.
        metadata: Each value is stored as JSON.
    """
    module = module.eval().requires_grad_(False)
    state_size = sum(tensor.nbytes for tensor in module.state_dict().values())
    if state_size > onnx.checker.MAXIMUM_PROTOBUF:
        raise ArtifactError(
            f"The weights take {state_size / 1e9:.1f} GB, and an ONNX file holds at most 2 GB. "
            "Use fewer or smaller backbones."
        )
    probe = _create_probe(stored_shape)
    expected_outputs = module(torch.from_numpy(probe))  # also draws the constant dropout masks
    with _suppress_exporter_warnings():
        # A batch size other than the probe's, so that the check below covers the dynamic axis.
        program = torch.onnx.export(
            module,
            (torch.from_numpy(probe[:2]),),
            input_names=["input"],
            output_names=["probability", "variance"],
            dynamic_shapes=({0: "samples"},),
            verbose=False,
        )
    assert program
    # Each node's stack trace holds absolute paths of the exporting machine.
    ClearMetadataAndDocStringPass()(program.model)
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    content = program.model_proto.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    outputs = zip(session.run(None, {"input": probe}), expected_outputs, strict=True)
    error = np.max([np.abs(actual - expected.numpy()).max() for actual, expected in outputs])
    if not error <= MAX_ABSOLUTE_ERROR:
        raise ArtifactError(
            f"onnxruntime differs from torch by {error:.2g}, above the limit of "
            f"{MAX_ABSOLUTE_ERROR}, so nothing was written."
        )
    logger.info("onnxruntime agrees with torch to within %.1g.", error)
    return content


def _create_probe(stored_shape: Sequence[int]) -> np.ndarray:
    rng = np.random.default_rng(0)
    if len(stored_shape) == 1:
        return rng.standard_normal((3, *stored_shape), np.float32)
    return rng.integers(256, size=(3, *stored_shape), dtype=np.uint8)


@contextmanager
def _suppress_exporter_warnings() -> Iterator[None]:
    exporter_logger = logging.getLogger("torch.onnx")
    previous_level = exporter_logger.level
    exporter_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter_logger.setLevel(previous_level)
