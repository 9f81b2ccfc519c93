"""The true labels of a run's samples, and the predictions to evaluate against them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_table, translate_read_errors
from ups.metrics.splits import MultiLabelPredictions, SingleLabelPredictions

TARGET_BY_COLUMN = {"positive": 1, "negative": -1}
BATCH_ROW_COUNT = 4096


class GroundTruth:
    """The labels in samples.parquet and, given `truth_path`, the hidden and test labels.

    Attributes:
        labels: Single-label: (sample_count,) class indices, with -1 for unknown, since a target
            matrix for a large pool would not fit in memory. Multi-label: the target matrix.
        known_mask: Shape (sample_count,). True for the samples that have a label.
    """

    def __init__(self, samples: Samples, truth_path: Path | None = None) -> None:
        self.samples = samples
        self.space = samples.space
        if self.space.is_single_label:
            self.labels = np.full(len(samples), -1, np.int32)
        else:
            self.labels = np.zeros((len(samples), len(self.space.classes)), np.int8)
        self.known_mask = np.zeros(len(samples), bool)
        labeled_indices = np.flatnonzero(samples.get_split_mask("labelled", "val"))
        for column in TARGET_BY_COLUMN:
            class_lists = samples.table[column].take(labeled_indices)
            self._add_labels(
                column,
                labeled_indices[pc.list_parent_indices(class_lists).to_numpy()],
                self.space.encode_classes(pc.list_flatten(class_lists)),
            )
        if truth_path:
            for entries in iter_manifest_entries(truth_path, samples):
                self._add_labels(*entries)

    def get_targets(self, sample_indices: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
        """Return the target (1, -1, or 0 for unknown) of each pair of sample and class."""
        if not self.space.is_single_label:
            return self.labels[sample_indices, class_indices]
        true_labels = self.labels[sample_indices]
        return (true_labels == class_indices).astype(np.int8) * 2 - (true_labels >= 0)

    def get_labeled_mask(self, split: str) -> np.ndarray:
        """Return the (sample_count,) mask of the samples of `split` that have a label."""
        return self.samples.get_split_mask(split) & self.known_mask

    def count_examples(self, split: str) -> np.ndarray:
        """Return the number of known positives of each class in `split`."""
        labels = self.labels[self.get_labeled_mask(split)]
        if self.space.is_single_label:
            return np.bincount(labels, minlength=len(self.space.classes))
        return (labels > 0).sum(0)

    def load_split_predictions(
        self, uncertainty_path: Path, split: str
    ) -> SingleLabelPredictions | MultiLabelPredictions | None:
        """Read the predictions for `split`, or return None if it has no positive label."""
        if not self.count_examples(split).any():
            return None
        reader = PredictionReader(uncertainty_path)
        row_mask = self.get_labeled_mask(split)
        groups = self.samples.table["group"].to_numpy()[row_mask]
        if self.space.is_single_label:
            predicted = self.space.encode_classes(reader.read_column("predicted").filter(row_mask))
            confidence = reader.read_column("confidence").filter(row_mask).to_numpy()
            return SingleLabelPredictions(
                self.space, self.labels[row_mask], predicted, confidence, groups
            )
        # Column-major, since every metric is computed class by class.
        targets = np.asfortranarray(self.labels[row_mask])
        means = np.asfortranarray(reader.read_masked_rows("mean", row_mask))
        return MultiLabelPredictions(self.space, targets, means, groups)

    def _add_labels(
        self, column: str, sample_indices: np.ndarray, class_indices: np.ndarray
    ) -> None:
        if not self.space.is_single_label:
            self.labels[sample_indices, class_indices] = TARGET_BY_COLUMN[column]
        elif column == "positive":
            self.labels[sample_indices] = class_indices
        else:
            return
        self.known_mask[sample_indices] = True


def iter_manifest_entries(
    path: Path, samples: Samples
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield a table's label lists in batches of (column name, sample indices, class indices)."""
    sample_indices = samples.find_indices(read_table(path, ["sample_id"])[0])
    columns = list(TARGET_BY_COLUMN)
    with translate_read_errors(path):
        # Dictionary-encoded, since tens of millions of entries repeat a few class names.
        leaf_columns = [f"{column}.list.element" for column in columns]
        file = pq.ParquetFile(path, read_dictionary=leaf_columns, page_checksum_verification=True)
        offset = 0
        for row_group in range(file.num_row_groups):
            for batch in file.iter_batches(
                BATCH_ROW_COUNT, [row_group], columns, use_threads=False
            ):
                batch_indices = sample_indices[offset : offset + len(batch)]
                offset += len(batch)
                for column in columns:
                    names = batch[column].flatten()
                    dictionary_classes = samples.space.encode_classes(names.dictionary)
                    list_lengths = np.diff(batch[column].offsets.to_numpy())
                    yield (
                        column,
                        batch_indices.repeat(list_lengths),
                        dictionary_classes[names.indices.to_numpy()],
                    )
