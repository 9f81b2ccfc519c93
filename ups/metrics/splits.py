"""A model's predictions for labeled samples, with their metrics, for either task."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ups.artifacts.labels import LabelSpace
from ups.metrics.calibration import compute_ece
from ups.metrics.classes import compute_class_metrics
from ups.metrics.paired import PairedDifference, compute_accuracy_gain, compute_map_gain
from ups.metrics.ranking import compute_11_point_average_precision, compute_average_precision

METRIC_NAMES = {"accuracy": "accuracy", "map": "mAP", "micro_f1": "micro-F1"}


@dataclass(frozen=True)
class SingleLabelPredictions:
    """Every array has shape (sample_count,). Labels are class indices."""

    metric: ClassVar = "accuracy"
    space: LabelSpace
    true_labels: np.ndarray
    predicted_labels: np.ndarray
    confidence: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.true_labels)

    @property
    def correct(self) -> np.ndarray:
        return self.true_labels == self.predicted_labels

    def compute_metrics(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the overall metrics and the per-class metrics."""
        per_class = compute_class_metrics(
            self.true_labels, self.predicted_labels, len(self.space.classes)
        )
        overall = {
            "accuracy": float(self.correct.mean()),
            "balanced_accuracy": float(np.nanmean(per_class["recall"])),
            "ece": compute_ece(self.confidence, self.correct),
        }
        return overall, per_class

    def compute_gain(self, reference: Self) -> PairedDifference:
        """Return the gain in accuracy over `reference`, which has the same samples."""
        return compute_accuracy_gain(reference.correct, self.correct, self.groups)

    def count_successes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's terms in the numerator and the denominator of accuracy."""
        return self.correct, np.ones(len(self))


@dataclass(frozen=True)
class MultiLabelPredictions:
    """Each known entry of `targets` counts as one binary prediction."""

    metric: ClassVar = "map"
    space: LabelSpace
    targets: np.ndarray  # (sample_count, class_count)
    means: np.ndarray  # (sample_count, class_count)
    groups: np.ndarray  # (sample_count,)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def correct(self) -> np.ndarray:
        return ((self.means >= 0.5) == (self.targets > 0))[self.targets != 0]

    @property
    def confidence(self) -> np.ndarray:
        known_means = self.means[self.targets != 0]
        return np.maximum(known_means, 1 - known_means)

    def compute_metrics(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the overall metrics and the per-class metrics. `map` and `ap` are all-point."""
        columns = list(zip(self.means.T, self.targets.T, strict=True))
        per_class = {
            "examples": (self.targets > 0).sum(0),
            "ap": np.array([compute_average_precision(*pair) for pair in columns]),
            "ap_11_point": np.array(
                [compute_11_point_average_precision(*pair) for pair in columns]
            ),
        }
        overall: dict[str, Any] = {
            "map": float(np.nanmean(per_class["ap"])),
            "map_11_point": float(np.nanmean(per_class["ap_11_point"])),
            "ece": compute_ece(self.confidence, self.correct),
        }
        absent_indices = np.flatnonzero(per_class["examples"] == 0)
        if len(absent_indices):
            overall["left_out"] = [self.space.classes[index] for index in absent_indices]
        return overall, per_class

    def compute_gain(self, reference: Self) -> PairedDifference:
        """Return the gain in mAP over `reference`, which has the same samples."""
        return compute_map_gain(reference.means, self.means, self.targets, self.groups)

    def count_successes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's terms in the numerator and the denominator of micro-F1."""
        predicted_mask = (self.means >= 0.5) & (self.targets != 0)
        positive_mask = self.targets > 0
        true_positives = (predicted_mask & positive_mask).sum(1)
        return true_positives, (predicted_mask.sum(1) + positive_mask.sum(1)) / 2


def compare_predictions[Predictions: (SingleLabelPredictions, MultiLabelPredictions)](
    before: Predictions, after: Predictions, comparison_count: int = 1
) -> dict[str, Any]:
    """Return two models' scores on the same samples, the gain, its 95% interval and a verdict."""
    gain = after.compute_gain(before)
    low, high = gain.get_interval(comparison_count)
    return {
        "verdict": "helped" if low > 0 else "hurt" if high < 0 else "cannot tell",
        "metric": after.metric,
        "samples": len(after),
        "baseline": before.compute_metrics()[0][after.metric],
        "score": after.compute_metrics()[0][after.metric],
        "gain": gain.value,
        "interval": [low, high],
    }
