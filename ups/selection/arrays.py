"""The selection rule on in-memory arrays."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ups.artifacts.labels import LabelSpace
from ups.config.select import SelectConfig
from ups.errors import DataError
from ups.selection.core import SampleRoles, Selection

PROBABILITY_TOLERANCE = 1e-2  # admits the rounding of float16 and bfloat16


class ArrayScores:
    """A `ScoreSource` with one row group. Absent tempered moments equal the untempered ones."""

    def __init__(self, moments: Mapping[str, np.ndarray]) -> None:
        self._moments = moments
        self.row_groups = [slice(0, len(moments["mean"]))]

    def read_row_group(self, kind: str, group_index: int) -> np.ndarray:
        """Return a copy of the moment `kind`."""
        return self._moments[
            kind if kind in self._moments else kind.removeprefix("tempered_")
        ].copy()


def select_targets(
    moments: Mapping[str, np.ndarray],
    space: LabelSpace,
    config: SelectConfig,
    *,
    generation: int = 0,
    known_targets: np.ndarray | None = None,
    pool_mask: np.ndarray | None = None,
    neighbors: np.ndarray | None = None,
    ood_mask: np.ndarray | None = None,
    is_aligned: bool = False,
) -> np.ndarray:
    """Apply the selection rule to arrays.

    Args:
        moments: `mean` and `var`, and optionally `tempered_mean` and `tempered_var`, each of shape
            (sample_count, class_count).
        space: The task and its classes.
        config: The thresholds and adjustments.
        generation: Index into `config.keep`.
        known_targets: Shape (sample_count, class_count), all 0 in the rows of unlabelled samples.
        pool_mask: The samples that may be selected. Defaults to those with no known target.
        neighbors: Shape (sample_count, k). Without it, `config.neighbour_weight` has no effect.
        ood_mask: Samples to exclude.
        is_aligned: Whether the means already follow estimated class priors, as those of a head do.

    Returns:
        int8 pseudo-labels of shape (sample_count, class_count): 1 for a positive, -1 for a
        negative, otherwise 0. Rows outside the pool are 0.
    """
    targets = np.zeros(moments["mean"].shape, np.int8)
    known_targets = targets if known_targets is None else known_targets
    labeled_mask = known_targets.any(1)
    roles = SampleRoles(
        pool_mask=~labeled_mask if pool_mask is None else pool_mask,
        ood_mask=np.zeros(len(targets), bool) if ood_mask is None else ood_mask,
        labeled_indices=np.flatnonzero(labeled_mask),
        labeled_targets=known_targets[labeled_mask],
        neighbors=np.empty((len(targets), 0), np.int32) if neighbors is None else neighbors,
    )
    selection = Selection(
        ArrayScores(moments), roles, space, config, generation, is_aligned=is_aligned
    )
    for indices, group_targets in selection.iter_targets(config):
        targets[indices] = group_targets
    return targets


class PseudoLabels(NamedTuple):
    """The result of `select_pseudo_labels`: two masks of shape (sample_count, class_count)."""

    positive: np.ndarray
    negative: np.ndarray

    @property
    def indices(self) -> np.ndarray:
        """The sample index of each positive, in ascending order."""
        return np.nonzero(self.positive)[0]

    @property
    def labels(self) -> np.ndarray:
        """The class index of each positive, in the order of `indices`."""
        return np.nonzero(self.positive)[1]


def select_pseudo_labels(
    mean: ArrayLike,
    variance: ArrayLike,
    tau_p: float = 0.7,
    kappa_p: float = 0.05,
    tau_n: float = 0.05,
    kappa_n: float = 0.005,
    *,
    multi_label: bool = False,
    balance: Literal["none", "equal"] = "none",
) -> PseudoLabels:
    """Select the confident and certain labels from any model's predictions.

    This is the rule of Rizve et al., "In Defense of Pseudo-Labeling" (ICLR 2021), with its
    thresholds as defaults. In a single-label task only a sample's top class can be positive, and
    only a sample without a positive receives negatives.

    Args:
        mean: Shape (sample_count, class_count). Mean probabilities over stochastic passes.
        variance: The same shape. Their variances, not their standard deviations.
        tau_p: A positive has `mean >= tau_p`.
        kappa_p: A positive has `sqrt(variance) < kappa_p`.
        tau_n: A negative has `mean < tau_n`.
        kappa_n: A negative has `sqrt(variance) < kappa_n`.
        multi_label: Whether each class is selected independently of the others.
        balance: "equal" limits each class to the count of the smallest class, or 25 if that is
            larger, keeping the positives of lowest variance.

    Returns:
        The masks `positive` and `negative`, with `indices` and `labels` for the positives.

    Raises:
        DataError: The arrays differ in shape or are not probabilities and variances.
        ConfigError: A threshold is outside [0, 1].
    """
    moments = {"mean": np.asarray(mean), "var": np.asarray(variance)}
    _validate_moments(moments["mean"], moments["var"])
    moments = {
        kind: array.astype(np.result_type(array, np.float32)) for kind, array in moments.items()
    }
    class_count = moments["mean"].shape[1]
    thresholds = {"tau_p": tau_p, "kappa_p": kappa_p, "tau_n": tau_n, "kappa_n": kappa_n}
    options = {"balance": balance, "max_negatives": class_count, "neighbour_weight": 0}
    config = SelectConfig.parse(thresholds | options, "select_pseudo_labels")
    space = LabelSpace("multi" if multi_label else "single", list(map(str, range(class_count))))
    targets = select_targets(moments, space, config)
    return PseudoLabels(positive=targets > 0, negative=targets < 0)


def _validate_moments(mean: np.ndarray, variance: np.ndarray) -> None:
    if mean.ndim != 2 or not mean.shape[1] or mean.shape != variance.shape:
        raise DataError(
            "mean and variance must both have shape (sample_count, class_count), but have shapes "
            f"{mean.shape} and {variance.shape}."
        )
    if not ((mean >= 0) & (mean <= 1 + PROBABILITY_TOLERANCE)).all():
        raise DataError(
            f"mean must contain probabilities, but ranges from {mean.min():g} to {mean.max():g}. "
            "Apply softmax or sigmoid to the logits of each pass."
        )
    if not (variance >= 0).all():
        raise DataError(
            f"variance must be non-negative, but its minimum is {variance.min():g}. "
            "A sample variance needs at least two passes."
        )
