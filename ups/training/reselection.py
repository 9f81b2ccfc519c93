"""Selection within a generation: the EMA weights score the pool, and the rule is applied again."""

import json
import logging
import math

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from ups.artifacts.predictions import partition_row_groups
from ups.artifacts.samples import Samples
from ups.config.infer import InferConfig
from ups.config.select import SelectConfig
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.inference.similarity import Prototypes, compute_prototype_similarity, find_mutual_neighbors
from ups.models.device import ComputeContext
from ups.models.inputs import resize_rows
from ups.models.network import Network
from ups.models.spec import ModelSpec
from ups.selection.arrays import select_targets
from ups.training.input_store import InputStore
from ups.training.sampler import TrainingSet

logger = logging.getLogger("ups")
START_FRACTION = 0.15  # of the steps; before it the predecessor's selection is the better one
MIN_INTERVAL_EPOCHS = 4  # over the pool; bounds the fraction of time that scoring takes
MAX_PASS_COUNT = 2
MIN_EMA_RATE = 0.01
MAX_SCORE_COUNT = 2**27  # samples times classes, all of which are in memory
CHUNK_BYTES = 2**26


class Reselector:
    """Replaces a training set's pseudo-labels, and keeps its true labels.

    Args:
        rule: The settings with which the preceding generation selected, from its manifest.
        training_set: The initial training set.
    """

    def __init__(
        self, rule: dict, spec: ModelSpec, samples: Samples, training_set: TrainingSet
    ) -> None:
        self.spec = spec
        self.select_config = SelectConfig.parse(rule["select"], "select")
        infer_config = InferConfig.parse(rule["infer"], "infer")
        pass_count = min(infer_config.passes, MAX_PASS_COUNT)
        self.infer_config = infer_config.model_copy(update={"passes": pass_count})
        self.ood_count: int = rule.get("ood_count", 0)

        labeled_rows = np.flatnonzero(training_set.labeled_mask)
        labeled_indices = training_set.sample_indices[labeled_rows]
        pool_indices = np.flatnonzero(samples.get_split_mask("pool"))
        self.sample_indices = np.union1d(labeled_indices, pool_indices)
        self.row_indices = samples.rows[self.sample_indices]
        self.labeled_mask = np.isin(self.sample_indices, labeled_indices)
        self.known_targets = np.zeros((len(self.sample_indices), len(spec.space.classes)), np.int8)
        positions = np.searchsorted(self.sample_indices, labeled_indices)
        self.known_targets[positions] = training_set.targets[labeled_rows].toarray()

        epoch_steps = len(self.sample_indices) / spec.train.batch_size
        self.interval = max(spec.train.reselect_steps, math.ceil(MIN_INTERVAL_EPOCHS * epoch_steps))
        self.ema_rate = max(MIN_EMA_RATE, min(1, 2.5 / self.interval))

    def is_due(self, step: int, step_count: int) -> bool:
        """Return whether to select before `step`. The last selection serves half an interval."""
        last_step = step_count - self.interval / 2
        return step % self.interval == 0 and START_FRACTION * step_count <= step <= last_step

    def select_training_set(
        self,
        teacher: Network,
        store: InputStore,
        compute: ComputeContext,
        progress: float,
        side: int | None,
    ) -> TrainingSet:
        """Score images of `side` pixels with `teacher`, and select.

        As `progress` goes from 0 to 1, `select.keep` moves from the preceding generation's value
        to this generation's.
        """
        predictor = MCDropoutPredictor(teacher, self.spec, self.infer_config, compute)
        chunk_size = max(1, CHUNK_BYTES // store.rows[0].nbytes)
        chunks = np.split(self.row_indices, range(chunk_size, len(self.row_indices), chunk_size))
        results = [predictor.score(resize_rows(store.read_rows(chunk), side)) for chunk in chunks]
        scores = {name: np.concatenate([result[name] for result in results]) for name in results[0]}

        keep = self.select_config.keep
        fraction = np.interp(self.spec.generation - 1 + progress, range(len(keep)), keep)
        targets = self.known_targets + select_targets(
            scores,
            self.spec.space,
            self.select_config.model_copy(update={"keep": [float(fraction)]}),
            known_targets=self.known_targets,
            pool_mask=~self.labeled_mask,
            neighbors=self._find_neighbors(scores["embedding"], compute),
            ood_mask=self.find_ood_samples(scores["embedding"]),
        )
        mask = self.labeled_mask | targets.any(1)
        return TrainingSet(
            self.sample_indices[mask], self.labeled_mask[mask], csr_array(targets[mask])
        )

    def _find_neighbors(self, embeddings: np.ndarray, compute: ComputeContext) -> np.ndarray | None:
        if not self.select_config.neighbour_weight:
            return None
        parts = []
        for rows in partition_row_groups(len(embeddings)):
            mask = np.ones(rows.stop - rows.start, bool)
            k = self.infer_config.neighbours
            parts.append(
                rows.start + find_mutual_neighbors(embeddings[rows], mask, mask, k, compute)
            )
        return np.concatenate(parts)

    def find_ood_samples(self, embeddings: np.ndarray) -> np.ndarray:
        """Mark the least familiar pool samples, as many as the preceding selection excluded."""
        ood_mask = np.zeros(len(embeddings), bool)
        if self.ood_count:
            labels = self.known_targets[self.labeled_mask].argmax(1)
            class_count = len(self.spec.space.classes)
            prototypes = Prototypes(embeddings[self.labeled_mask], labels, class_count)
            familiarity = compute_prototype_similarity(embeddings, prototypes.sums)
            familiarity[self.labeled_mask] = np.inf
            ood_mask[np.argsort(familiarity, kind="stable")[: self.ood_count]] = True
        return ood_mask


def create_reselector(
    spec: ModelSpec, samples: Samples, manifest: pa.Table, training_set: TrainingSet
) -> Reselector | None:
    """Return None if `train.reselect_steps` is 0 or no selection produced `manifest`."""
    rule = json.loads((manifest.schema.metadata or {}).get(b"ups", "{}")).get("rule")
    if not (rule and spec.train.reselect_steps):
        return None
    if (score_count := len(samples) * len(spec.space.classes)) > MAX_SCORE_COUNT:
        logger.warning(
            f"train.reselect_steps is ignored: samples times classes is {score_count:,}, "
            f"and its limit is {MAX_SCORE_COUNT:,}."
        )
        return None
    return Reselector(rule, spec, samples, training_set)
