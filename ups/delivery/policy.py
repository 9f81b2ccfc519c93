"""The acceptance policy of a run, and the contents of acceptance.json."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import LabelSpace, Origin
from ups.artifacts.samples import Samples
from ups.config.deliver import DeliverConfig, compute_min_calibration_size
from ups.config.select import SelectConfig
from ups.delivery.calibration import CalibrationFit
from ups.delivery.evidence import Method, get_evidence_groups
from ups.delivery.guarantee import CalibrationSet, find_certified_threshold
from ups.selection.acceptance import (
    INELIGIBLE_SCORE,
    REJECT_ALL_THRESHOLD,
    AcceptancePolicy,
    Candidates,
)


def create_policy(
    space: LabelSpace,
    select_config: SelectConfig,
    deliver_config: DeliverConfig,
    ood_threshold: float,
    fit: CalibrationFit | None,
) -> AcceptancePolicy:
    """Return a policy that scores samples, but does not yet accept any positive label."""
    # Most tags are absent from most samples, so "no" for all would reach an average precision.
    # Each "no" must therefore reach the precision by itself.
    negative_threshold = min(1 - deliver_config.estimated_precision, 0.5) if fit else 0.0
    return AcceptancePolicy(
        positive_thresholds=[REJECT_ALL_THRESHOLD] * len(space.classes),
        negative_thresholds=[]
        if space.is_single_label
        else [negative_threshold] * len(space.classes),
        kappa_p=select_config.kappa_p,
        kappa_n=select_config.kappa_n,
        ood_threshold=ood_threshold,
        calibration=fit.scaling if fit else None,
    )


def set_certified_threshold(
    policy: AcceptancePolicy,
    candidates: Candidates,
    samples: Samples,
    calibration_labels: pa.Table,
    config: DeliverConfig,
) -> tuple[AcceptancePolicy, str]:
    """Return `policy` with the threshold for deliver.target_precision, and what it guarantees.

    `candidates` has a row for each sample of `get_unlabeled_mask`.
    """
    precision = config.target_precision
    assert precision is not None
    unlabeled_indices = np.flatnonzero(get_unlabeled_mask(samples))
    rows = np.searchsorted(unlabeled_indices, samples.find_indices(calibration_labels))
    targets = samples.space.encode_targets(calibration_labels)
    correct_mask = np.take_along_axis(targets, candidates.class_indices[rows], 1) > 0
    pool_scores = candidates.scores.max(1)
    pool_groups = get_evidence_groups(samples)[unlabeled_indices]
    calibration = CalibrationSet(
        scores=pool_scores[rows],
        error_scores=np.where(correct_mask, INELIGIBLE_SCORE, candidates.scores[rows]).max(1),
        groups=pool_groups[rows],
        independent_mask=pc.equal(calibration_labels["origin"], Origin.SPOT_CHECK).to_numpy(),
    )
    threshold, trial_count = find_certified_threshold(
        pool_scores, pool_groups, calibration, precision, config.risk
    )
    if threshold is None:
        return policy, (
            f"{len(rows):,} calibration labels, which give {trial_count:,} independent trials, "
            f"certify no threshold for deliver.target_precision={precision:g}. That takes "
            f"{compute_min_calibration_size(precision, config.risk):,} trials with no error, and "
            "more with errors: label a spot check in `ups review`, or lower the target."
        )
    thresholds = [threshold] * len(samples.space.classes)
    return replace(policy, positive_thresholds=thresholds), (
        f"Their precision is at least {precision:g}, with {100 - 100 * config.risk:g}% confidence, "
        f"by a Clopper-Pearson bound on {trial_count:,} independent calibration labels. The bound "
        "covers the pool, but not new files."
    )


def get_unlabeled_mask(samples: Samples) -> np.ndarray:
    """Return the mask of the samples that get a row in labels.csv."""
    return samples.get_split_mask("pool", "withheld") & samples.table["origin"].is_null().to_numpy()


def build_acceptance(
    policy: AcceptancePolicy,
    candidates: Candidates,
    space: LabelSpace,
    method: Method,
    config: DeliverConfig,
    guarantee_statement: str | None = None,
) -> dict[str, Any]:
    """Return the contents of acceptance.json, for the pool's `candidates`."""
    accepted_mask = policy.get_accepted_mask(candidates)
    accepted_count = int(accepted_mask.any(1).sum())
    class_indices = candidates.class_indices[accepted_mask]
    class_counts = np.bincount(class_indices, minlength=len(space.classes))
    confidence_sums = np.bincount(
        class_indices, candidates.confidence[accepted_mask], len(space.classes)
    )

    def estimate_precision(confidence_sum: float, count: int) -> float | None:
        return float(confidence_sum / count) if count and policy.calibration else None

    precision = estimate_precision(confidence_sums.sum(), class_counts.sum())
    noun = "an accepted label" if space.is_single_label else "accepted tags"
    statement = f"{accepted_count:,} of {len(accepted_mask):,} pool samples have {noun}"
    statement += f", at an estimated precision of {precision:.1%}. " if precision else ". "
    return {
        "accepted": accepted_count,
        "pool": len(accepted_mask),
        "statement": statement
        + (guarantee_statement or _describe_estimate(method, accepted_count, config)),
        "estimated_precision": precision,
        "precision": config.target_precision or config.estimated_precision,
        "guaranteed": bool(guarantee_statement and accepted_count),
        "classes": [
            {
                "class": name,
                "accepted": int(count),
                "estimated_precision": estimate_precision(confidence_sum, count),
            }
            for name, confidence_sum, count in zip(
                space.classes, confidence_sums, class_counts, strict=True
            )
        ],
    } | policy.metadata


def _describe_estimate(method: Method, accepted_count: int, config: DeliverConfig) -> str:
    if method is Method.NONE:
        return (
            "Without held-out random labels, precision cannot be estimated and confidence is not "
            "calibrated. Label a spot check in `ups review`."
        )
    if not accepted_count:
        return (
            f"No class reaches deliver.estimated_precision={config.estimated_precision:g}. Add "
            "labels, or lower that setting."
        )
    source = "The estimate is extrapolated from generation 0. " * (method is Method.GENERATION_0)
    return f"{source}For a guaranteed precision, set deliver.target_precision."
