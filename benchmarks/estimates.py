"""Compare the delivered estimates with the truth, on in-memory runs of real feature sets.

python -m benchmarks.estimates FEATURE_DIRECTORY
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.few_labels_runs import (
    MIN_LABELS_PER_CLASS,
    FeatureSet,
    InMemoryRun,
    load_feature_sets,
    run_in_memory,
)
from ups.config.deliver import DeliverConfig
from ups.delivery.calibration import fit_calibration
from ups.delivery.evidence import Evidence, Method
from ups.delivery.label_issues import find_label_issues
from ups.delivery.policy import create_policy
from ups.delivery.thresholds import set_estimated_thresholds
from ups.delivery.verdict import estimate_pool_accuracy, measure_accuracy, select_generation
from ups.formatting import format_table
from ups.metrics.calibration import compute_ece
from ups.metrics.classes import divide_or_nan
from ups.selection.acceptance import AcceptancePolicy, Candidates
from ups.selection.ood import NO_OOD_THRESHOLD

ISSUE_LABEL_COUNT = 300
FLIPPED_FRACTION = 0.1
MIN_CLASS_SIZE = 20  # accepted labels, for a class's precision to be reported
Measurements = dict[str, float]


def build_evidence(run: InMemoryRun) -> Evidence:
    """Return the run's cross-fit as the choose and deliver stages read it."""
    indices = np.flatnonzero(run.labeled_mask)
    means = {generation: scores["mean"] for generation, scores in run.cross_fit.scores.items()}
    targets = run.feature_set.targets[indices]
    evidence = Evidence(run.feature_set.space, Method.CROSS_FIT, indices, targets, indices, means)
    return evidence.filter_samples(np.isfinite(means[0]).all(1))


def deliver_pool(run: InMemoryRun) -> tuple[int, AcceptancePolicy, Candidates]:
    """Return the delivered generation, its policy under the defaults, and the pool's candidates."""
    evidence = build_evidence(run)
    generation = select_generation(evidence, len(run.generations) - 1)
    fit = fit_calibration(evidence, generation)
    config = DeliverConfig()
    select_config = run.loop.configs[generation].select
    policy = create_policy(evidence.space, select_config, config, NO_OOD_THRESHOLD, fit)
    mean, variance = (
        run.generations[generation][name][~run.labeled_mask] for name in ("mean", "var")
    )
    candidates = policy.score_candidates(evidence.space, mean, variance, None)
    policy = set_estimated_thresholds(policy, candidates, fit, config.estimated_precision)
    return generation, policy, candidates


def measure_estimates(run: InMemoryRun) -> Measurements:
    """Return the estimates of one run beside their true values on its pool.

    The ECE floor is the sampling error: the ECE of outcomes that are drawn from the confidence.
    """
    generation, policy, candidates = deliver_pool(run)
    pool_indices = np.flatnonzero(~run.labeled_mask)
    pool_targets = run.feature_set.targets[pool_indices]
    pool_means = {
        index: scores["mean"][pool_indices] for index, scores in enumerate(run.generations)
    }
    space = run.feature_set.space
    pool = Evidence(space, Method.HOLDOUT, pool_indices, pool_targets, pool_indices, pool_means)
    estimate = estimate_pool_accuracy(build_evidence(run), generation, pool_means[generation])
    accuracies = [measure_accuracy(pool, index).estimate for index in pool_means]
    targets = np.take_along_axis(pool_targets, candidates.class_indices, 1)
    known_mask = (targets != 0) | space.is_single_label
    correct = targets[known_mask] > 0
    confidence = candidates.confidence[known_mask]
    raw_confidence = np.take_along_axis(pool_means[generation], candidates.class_indices, 1)
    accepted_mask = policy.get_accepted_mask(candidates)
    checked_mask = accepted_mask & known_mask
    accepted_classes = candidates.class_indices[checked_mask]
    class_counts = np.bincount(accepted_classes)
    correct_counts = np.bincount(accepted_classes, targets[checked_mask] > 0)
    class_precisions = divide_or_nan(correct_counts, class_counts)[class_counts >= MIN_CLASS_SIZE]
    return {
        "accuracy": accuracies[generation],
        "last generation": accuracies[-1],
        "estimate": estimate.estimate,
        "interval width": estimate.high - estimate.low,
        "interval covers": estimate.low <= accuracies[generation] <= estimate.high,
        "raw ECE": compute_ece(raw_confidence[known_mask], correct),
        "ECE": compute_ece(confidence, correct),
        "ECE floor": compute_ece(
            confidence, np.random.default_rng(0).random(len(confidence)) < confidence
        ),
        "accepted": accepted_mask.any(1).mean(),
        "precision": float(divide_or_nan(correct_counts.sum(), class_counts.sum())),
        "worst class": min(class_precisions, default=np.nan),
    }


