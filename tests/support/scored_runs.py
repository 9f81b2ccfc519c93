"""Synthetic runs in the working directory: known labels, and models of a given skill."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ups.artifacts.labels import LabelSpace, Origin
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.predictions import (
    build_class_columns,
    build_summary_columns,
    partition_row_groups,
    write_predictions,
)
from ups.artifacts.samples import build_manifest_rows, write_manifest
from ups.artifacts.tables import write_table

DEFAULT_SPLIT_SIZES = {"labelled": 30, "pool": 200, "val": 200, "test": 100}
NOISE_STD = 1.5
DEFAULT_CROSSFIT_SKILL = 3


class ScoredRun:
    """Writes the outputs of split on construction, and those of later stages on request."""

    def __init__(
        self,
        task="single",
        classes="abc",
        seed=0,
        pool_truth=True,
        ids=None,
        origin=Origin.GIVEN,
        **split_sizes,
    ):
        split_sizes = DEFAULT_SPLIT_SIZES | split_sizes
        self.paths = ProjectPaths(Path())
        self.space = LabelSpace(task, list(classes))
        self.seed = seed
        self.metadata = self.space.metadata | {"frozen": False}
        self.rng = np.random.default_rng(seed)
        self.split = self.rng.permutation(np.repeat(list(split_sizes), list(split_sizes.values())))
        sample_count = len(self.split)
        class_count = len(classes)
        self.ids = pa.array([f"{ids or 'photo'} {index}" for index in range(sample_count)])
        if self.space.is_single_label:
            labels = self.rng.integers(class_count, size=sample_count)
            self.targets = np.eye(class_count, dtype=np.int8)[labels]
        else:
            shape = (sample_count, class_count)
            self.targets = self.rng.choice(np.int8([1, 0, -1]), shape, p=[0.3, 0.1, 0.6])

        self.known_mask = np.isin(self.split, ["labelled", "val"])
        samples = {"sample_id": self.ids, "path": self.ids, "split": self.split}
        samples |= self.space.decode_targets(self.targets * self.known_mask[:, None])
        samples["held_out"] = self.split == "val"
        samples["origin"] = pa.array([origin] * sample_count, pa.string(), mask=~self.known_mask)
        samples |= dict.fromkeys(("row", "group", "duplicate_group"), np.arange(sample_count))
        self.write_table(
            self.paths.get_samples_path(seed), samples, notes=["2 files were ignored."]
        )
        hidden_mask = np.isin(self.split, ["test", "pool"] if pool_truth else ["test"])
        self.write_table(self.paths.get_ground_truth_path(seed), self.build_labels(hidden_mask))
        self.write_calibration_labels(np.zeros(sample_count, bool))
        if not self.paths.crossfit.exists():  # it belongs to the first seed
            self.write_crossfit({0: DEFAULT_CROSSFIT_SKILL}, whole_loop=False)
        self.write_manifest(self.paths.get_training_manifest_path(seed, 0), 0 * self.targets)

    def build_labels(self, mask):
        return {"sample_id": self.ids.filter(mask)} | self.space.decode_targets(self.targets[mask])

    def write_table(self, path, columns, **metadata):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_table(path, pa.table(columns), **self.space.metadata, **metadata)

    def write_calibration_labels(self, mask):
        columns = self.build_labels(mask)
        columns["origin"] = pa.array([Origin.SPOT_CHECK] * mask.sum(), pa.string())
        self.write_table(self.paths.get_calibration_path(self.seed), columns)

    def write_manifest(self, path, pseudo_targets):
        sources = {
            "labelled": (self.split == "labelled", self.targets),
            "pseudo": ((self.split == "pool") & pseudo_targets.any(1), pseudo_targets),
        }
        chunks = [
            build_manifest_rows(self.space, self.ids.filter(mask), source, targets[mask])
            for source, (mask, targets) in sources.items()
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_manifest(path, self.space, chunks)

    def compute_logits(self, skill):
        """Return the logits and a generator. The noise is the same for every skill."""
        rng = np.random.default_rng(self.seed + 1)
        signal = self.targets
        if not self.space.is_single_label:
            signal = self.targets - 0.5 * (self.targets <= 0)
        return skill * signal + NOISE_STD * rng.standard_normal(signal.shape, np.float32), rng

    def compute_probabilities(self, logits):
        odds = np.exp(logits, dtype=np.float32)
        return odds / (odds.sum(1, keepdims=True) if self.space.is_single_label else 1 + odds)

    def write_crossfit(self, skill_by_generation, *, whole_loop=True):
        """Write the output of audit. Generation -1 is the supervised baseline."""
        chunks = []
        for generation, skill in skill_by_generation.items():
            means = self.compute_probabilities(self.compute_logits(skill)[0])
            columns = {
                "sample_id": self.ids,
                "generation": np.full(len(means), generation),
                "fold": np.arange(len(means)) % 5,
            }
            columns |= build_class_columns(self.space, {"mean": means, "var": 0 * means})
            chunks.append(pa.table(columns).filter(self.known_mask))
        self.write_table(self.paths.crossfit, pa.concat_tables(chunks), whole_loop=whole_loop)

    def write_inference(self, index, skill):
        """Write the outputs of train and infer."""
        logits, rng = self.compute_logits(skill)
        self.means = self.compute_probabilities(logits)
        self.plain = self.compute_probabilities(
            logits + rng.standard_normal(logits.shape, np.float32)
        )
        scores = {"mean": self.means, "plain": self.plain}
        if self.space.is_single_label:
            scores["tempered_mean"] = self.compute_probabilities(logits / 2)
        for name in [name for name in scores if "mean" in name]:
            std = scores[name] * (1 - scores[name]) * rng.random(logits.shape, np.float32)
            scores[name.replace("mean", "var")] = std**2
        columns = {"sample_id": self.ids, "split": self.split}
        # A tenth of the pool is out of distribution.
        columns["familiarity"] = rng.random(len(logits)) - 0.1 * (self.split == "pool")
        columns |= build_summary_columns(self.space, scores)
        table = pa.table(columns | build_class_columns(self.space, scores))
        generation = self.paths.get_generation_paths(self.seed, index)
        generation.directory.mkdir(exist_ok=True)
        row_groups = partition_row_groups(len(table))
        if len(row_groups) == 1:  # a large pool has several
            row_groups = [slice(0, len(table) // 2), slice(len(table) // 2, len(table))]
        chunks = (table[rows] for rows in row_groups)
        write_predictions(generation.uncertainty, chunks, **self.metadata)
        generation.model.write_text(f"weights {index}")
        np.save(generation.embeddings, logits.astype(np.float16))
        np.save(generation.neighbors, np.arange(len(table), dtype=np.int32)[:, None])
        return generation

    def write_generation(self, index, skill):
        """Write the outputs of train and infer, and of a selection that thresholds the means."""
        generation = self.write_inference(index, skill)
        self.pseudo_targets = (self.means > 0.6).astype(np.int8) - (self.means < 0.05)
        self.write_manifest(generation.manifest, self.pseudo_targets)
        decisions = {
            "sample_id": self.ids,
            "label": self.space.decode_classes(self.means.argmax(1)),
            "score": self.means.max(1),
        }
        self.write_table(generation.decisions, decisions)
        return generation
