"""The training set, and its batches, each of which is a function of the seed and the step."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from ups.artifacts.samples import Samples
from ups.config.train import TrainConfig

BATCH_ORDER_STREAM = 3  # random streams 0 to 2 shuffle the strata


@dataclass(frozen=True)
class TrainingSet:
    """The samples that a network trains on.

    Attributes:
        sample_indices: Shape (count,), into samples.parquet.
        labeled_mask: Shape (count,). False for pseudo-labels.
        targets: Shape (count, class_count), int8. Sparse, because most entries are unknown.
    """

    sample_indices: np.ndarray
    labeled_mask: np.ndarray
    targets: csr_array

    @classmethod
    def from_manifest(cls, manifest: pa.Table, samples: Samples) -> Self:
        shape = (len(manifest), len(samples.space.classes))

        def encode_column(name: str) -> csr_array:
            rows = pc.list_parent_indices(manifest[name]).to_numpy()
            columns = samples.space.encode_classes(pc.list_flatten(manifest[name]))
            return csr_array((np.ones(len(rows), np.int8), (rows, columns)), shape)

        return cls(
            samples.find_indices(manifest),
            pc.equal(manifest["source"], "labelled").to_numpy(),
            encode_column("positive") - encode_column("negative"),
        )

    def __len__(self) -> int:
        return len(self.sample_indices)

    def compute_log_odds(self, smoothing: float) -> np.ndarray:
        """Return each tag's smoothed log odds among the samples for which it is known."""
        positive_counts = (self.targets > 0).sum(0)
        frequencies = (positive_counts + 0.5) / ((self.targets != 0).sum(0) + 1)
        probabilities = (1 - smoothing) * frequencies + smoothing / 2
        return np.log(probabilities / (1 - probabilities))


class StratifiedBatchSampler:
    """Draws fixed numbers of true labels, pseudo-positives and samples with only negatives.

    Each of these three strata is traversed in shuffled epochs of its own.
    """

    def __init__(
        self, training_set: TrainingSet, config: TrainConfig, seed: tuple[int, ...]
    ) -> None:
        self.training_set = training_set
        self.seed = seed
        is_labeled = training_set.labeled_mask
        has_positive = (training_set.targets > 0).sum(1) > 0
        masks = (is_labeled, ~is_labeled & has_positive, ~is_labeled & ~has_positive)
        self.strata = [np.flatnonzero(mask) for mask in masks]
        labeled_count, pseudo_count, negative_count = map(len, self.strata)

        negative_fraction = min(negative_count / len(training_set), config.negative_share)
        negative_quota = min(
            math.ceil(config.batch_size * negative_fraction), config.batch_size // 2
        )
        positive_quota = config.batch_size - negative_quota
        labeled_fraction = labeled_count / (labeled_count + pseudo_count)
        labeled_quota = math.ceil(positive_quota * max(labeled_fraction, config.labelled_share))
        labeled_quota = min(labeled_quota, positive_quota - bool(pseudo_count))
        self.quotas = (labeled_quota, positive_quota - labeled_quota, negative_quota)

        # The paper's epoch repeats the positives until they are as many as the negatives.
        epoch_steps = max(1, max(len(training_set), 2 * negative_count) // config.batch_size)
        max_steps = math.ceil(config.epochs * epoch_steps)
        self.step_count = min(config.steps or max_steps, max_steps)
        self._get_epoch_order = lru_cache(8)(self._shuffle_stratum)

    def sample_batch(self, step: int) -> np.ndarray:
        """Return indices into the training set, shuffled because adjacent samples are mixed."""
        parts = []
        for stratum_index, quota in enumerate(self.quotas):
            if not quota:
                continue
            positions = step * quota + np.arange(quota)
            epochs, offsets = np.divmod(positions, len(self.strata[stratum_index]))
            for epoch in range(epochs[0], epochs[-1] + 1):
                parts.append(self._get_epoch_order(stratum_index, epoch)[offsets[epochs == epoch]])
        rng = np.random.default_rng([*self.seed, BATCH_ORDER_STREAM, step])
        return rng.permutation(np.concatenate(parts))

    def compute_class_frequencies(self) -> np.ndarray:
        """Return how often each class is drawn as a positive, scaled to a mean of 1."""
        is_positive = self.training_set.targets > 0
        frequencies = np.full(is_positive.shape[1], 1e-3)
        for stratum, quota in zip(self.strata[:2], self.quotas[:2], strict=True):
            frequencies += quota * is_positive[stratum].sum(0) / max(1, len(stratum))
        return frequencies / frequencies.mean()

    def _shuffle_stratum(self, stratum_index: int, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([*self.seed, stratum_index, epoch])
        return rng.permutation(self.strata[stratum_index])