def measure_label_issues(feature_set: FeatureSet, seed: int) -> Measurements:
    """Compare label_issues.csv with a list of all disagreements, on clean and flipped labels."""
    clean_run = run_in_memory(
        feature_set, feature_set.draw_labeled_mask(ISSUE_LABEL_COUNT, seed), seed
    )
    rng = np.random.default_rng(seed)
    flipped_count = round(FLIPPED_FRACTION * ISSUE_LABEL_COUNT)
    flipped_indices = rng.choice(
        np.flatnonzero(clean_run.labeled_mask), flipped_count, replace=False
    )
    targets = feature_set.targets.copy()
    for index in flipped_indices:
        targets[index] = np.roll(targets[index], rng.integers(1, targets.shape[1]))
    flipped_run = replace(clean_run, feature_set=replace(feature_set, targets=targets))

    measurements = {}
    for name, run in (("clean", clean_run), ("flipped", flipped_run)):
        evidence = build_evidence(run)
        generation = select_generation(evidence, max(evidence.means))
        issues = find_label_issues(
            evidence, generation, pa.chunked_array([np.arange(len(targets))])
        )
        lists = {
            "issues": issues["sample_id"].to_numpy(),
            "disagreements": evidence.sample_indices[~evidence.get_predictions(generation).correct],
        }
        for list_name, indices in lists.items():
            if name == "clean":
                measurements[f"{list_name}: clean listed"] = len(indices) / ISSUE_LABEL_COUNT
                continue
            true_count = np.isin(indices, flipped_indices).sum()
            measurements[f"{list_name}: recall"] = true_count / flipped_count
            measurements[f"{list_name}: precision"] = true_count / max(len(indices), 1)
    return measurements


def print_means(title: str, runs_by_set: dict[str, list[Measurements]]) -> None:
    """Print each set's means over its runs, and the means over all runs, as percentages."""
    all_runs = [run for runs in runs_by_set.values() for run in runs]
    rows = []
    for name, runs in (runs_by_set | {"mean": all_runs}).items():
        means = np.ma.masked_invalid([list(run.values()) for run in runs]).mean(0).filled(np.nan)
        rows.append([name, *(f"{100 * mean:.1f}" for mean in means)])
    print(format_table(rows, [title, *all_runs[0]], markdown=True), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--label-counts", type=int, nargs="*", default=[40, 80, 160])
    parser.add_argument("--seed-count", type=int, default=5)
    parser.add_argument("--issue-seed-count", type=int, default=3)
    arguments = parser.parse_args()
    feature_sets = list(load_feature_sets(arguments.directory))
    for label_count in arguments.label_counts:
        runs_by_set = {
            feature_set.name: [
                measure_estimates(
                    run_in_memory(
                        feature_set, feature_set.draw_labeled_mask(label_count, seed), seed
                    )
                )
                for seed in range(arguments.seed_count)
            ]
            for feature_set in feature_sets
            if label_count >= MIN_LABELS_PER_CLASS * len(feature_set.space.classes)
        }
        print_means(f"{label_count} labels", runs_by_set)
    if arguments.issue_seed_count:
        runs_by_set = {
            feature_set.name: [
                measure_label_issues(feature_set, seed)
                for seed in range(arguments.issue_seed_count)
            ]
            for feature_set in feature_sets
            if feature_set.space.is_single_label
        }
        print_means("label issues", runs_by_set)


if __name__ == "__main__":
    main()
