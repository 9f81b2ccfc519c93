"""Predictions for labeled samples by models that were not trained on those labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow.compute as pc

from ups.artifacts.labels import LabelSpace
from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_table
from ups.metrics.splits import MultiLabelPredictions, SingleLabelPredictions

BASELINE_GENERATION = -1
MAX_POOL_ROW_COUNT = 30_000


class Method(StrEnum):
    """The source of the out-of-sample predictions, as verdict.json names it."""

    CROSS_FIT = "cross-fit"
    HOLDOUT = "holdout"
    GENERATION_0 = "cross-fit of generation 0"
    NONE = "none"


@dataclass(frozen=True)
class Evidence:
    """Out-of-sample means of one or more generations, for the same labeled samples."""

    space: LabelSpace
    method: Method
    sample_indices: np.ndarray  # (sample_count,)
    targets: np.ndarray  # (sample_count, class_count)
    groups: np.ndarray  # (sample_count,)
    means: dict[int, np.ndarray]  # by generation, each (sample_count, class_count)

    def __len__(self) -> int:
        return len(self.targets)

    def filter_samples(self, mask: np.ndarray) -> Self:
        """Return the evidence for the samples in the (sample_count,) `mask`."""
        return replace(
            self,
            sample_indices=self.sample_indices[mask],
            targets=self.targets[mask],
            groups=self.groups[mask],
            means={generation: means[mask] for generation, means in self.means.items()},
        )

    def get_means(self, generation: int) -> np.ndarray:
        """Return the means of `generation`, or those of generation 0 if it was not measured."""
        return self.means[generation if generation in self.means else 0]

    def get_predictions(self, generation: int) -> SingleLabelPredictions | MultiLabelPredictions:
        """Return the result of `get_means` in the form that the metrics take."""
        means = self.get_means(generation)
        if not self.space.is_single_label:
            return MultiLabelPredictions(self.space, self.targets, means, self.groups)
        return SingleLabelPredictions(
            self.space, self.targets.argmax(1), means.argmax(1), means.max(1), self.groups
        )


def get_evidence_groups(samples: Samples) -> np.ndarray:
    """Return each sample's group. Copies in different groups all take that of the first copy."""
    groups = samples.table["group"].to_numpy()
    _, first_indices, inverse = np.unique(
        samples.table["duplicate_group"].to_numpy(), return_index=True, return_inverse=True
    )
    return groups[first_indices[inverse]]


def read_crossfit(path: Path, samples: Samples) -> Evidence:
    """Read the samples of crossfit.parquet, of any origin, that every generation in it scored."""
    mean_columns = [f"mean_{name}" for name in samples.space.classes]
    table, metadata = read_table(path, ["sample_id", "generation", *mean_columns])
    sample_indices = np.unique(samples.find_indices(table))
    means = {}
    for generation in sorted(pc.unique(table["generation"]).to_pylist()):
        rows = table.filter(pc.equal(table["generation"], generation))
        means[generation] = np.full((len(sample_indices), len(mean_columns)), np.nan, np.float32)
        row_indices = np.searchsorted(sample_indices, samples.find_indices(rows))
        means[generation][row_indices] = np.transpose([rows[name] for name in mean_columns])
    method = Method.CROSS_FIT if metadata["whole_loop"] else Method.GENERATION_0
    evidence = _build_evidence(samples, method, sample_indices, means)
    scored_masks = [np.isfinite(matrix).all(1) for matrix in means.values()]
    return evidence.filter_samples(np.all([evidence.targets.any(1), *scored_masks], axis=0))


def select_evidence(
    samples: Samples, crossfit: Evidence, uncertainty_paths: Mapping[int, Path]
) -> Evidence:
    """Return the best evidence from randomly drawn labels for the given generations.

    In order of preference, this is a cross-fit of the whole loop, the validation split, or a
    cross-fit of generation 0. Its method is NONE if it has no positive label.
    """
    evidence = crossfit.filter_samples(samples.random_draw_mask[crossfit.sample_indices])
    if evidence.method is Method.GENERATION_0 or not (evidence.targets > 0).any():
        val_mask = samples.get_split_mask("val") & samples.random_draw_mask
        means = {
            generation: PredictionReader(path).read_masked_rows("mean", val_mask)
            for generation, path in uncertainty_paths.items()
        }
        holdout = _build_evidence(samples, Method.HOLDOUT, np.flatnonzero(val_mask), means)
        if (holdout.targets > 0).any():
            return holdout
    return evidence if (evidence.targets > 0).any() else replace(evidence, method=Method.NONE)


def add_calibration_labels(
    evidence: Evidence,
    generation: int,
    samples: Samples,
    calibration_path: Path,
    uncertainty_path: Path,
) -> Evidence:
    """Return the evidence for `generation` alone, with its predictions for calibration samples.

    These are in the pool, so they measure any generation. They replace a cross-fit of generation 0.
    """
    table = read_table(calibration_path)[0]
    targets = samples.space.encode_targets(table)
    if not (targets > 0).any():
        return evidence
    sample_indices = samples.find_indices(table)
    order = np.argsort(sample_indices)
    row_mask = np.isin(np.arange(len(samples)), sample_indices)
    arrays = [
        sample_indices[order],
        targets[order],
        get_evidence_groups(samples)[row_mask],
        PredictionReader(uncertainty_path).read_masked_rows("mean", row_mask),
    ]
    method = Method.HOLDOUT
    if evidence.method in (Method.CROSS_FIT, Method.HOLDOUT):
        method = evidence.method
        previous = (evidence.sample_indices, evidence.targets, evidence.groups)
        pairs = zip((*previous, evidence.means[generation]), arrays, strict=True)
        arrays = [np.concatenate(pair) for pair in pairs]
    sample_indices, targets, groups, means = arrays
    return Evidence(samples.space, method, sample_indices, targets, groups, {generation: means})


def read_pool_means(samples: Samples, uncertainty_path: Path) -> np.ndarray:
    """Read the means of the pool's first samples, which are a random draw."""
    row_mask = samples.get_split_mask("pool")
    row_mask = row_mask & (row_mask.cumsum() <= MAX_POOL_ROW_COUNT)
    return PredictionReader(uncertainty_path).read_masked_rows("mean", row_mask)


def _build_evidence(
    samples: Samples, method: Method, sample_indices: np.ndarray, means: dict[int, np.ndarray]
) -> Evidence:
    targets = samples.get_targets(sample_indices)
    groups = get_evidence_groups(samples)[sample_indices]
    return Evidence(samples.space, method, sample_indices, targets, groups, means)
