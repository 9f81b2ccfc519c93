"""The choice of the generation to deliver, and the contents of verdict.json."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ups.delivery.calibration import fit_calibration
from ups.delivery.evidence import BASELINE_GENERATION, Evidence, Method
from ups.metrics.intervals import Estimate, estimate_proportion
from ups.metrics.splits import METRIC_NAMES, compare_predictions

MIN_LEAD = 1.0  # standard errors by which an earlier generation must beat the last
# The folds share training labels, so their errors vary more than independent trials would.
CROSS_FIT_VARIANCE_RATIO = 1.25
VERDICT_OPENINGS = {
    "helped": "The pool helped",
    "hurt": "The pool hurt",
    "cannot tell": "The labels cannot tell whether the pool helped",
}
METHOD_DESCRIPTIONS = {
    Method.CROSS_FIT: "by cross-fitting on",
    Method.HOLDOUT: "on a holdout of",
    Method.GENERATION_0: "by cross-fitting generation 0 alone on",
}


def select_generation(evidence: Evidence, last_generation: int) -> int:
    """Return the best generation that leads the last by MIN_LEAD, or else the last."""
    if not _covers_all_generations(evidence):
        return last_generation
    last: Any = evidence.get_predictions(last_generation)
    leads = {}
    for generation in reversed(range(last_generation)):
        gain = evidence.get_predictions(generation).compute_gain(last)
        if gain.adjusted_mean > MIN_LEAD * gain.standard_error:
            leads[generation] = gain.value
    return max(leads, key=leads.__getitem__, default=last_generation)


def measure_accuracy(evidence: Evidence, generation: int) -> Estimate:
    """Return the accuracy of `generation` on the evidence, or its micro-F1 for tags."""
    successes, totals = evidence.get_predictions(generation).count_successes()
    return estimate_proportion(successes, totals, evidence.groups)


def estimate_pool_accuracy(evidence: Evidence, generation: int, pool_means: np.ndarray) -> Estimate:
    """Return the accuracy or micro-F1 that calibrated confidence implies for `pool_means`.

    With few labels this has a smaller error than the measured value, which comes from models that
    saw fewer labels. The interval extends the measured value's margins from both values.
    """
    scaling = fit_calibration(evidence, generation).scaling
    if evidence.space.is_single_label:
        confidence = scaling.calibrate_means(pool_means.max(1), pool_means.argmax(1))
        estimate = float(confidence.mean())
    else:
        confidence = scaling.calibrate_means(pool_means, np.arange(pool_means.shape[1]))
        predicted_mask = pool_means >= 0.5
        denominator = max(predicted_mask.sum() + confidence.sum(), 1)
        estimate = float(2 * confidence[predicted_mask].sum() / denominator)
    # A few labels with no error do not show that there are none: this is Jeffreys' estimate for it.
    estimate = min(estimate, 1 - 0.5 / (len(evidence) + 1))
    measured = measure_accuracy(evidence, generation)
    # The pool is a finite sample too, which adds its own variance.
    variance_ratio = len(evidence) / max(len(pool_means), 1)
    variance_ratio += 1 if evidence.method is Method.HOLDOUT else CROSS_FIT_VARIANCE_RATIO
    lower_margin = variance_ratio**0.5 * (measured.estimate - measured.low)
    upper_margin = variance_ratio**0.5 * (measured.high - measured.estimate)
    low = max(min(estimate, measured.estimate) - lower_margin, 0.0)
    high = min(max(estimate, measured.estimate) + upper_margin, 1.0)
    # Generation 0 sets no limit on how much a later generation has gained.
    return Estimate(estimate, low, high if generation in evidence.means else 1.0)


def build_verdict(
    evidence: Evidence,
    pool_evidence: Evidence,
    pool_means: np.ndarray,
    generation: int,
    last_generation: int,
) -> dict[str, Any]:
    """Return the contents of verdict.json.

    Args:
        evidence: The evidence on which the generations are compared.
        pool_evidence: The evidence for `pool_accuracy`, which may add calibration labels.
        pool_means: The delivered generation's means for a random draw of the pool.
        generation: The delivered generation.
        last_generation: The last generation that was trained.
    """
    estimates = {}
    if evidence.method is not Method.NONE:
        estimates = {
            index: asdict(measure_accuracy(evidence, index))
            for index in evidence.means
            if index <= last_generation
        }
    # A network's generation 0 is trained on the labels alone, so it is its own baseline.
    baseline = estimates.pop(BASELINE_GENERATION, estimates.get(0))
    pool_accuracy = _build_pool_accuracy(pool_evidence, generation, pool_means)
    comparison = _compare_with_generation_0(evidence, generation, last_generation)
    sentences = [_describe_pool_accuracy(pool_accuracy, generation)]
    if baseline and generation in estimates and len(evidence.means) > 1:
        sentences.append(
            f"On unseen labels the model scores {estimates[generation]['estimate']:.1%}, "
            f"and the supervised baseline {baseline['estimate']:.1%}."
        )
    return comparison | {
        "generation": generation,
        "statement": " ".join([*sentences, comparison["statement"]]),
        "pool_accuracy": pool_accuracy,
        "supervised_baseline": baseline,
        "generations": [{"generation": index} | estimate for index, estimate in estimates.items()],
    }


def _covers_all_generations(evidence: Evidence) -> bool:
    return evidence.method in (Method.CROSS_FIT, Method.HOLDOUT)


def _build_pool_accuracy(
    evidence: Evidence, generation: int, pool_means: np.ndarray
) -> dict[str, Any]:
    estimate = {"estimate": None, "low": 0.0, "high": 1.0}
    if evidence.method is not Method.NONE:
        estimate = asdict(estimate_pool_accuracy(evidence, generation, pool_means))
    metric = "accuracy" if evidence.space.is_single_label else "micro_f1"
    return estimate | {"method": evidence.method, "metric": metric, "samples": len(evidence)}


def _describe_pool_accuracy(pool_accuracy: dict[str, Any], generation: int) -> str:
    metric_name = METRIC_NAMES[pool_accuracy["metric"]]
    method = pool_accuracy["method"]
    if method is Method.NONE:
        return (
            f"The {metric_name} of the pool's labels is unknown, since no randomly drawn label "
            "could be held out. Label a spot check in `ups review`."
        )
    description = (
        f"The estimated {metric_name} of the pool's labels is {pool_accuracy['estimate']:.1%} "
        f"(95% interval {pool_accuracy['low']:.1%} to {pool_accuracy['high']:.1%}), "
        f"{METHOD_DESCRIPTIONS[method]} {pool_accuracy['samples']:,} randomly drawn labels."
    )
    if method is Method.GENERATION_0 and generation:
        description += " It is extrapolated to later generations, which are too costly to repeat."
    return description


def _compare_with_generation_0(
    evidence: Evidence, generation: int, last_generation: int
) -> dict[str, Any]:
    if not last_generation or not _covers_all_generations(evidence):
        reason = (
            "there is no validation data" if last_generation else "only generation 0 was trained"
        )
        return {
            "verdict": "unmeasured",
            "statement": f"The gain from the pool is unmeasured: {reason}.",
        }
    # If generation 0 is delivered, the informative comparison is with the last generation.
    compared = generation or last_generation
    # Selection biases the gain of an intermediate generation, so its interval covers all of them.
    comparison_count = 1 if compared == last_generation else last_generation
    predictions: list[Any] = [evidence.get_predictions(index) for index in (0, compared)]
    comparison = compare_predictions(predictions[0], predictions[1], comparison_count)
    low, high = comparison["interval"]
    statement = (
        f"{VERDICT_OPENINGS[comparison['verdict']]}: from generation 0 to {compared}, "
        f"{METRIC_NAMES[comparison['metric']]} went from {comparison['baseline']:.1%} to "
        f"{comparison['score']:.1%} ({100 * comparison['gain']:+.1f} points, 95% interval "
        f"{100 * low:+.1f} to {100 * high:+.1f})."
    )
    return comparison | {"compared": compared, "statement": statement}
