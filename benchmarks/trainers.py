"""Constructs trainers on in-memory arrays, outside a project, for benchmarks and tests."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ups.artifacts.labels import LabelSpace
from ups.artifacts.samples import Samples, build_manifest_rows
from ups.artifacts.tables import encode_metadata, write_table
from ups.config.infer import InferConfig
from ups.config.model import ModelConfig
from ups.config.select import SelectConfig
from ups.config.train import TrainConfig
from ups.models.device import ComputeContext
from ups.models.spec import ModelSpec
from ups.project.preset import Preset
from ups.training.trainer import Trainer

CPU_FP32 = ComputeContext(torch.device("cpu"), torch.float32)
BUILTIN_BACKBONE = {"kind": "builtin", "frozen": False}


@dataclass(frozen=True)
class ArrayDataset:
    """Stored rows and their (count, classes) targets. The first `labeled_count` are labelled."""

    rows: np.ndarray
    targets: np.ndarray
    labeled_count: int

    @property
    def space(self) -> LabelSpace:
        classes = [str(index) for index in range(self.targets.shape[1])]
        return LabelSpace("multi" if (self.targets < 0).any() else "single", classes)

    def create_samples(self) -> Samples:
        indices = np.arange(len(self.rows))
        is_labeled = indices < self.labeled_count
        columns = {
            "sample_id": indices.astype(str),
            "split": np.where(is_labeled, "labelled", "pool"),
            "row": indices,
        }
        table = pa.table(columns | self.space.decode_targets(self.targets * is_labeled[:, None]))
        with TemporaryDirectory() as directory:
            write_table(path := Path(directory, "samples.parquet"), table, **self.space.metadata)
            return Samples(path)


def create_striped_dataset(
    count: int, shape: tuple[int, ...], labeled_count: int | None = None, *, tags: bool = False
) -> ArrayDataset:
    """Return noisy rows of `shape` in three classes: horizontal, vertical or no stripes."""
    labels = np.arange(count) % 3
    stripes = np.broadcast_to(np.arange(shape[-2]) // 2 % 2, shape[-3:-1])
    patterns = np.stack([stripes, stripes.T, np.full(stripes.shape, 0.5)])[labels, ..., None]
    if len(shape) == 4:
        patterns = patterns[:, None]
    noise = np.random.default_rng(0).integers(128, size=(count, *shape))
    targets = np.eye(3, dtype=np.int8)[labels]
    rows = (noise + 127 * patterns).astype(np.uint8)
    return ArrayDataset(rows, 2 * targets - 1 if tags else targets, labeled_count or count)


def create_spec(
    dataset: ArrayDataset,
    model: dict[str, Any] | None = None,
    backbone: dict[str, Any] = BUILTIN_BACKBONE,
    **train: Any,
) -> ModelSpec:
    """Return generation 1's spec, with these `model` and `train` settings."""
    shape = dataset.rows.shape[1:]
    return ModelSpec(
        dataset.space, shape, backbone, ModelConfig(**model or {}), TrainConfig(**train), 0, 1
    )


def create_trainer(
    dataset: ArrayDataset,
    spec: ModelSpec,
    compute: ComputeContext = CPU_FP32,
    backbone_directory: Path = Path(),
    select: SelectConfig | None = None,
) -> Trainer:
    """Return a trainer whose manifest holds the labelled samples, and the rule `select`."""
    samples = dataset.create_samples()
    count = dataset.labeled_count
    manifest = build_manifest_rows(
        dataset.space, samples.ids[:count], "labelled", dataset.targets[:count]
    )
    if select:
        rule = {"select": select.model_dump(), "infer": InferConfig().model_dump()}
        manifest = manifest.replace_schema_metadata(encode_metadata({"rule": rule}))
    return Trainer(spec, samples, manifest, dataset.rows, compute, backbone_directory)


def create_preset_trainer(
    preset: str, dataset: ArrayDataset, compute: ComputeContext, **train: Any
) -> Trainer:
    """Return a trainer with a preset's settings, at full resolution."""
    params = Preset.load(preset).build_params({})
    spec = create_spec(dataset, params["model"], **params["train"] | {"shrink": 0} | train)
    return create_trainer(dataset, spec, compute)


def create_random_dataset(count: int) -> ArrayDataset:
    """Return labelled noise with the shapes of CIFAR-10."""
    rows = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    return ArrayDataset(rows, np.eye(10, dtype=np.int8)[np.arange(count) % 10], count)
