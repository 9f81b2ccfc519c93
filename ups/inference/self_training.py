"""The whole loop of training, inference and selection for a head, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ups.artifacts.labels import LabelSpace
from ups.config.infer import InferConfig
from ups.config.model import ModelConfig
from ups.config.select import SelectConfig
from ups.config.train import TrainConfig
from ups.heads.fitting import HeadConfig, fit_ensemble
from ups.heads.supervised import EncodedSamples, SupervisedFit
from ups.inference.similarity import find_mutual_neighbors
from ups.selection.arrays import select_targets
from ups.selection.core import get_given_priors

Scores = dict[str, np.ndarray]


@dataclass(frozen=True)
class GenerationConfig:
    """The settings of one generation, with its overrides applied."""

    head: HeadConfig
    infer: InferConfig
    select: SelectConfig


def parse_generation_configs(params: Mapping[str, Any], seed: int) -> list[GenerationConfig]:
    """Return the settings of each generation in `params`, the content of params.yaml."""
    dropout_rate = ModelConfig.parse(params["model"], "model").dropout
    configs = []
    for generation, entry in enumerate(params["generations"]):
        train = TrainConfig.parse(params["train"] | entry["train"], "train")
        infer = InferConfig.parse(params["infer"] | entry["infer"], "infer")
        select = SelectConfig.parse(params["select"] | entry["select"], "select")
        head = HeadConfig(train, dropout_rate, seed, generation)
        configs.append(GenerationConfig(head, infer, select))
    return configs


class SelfTraining:
    """Runs the generations on fixed samples, for any choice of labelled ones."""

    def __init__(
        self, samples: EncodedSamples, space: LabelSpace, configs: Sequence[GenerationConfig]
    ) -> None:
        self.samples = samples
        self.space = space
        self.configs = configs
        self.sample_count = len(samples.encoding.embedding)
        mask = np.ones(self.sample_count, bool)
        self._neighbors = {
            k: find_mutual_neighbors(samples.encoding.embedding, mask, mask, k)
            for k in {
                config.infer.neighbours for config in configs if config.select.neighbour_weight
            }
        }

    def run(self, known_targets: np.ndarray) -> list[Scores]:
        """Return each generation's scores, with the `pseudo_targets` that it was fitted on.

        Rows of `known_targets` that are all 0 are the pool.
        """
        supervised = SupervisedFit(self.samples, known_targets)
        pseudo_targets = np.zeros_like(known_targets)
        class_priors = None
        history = []
        for generation, config in enumerate(self.configs):
            ensemble = fit_ensemble(supervised, pseudo_targets, config.head, class_priors)
            scores = ensemble.score(self.samples.encoding, config.infer)
            history.append(scores | {"pseudo_targets": pseudo_targets})
            if generation + 1 == len(self.configs):
                break
            class_priors = get_given_priors(config.select, self.space)
            pseudo_targets = select_targets(
                scores,
                self.space,
                config.select,
                generation=generation,
                known_targets=known_targets,
                neighbors=self._neighbors.get(config.infer.neighbours),
                is_aligned=True,
            )
        return history
