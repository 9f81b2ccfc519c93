"""One interface for scoring samples with a stored model, whether a network or a head."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ups.config.infer import InferConfig
from ups.heads.backend import NUMPY_BACKEND, Backend
from ups.heads.storage import is_head_file, load_head
from ups.models.spec import ModelSpec, read_model_spec

if TYPE_CHECKING:
    from torch import nn

    from ups.features.extractor import FeatureExtractor
    from ups.inference.mc_dropout import MCDropoutPredictor
    from ups.models.device import ComputeContext

Scores = dict[str, np.ndarray]
ComputeFactory = Callable[[], "ComputeContext"]


class Scorer:
    """A stored model with its inference settings. torch is imported only if the model needs it.

    Scores are `mean`, `var` and `plain`, each (sample_count, class_count), `embedding`, and for a
    single-label task with `infer.temperature` other than 1, `tempered_mean` and `tempered_var`.
    """

    def __init__(
        self,
        model_path: Path,
        backbone_directory: Path,
        config: InferConfig | None,
        create_compute: ComputeFactory,
    ) -> None:
        self.spec: ModelSpec = read_model_spec(model_path)
        self.space = self.spec.space
        self.stored_shape = self.spec.stored_shape
        self.config = config or self.spec.infer or InferConfig()
        self.head = load_head(model_path) if is_head_file(model_path) else None
        self._model_path = model_path
        self._backbone_directory = backbone_directory
        self._create_compute = create_compute

    @cached_property
    def compute(self) -> "ComputeContext":
        """The device of the network or of the feature extractor."""
        return self._create_compute()

    @property
    def needs_extractor(self) -> bool:
        """Whether the model reads a frozen backbone's features rather than the stored rows."""
        return self.spec.reads_features and len(self.stored_shape) > 1

    def score(self, stored_rows: np.ndarray) -> Scores:
        """Score rows in the format of pixels.npy."""
        return self.score_inputs(
            self._extractor(stored_rows) if self.needs_extractor else stored_rows
        )

    def score_inputs(self, input_rows: np.ndarray, backend: Backend = NUMPY_BACKEND) -> Scores:
        """Score rows of features.npy if `needs_extractor`, and otherwise rows of pixels.npy."""
        if self.head is None:
            return self._predictor.score(input_rows)
        return self.head.score(input_rows.astype(np.float32), self.config, backend)

    def compile_if_worthwhile(self, sample_count: int) -> None:
        """Prepare a network to score `sample_count` samples."""
        if self.head is None:
            self._predictor.compile_if_worthwhile(sample_count)

    def create_export_module(self) -> "nn.Module":
        """Return a traceable module from stored rows to moments. Needs float32 on a CPU."""
        from ups.features.extractor import FeatureModule
        from ups.inference.export_module import ExportModule

        return ExportModule(
            FeatureModule(self._backbone_directory) if self.needs_extractor else None,
            self._predictor if self.head is None else self.head,
            self.config,
        )

    @cached_property
    def _extractor(self) -> "FeatureExtractor":
        from ups.features.extractor import FeatureExtractor

        return FeatureExtractor(self._backbone_directory, self.compute)

    @cached_property
    def _predictor(self) -> "MCDropoutPredictor":
        from ups.inference.mc_dropout import MCDropoutPredictor
        from ups.models.serialization import load_model

        network, spec = load_model(self._model_path, self._backbone_directory)
        return MCDropoutPredictor(network, spec, self.config, self.compute)


def load_scorer(
    model_path: Path,
    backbone_directory: Path,
    device: "str | ComputeFactory" = "auto",
    *,
    config: InferConfig | None = None,
) -> Scorer:
    """Open a model.safetensors of any release.

    Args:
        model_path: The model file.
        backbone_directory: The directory that contains backbone.json.
        device: A value of `execution.device`, or a function that returns a `ComputeContext`. It is
            resolved on first use, and never for a head on embeddings.
        config: Defaults to the settings that are stored with a delivered model.

    Raises:
        ArtifactError: The model file is missing or corrupt.
    """
    create_compute = partial(_create_named_compute, device) if isinstance(device, str) else device
    return Scorer(model_path, backbone_directory, config, create_compute)


def _create_named_compute(device_name: str) -> "ComputeContext":
    from ups.models.device import create_compute_context

    return create_compute_context(device_name)
