"""The part of a head's fit that depends on the given labels alone, and that generations share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ups.heads import calibration
from ups.heads.ensemble import NEIGHBOR_WEIGHT, Classifier
from ups.heads.feature_map import Encoding, FeatureMap
from ups.heads.ridge import fit_ridge

EVIDENCE_WEIGHT = 0.7
NAME_WEIGHTS = np.array([0, 0.1, 0.2, 0.3, 0.45, 0.6])  # candidates for the class names' view
MEANINGFUL_NAME_ODDS = 0.3  # before any label is seen; many names are codes


@dataclass(frozen=True)
class EncodedSamples:
    """The labelled samples and a random draw of the pool, which together include all anchors."""

    feature_map: FeatureMap
    encoding: Encoding
    anchor_rows: np.ndarray  # the row of each anchor
    random_draw_mask: np.ndarray  # rows whose label, if any, counts toward the class priors
    is_single_label: bool

    @cached_property
    def anchor_components(self) -> np.ndarray:
        return self.encoding.components[self.anchor_rows]

    @cached_property
    def smoothed_components(self) -> np.ndarray:
        """Each row mixed with its nearest anchors, which is what a mean pass classifies."""
        components = self.encoding.components
        neighbor_rows = self.anchor_rows[self.encoding.anchor_indices]
        neighbor_means = sum(components[rows] for rows in neighbor_rows.T) / neighbor_rows.shape[1]
        return components + NEIGHBOR_WEIGHT * (neighbor_means - components)


def build_outputs(
    targets: np.ndarray, probabilities: np.ndarray, *, is_single_label: bool
) -> np.ndarray:
    """Return regression outputs for `targets`, with `probabilities` for the unknown entries."""
    outputs = np.where(targets == 0, probabilities + 1e-6, targets > 0).astype(np.float32)
    if is_single_label:
        outputs = np.where((targets > 0).any(1, keepdims=True), targets > 0, outputs)
        outputs /= outputs.sum(1, keepdims=True).clip(min=1e-12)
    return outputs


class SupervisedFit:
    """Each view's ridge regression on the given labels, and the weights of the views.

    `known_targets` has a row for each sample. Rows that are all 0 are the pool.
    """

    def __init__(self, samples: EncodedSamples, known_targets: np.ndarray) -> None:
        self.samples = samples
        self.classifier_cache: dict[object, Classifier] = {}  # by class balance and class priors
        self.is_single_label = samples.is_single_label
        self.labeled_mask = known_targets.any(1)
        # With no pool, the labelled samples represent the distribution of new ones.
        self.pool_mask = ~self.labeled_mask | self.labeled_mask.all()
        self.targets = known_targets[self.labeled_mask]
        drawn_targets = known_targets[self.labeled_mask & samples.random_draw_mask]
        self.label_counts = (drawn_targets > 0).sum(0)
        self.is_stratified = self.is_single_label and calibration.is_stratified(self.label_counts)
        self.label_priors = calibration.estimate_label_priors(
            drawn_targets if len(drawn_targets) else self.targets,
            is_single_label=self.is_single_label,
        )

        feature_map = samples.feature_map
        self.view_widths = feature_map.view_widths
        self.views = np.split(samples.smoothed_components, np.cumsum(self.view_widths)[:-1], 1)
        self._name_weights = feature_map.name_weights
        self._name_view = self.views.pop() if self._name_weights.size else None
        outputs = build_outputs(
            self.targets, self.label_priors, is_single_label=self.is_single_label
        )
        outputs -= outputs.mean(0)
        fits = [
            fit_ridge(view[self.labeled_mask], outputs, center=self.is_stratified)
            for view in self.views
        ]

        # The exact posterior would put all weight on one view. The square root tempers it.
        observation_count = len(outputs) * (outputs.shape[1] - self.is_single_label)
        log_weights = np.array([fit.log_evidence for fit in fits], np.float32)
        log_weights = EVIDENCE_WEIGHT * observation_count**0.5 * (log_weights - log_weights.max())
        view_weights = feature_map.view_priors[: len(fits)] * np.exp(log_weights)
        self.view_weights = view_weights / view_weights.sum()
        self.weights = self.stack_weights([fit.weights for fit in fits])
        self._held_out_outputs = [fit.held_out_outputs for fit in fits]
        if self._name_view is not None:
            name_weights = self.weights[-len(self._name_weights) :]
            self._held_out_outputs.append(self._name_view[self.labeled_mask] @ name_weights)
            self.view_weights = self._fit_name_view_weight()

    def stack_weights(self, fitted_weights: list[np.ndarray]) -> np.ndarray:
        """Stack the weights of `views` and of the names' view, whose outputs get the same size."""
        if self._name_view is None:
            return np.vstack(fitted_weights)
        view_weights = self.view_weights[: len(self.views)]
        terms = zip(view_weights / view_weights.sum(), self.views, fitted_weights, strict=True)
        outputs = sum(view @ (view_weight * weights) for view_weight, view, weights in terms)
        scale = np.std(outputs) / (np.std(self._name_view @ self._name_weights) + 1e-12)
        return np.vstack([*fitted_weights, scale * self._name_weights])

    def _fit_name_view_weight(self) -> np.ndarray:
        """Return the posterior mean of all views' weights, given leave-one-out predictions."""

        def mix_weights(name_weight: float) -> np.ndarray:
            return np.array([*(1 - name_weight) * self.view_weights, name_weight], np.float32)

        def compute_log_evidence(view_weights: np.ndarray) -> float:
            return self.calibrate(view_weights, 0).log_evidence

        log_weights = np.array([compute_log_evidence(mix_weights(w)) for w in NAME_WEIGHTS])
        # Names count only as far as they predict the labels by themselves, better than chance.
        gain = compute_log_evidence(mix_weights(1)) - compute_log_evidence(0 * mix_weights(1))
        log_weights[1:] -= np.logaddexp(0, -gain - np.log(MEANINGFUL_NAME_ODDS))
        log_weights[1:] -= np.log(len(NAME_WEIGHTS) - 1)
        return mix_weights(
            np.average(NAME_WEIGHTS, weights=np.exp(log_weights - log_weights.max()))
        )

    def scale_views(self, weights: np.ndarray, view_weights: np.ndarray) -> np.ndarray:
        """Multiply each view's rows of `weights` by its entry of `view_weights`."""
        return weights * np.repeat(view_weights, self.view_widths)[:, None]

    def compute_outputs(self, weights: np.ndarray, view_weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the views' outputs, for every sample with its neighbors."""
        return self.samples.smoothed_components @ self.scale_views(weights, view_weights)

    def compute_class_factors(
        self, weights: np.ndarray, view_weights: np.ndarray, class_balance: float
    ) -> np.ndarray:
        """Return a factor for each class that gives the pool's outputs unit variance overall.

        Ridge regression shrinks the outputs of rare classes most. At `class_balance` 1, the
        factors equalize the variances of the classes.
        """
        outputs = self.compute_outputs(weights, view_weights)[self.pool_mask]
        mean_squares = np.square(outputs).mean(0) + 1e-12
        factors = mean_squares ** (-class_balance / 2)
        return factors / np.sqrt(np.mean(mean_squares * factors**2))

    def calibrate(self, view_weights: np.ndarray, class_balance: float) -> calibration.ScaleFit:
        """Fit the logit scale to leave-one-out predictions."""
        outputs = np.tensordot(view_weights, self._held_out_outputs, 1)
        outputs *= self.compute_class_factors(self.weights, view_weights, class_balance)
        return calibration.fit_logit_scale(
            outputs, self.targets, self.label_priors, is_single_label=self.is_single_label
        )
