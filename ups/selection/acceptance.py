"""Confidence and acceptance of the delivered model's labels, for the pool and for new files."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ups.artifacts.labels import LabelSpace
from ups.spreadsheets.predictions import TAG_DECISIONS

REJECT_ALL_THRESHOLD = 2.0  # no probability reaches it
INELIGIBLE_SCORE = -1.0  # no threshold accepts it
MIN_PROBABILITY = 1e-7  # the resolution of float32 near 1


def compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return finite float64 log-odds."""
    clipped = np.clip(probabilities.astype(np.float64), MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def compute_sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """Return the logistic function, without overflow."""
    return (1 + np.tanh(log_odds / 2)) / 2


@dataclass(frozen=True)
class PlattScaling:
    """Maps a class's mean to sigmoid(slope * log_odds(mean) + intercepts[class])."""

    slope: float
    intercepts: list[float]

    def calibrate_means(self, means: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
        """Return the probability that each label is correct. The arguments are broadcast."""
        log_odds = self.slope * compute_log_odds(means) + np.array(self.intercepts)[class_indices]
        return compute_sigmoid(log_odds).astype(np.float32)


class Candidates(NamedTuple):
    """Each sample's possible positive labels: its top class, or every tag.

    The arrays have shape (sample_count, 1) or (sample_count, tag_count), except for `ood_mask`.
    """

    class_indices: np.ndarray
    confidence: np.ndarray
    std: np.ndarray
    scores: np.ndarray  # the confidence, or INELIGIBLE_SCORE if the label is uncertain or OOD
    ood_mask: np.ndarray  # (sample_count,)


@dataclass(frozen=True)
class AcceptancePolicy:
    """The contents of acceptance.json that turn the model's moments into delivered labels.

    Attributes:
        positive_thresholds: For each class, the lowest confidence that is accepted.
        negative_thresholds: For each tag, the confidence below which it is "no".
        kappa_p: The standard deviation of an accepted positive is below this.
        kappa_n: The standard deviation of an accepted negative is below this.
        ood_threshold: The familiarity below which a sample is out of distribution.
        calibration: Maps means to confidence. With None, the mean is the confidence.
    """

    positive_thresholds: list[float]
    negative_thresholds: list[float]
    kappa_p: float
    kappa_n: float
    ood_threshold: float
    calibration: PlattScaling | None = None

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        """Load the policy from the contents of acceptance.json."""
        calibration = metadata.get("calibration")
        return cls(
            positive_thresholds=metadata["yes_from"],
            negative_thresholds=metadata["no_below"],
            kappa_p=metadata["kappa_p"],
            kappa_n=metadata["kappa_n"],
            ood_threshold=metadata["foreign_below"],
            calibration=PlattScaling(**calibration) if calibration else None,
        )

    @property
    def metadata(self) -> dict[str, Any]:
        return {
            "yes_from": self.positive_thresholds,
            "no_below": self.negative_thresholds,
            "kappa_p": self.kappa_p,
            "kappa_n": self.kappa_n,
            "foreign_below": self.ood_threshold,
            "calibration": asdict(self.calibration) if self.calibration else None,
        }

    def compute_confidence(self, means: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
        """Return the confidence of each mean, given its class. The arguments are broadcast."""
        return self.calibration.calibrate_means(means, class_indices) if self.calibration else means

    def score_candidates(
        self,
        space: LabelSpace,
        mean: np.ndarray,
        variance: np.ndarray,
        familiarity: np.ndarray | None,
    ) -> Candidates:
        """Return the positive labels that a threshold could accept. See `build_columns`."""
        if space.is_single_label:
            class_indices = mean.argmax(1, keepdims=True)
            mean = np.take_along_axis(mean, class_indices, 1)
            variance = np.take_along_axis(variance, class_indices, 1)
        else:
            class_indices = np.broadcast_to(np.arange(mean.shape[1], dtype=np.int32), mean.shape)
        confidence = self.compute_confidence(mean, class_indices)
        std = np.sqrt(variance)
        ood_mask = np.zeros(len(mean), bool)
        if familiarity is not None:
            ood_mask = familiarity < self.ood_threshold
        eligible_mask = (std < self.kappa_p) & ~ood_mask[:, None]
        scores = np.where(eligible_mask, confidence, np.float32(INELIGIBLE_SCORE))
        return Candidates(class_indices, confidence, std, scores, ood_mask)

    def get_accepted_mask(self, candidates: Candidates) -> np.ndarray:
        """Return which of the candidates reach their class's threshold."""
        thresholds = np.array(self.positive_thresholds, np.float32)
        return candidates.scores >= thresholds[candidates.class_indices]

    def build_columns(
        self,
        space: LabelSpace,
        mean: np.ndarray,
        variance: np.ndarray,
        familiarity: np.ndarray | None,
    ) -> dict[str, Any]:
        """Return the prediction columns of labels.csv.

        Args:
            space: The task and its classes.
            mean: Shape (sample_count, class_count). The mean over the passes.
            variance: Shape (sample_count, class_count). The variance over the passes.
            familiarity: Shape (sample_count,), or None for tags.
        """
        return self.format_candidates(
            space, self.score_candidates(space, mean, variance, familiarity)
        )

    def format_candidates(self, space: LabelSpace, candidates: Candidates) -> dict[str, Any]:
        """Return the prediction columns of labels.csv for the result of `score_candidates`."""
        accepted_mask = self.get_accepted_mask(candidates)
        if space.is_single_label:
            return {
                "label": space.decode_classes(candidates.class_indices[:, 0]),
                "confidence": candidates.confidence[:, 0],
                "uncertainty": candidates.std[:, 0],
                "accepted": accepted_mask[:, 0],
                "foreign": candidates.ood_mask,
            }
        negative_mask = candidates.confidence < np.array(self.negative_thresholds, np.float32)
        negative_mask &= candidates.std < self.kappa_n
        decisions = np.select([accepted_mask, negative_mask], [np.int8(0), np.int8(1)], np.int8(2))
        return {
            name: pa.array(TAG_DECISIONS).take(column)
            for name, column in zip(space.classes, decisions.T, strict=True)
        }
