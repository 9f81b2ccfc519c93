"""The selection rule on the files of a generation."""

import numpy as np

from ups.artifacts.paths import GenerationPaths
from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array
from ups.config.select import SelectConfig
from ups.selection.core import SampleRoles, Selection
from ups.selection.ood import NO_OOD_THRESHOLD, detect_ood_samples


class PseudoLabelSelector(Selection):
    """A `Selection` that streams uncertainty.parquet and detects OOD samples.

    `reference_scores` is passed to `detect_ood_samples`, and defaults to the generation's scores.
    """

    def __init__(
        self,
        samples: Samples,
        paths: GenerationPaths,
        config: SelectConfig,
        generation: int,
        reference_scores: PredictionReader | None = None,
        thread_count: int = 1,
    ) -> None:
        self.samples = samples
        self.scores = PredictionReader(paths.uncertainty)
        self.ood_threshold = NO_OOD_THRESHOLD
        ood_mask = np.zeros(len(samples), bool)
        # A multi-label sample with no tag is in distribution: all of its labels are negative.
        if config.drop_foreign and samples.space.is_single_label:
            self.ood_threshold, ood_mask = detect_ood_samples(
                samples, self.scores, reference_scores or self.scores
            )
        labeled_indices = np.flatnonzero(samples.get_split_mask("labelled"))
        roles = SampleRoles(
            pool_mask=samples.get_split_mask("pool"),
            ood_mask=ood_mask,
            labeled_indices=labeled_indices,
            labeled_targets=samples.get_targets(labeled_indices),
            neighbors=read_array(paths.neighbors),
        )
        super().__init__(
            self.scores,
            roles,
            samples.space,
            config,
            generation,
            thread_count,
            is_aligned=self.scores.metadata.get("aligned", False),
        )
