"""The supervised part of a head, and the passes of its inference."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ups.config.infer import InferConfig
from ups.heads.backend import NUMPY_BACKEND, Array, Backend, compute_probabilities
from ups.heads.feature_map import Encoding, FeatureMap

NEIGHBOR_WEIGHT = 0.25  # the mean over the passes, which range from 0 to twice this
# Self-training makes a head confident in its own errors. The passes that use generation 0 instead
# disagree there, which lowers the mean and raises the variance.
SUPERVISED_PASS_FRACTION = 0.4
VIEW_WEIGHT_CONCENTRATION = 1.5  # shape of the gamma distribution that reweights the views


class Classifier(NamedTuple):
    """A linear classifier for each view."""

    weights: np.ndarray  # (width, class_count)
    bias: np.ndarray  # (class_count,)
    anchor_logits: np.ndarray  # (anchor_count, class_count), without the bias


@dataclass(frozen=True)
class Ensemble:
    """Classifiers whose views and neighbors each pass combines with other weights."""

    supervised: Classifier  # from the labels alone
    self_trained: Classifier  # from the labels and the pseudo-labels
    view_weights: np.ndarray  # (view_count,), with sum 1
    view_widths: np.ndarray  # (view_count,)
    plain_weights: np.ndarray  # (view_widths[0], class_count): the first view's classifier alone
    plain_bias: np.ndarray  # (class_count,)
    is_single_label: bool
    dropout_rate: float
    seed: tuple[int, ...]

    def score(
        self, encoding: Encoding, config: InferConfig, backend: Backend = NUMPY_BACKEND
    ) -> dict[str, Array]:
        """Return `plain`, and the mean and sample variance over `config.passes` passes."""
        xp = backend.xp
        first_view = encoding.components[:, : len(self.plain_weights)]
        plain_logits = first_view @ xp.asarray(self.plain_weights) + xp.asarray(self.plain_bias)
        scores = {"plain": compute_probabilities(plain_logits, self.is_single_label, xp)}
        temperatures = {"": 1.0}
        if self.is_single_label and config.temperature != 1:
            temperatures["tempered_"] = config.temperature
        for index, logits in enumerate(self._iter_logits(encoding, config, xp)):
            for prefix, temperature in temperatures.items():
                values = compute_probabilities(logits / temperature, self.is_single_label, xp)
                # Welford's update keeps memory independent of the number of passes.
                previous_mean = scores.get(f"{prefix}mean", 0)
                mean = previous_mean + (values - previous_mean) / (index + 1)
                increment = (values - previous_mean) * (values - mean) / max(1, config.passes - 1)
                scores[f"{prefix}var"] = scores.get(f"{prefix}var", 0) + increment
                scores[f"{prefix}mean"] = mean
        return scores

    def _iter_logits(self, encoding: Encoding, config: InferConfig, xp: Any) -> Iterator[Array]:
        rng = np.random.default_rng(self.seed)
        supervised_count = round(SUPERVISED_PASS_FRACTION * config.passes)
        pass_counts = (supervised_count, config.passes - supervised_count)
        for classifier, count in zip(
            (self.supervised, self.self_trained), pass_counts, strict=True
        ):
            neighbor_logits = xp.asarray(classifier.anchor_logits)[encoding.anchor_indices].mean(1)
            for scale, neighbor_weight in self._iter_passes(count, rng, dropout=config.dropout):
                weights = classifier.weights * ((1 - neighbor_weight) * scale[:, None]).astype("f4")
                logits = encoding.components @ xp.asarray(weights) + xp.asarray(classifier.bias)
                yield logits + neighbor_weight * neighbor_logits

    def _iter_passes(
        self, pass_count: int, rng: np.random.Generator, *, dropout: bool
    ) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each pass's (width,) scale of the components, and the weight of its neighbors."""
        if not pass_count:
            return
        levels = (2 * np.arange(pass_count) + 1) / pass_count
        factors = rng.gamma(VIEW_WEIGHT_CONCENTRATION, size=(pass_count, len(self.view_weights)))
        factors = factors / factors.mean(0) * self.view_weights
        phases = rng.random(self.view_widths.sum())
        for level, view_weights in zip(levels, factors, strict=True):
            scale = np.repeat(view_weights / view_weights.sum(), self.view_widths)
            if dropout:
                # Stratified masks drop each component equally often, so they do not bias the mean.
                keep_mask = (phases + level / 2) % 1 >= self.dropout_rate
                scale *= keep_mask / (1 - self.dropout_rate)
            yield scale, float(NEIGHBOR_WEIGHT * level)


@dataclass(frozen=True)
class Head:
    """A complete classifier of frozen features."""

    feature_map: FeatureMap
    ensemble: Ensemble

    def score(
        self, features: Array, config: InferConfig, backend: Backend = NUMPY_BACKEND
    ) -> dict[str, Array]:
        """Return `Ensemble.score` and the `embedding` of float32 `features`."""
        encoding = self.feature_map.encode(features, backend)
        return self.ensemble.score(encoding, config, backend) | {"embedding": encoding.embedding}
