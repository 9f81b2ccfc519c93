"""Compare strategies for label_next.csv, on in-memory runs of real feature sets.

Each run starts from INITIAL_LABEL_COUNT random labels and adds labels in rounds. It is scored on
pool samples that no strategy may select, so removing hard samples from the pool gains nothing.

python -m benchmarks.active_learning FEATURE_DIRECTORY
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from benchmarks.estimates import Measurements, build_evidence, print_means
from benchmarks.few_labels_runs import FeatureSet, InMemoryRun, load_feature_sets, run_in_memory
from ups.delivery.active_learning import compute_uncertainty, select_samples_to_label
from ups.delivery.calibration import fit_calibration
from ups.delivery.evidence import Evidence, Method
from ups.selection.acceptance import AcceptancePolicy

INITIAL_LABEL_COUNT = 40
ROUND_SIZES = (30, 30)
EVALUATION_FRACTION = 0.3
Strategy = Callable[[InMemoryRun, np.ndarray, int], np.ndarray]


def select_by_clustering(run: InMemoryRun, candidate_indices: np.ndarray, count: int) -> np.ndarray:
    """Cluster the samples with the smallest margins, and select the one nearest each center."""
    means = run.generations[-1]["mean"][candidate_indices]
    if run.feature_set.space.is_single_label:
        margins = np.diff(np.sort(means, axis=1)[:, -2:])[:, 0]
    else:
        margins = np.abs(2 * means - 1).min(1)
    uncertain_indices = candidate_indices[np.argsort(margins)[: max(10 * count, len(margins) // 4)]]
    points = normalize(run.feature_set.encoding.embedding[uncertain_indices].astype(np.float32))
    distances = KMeans(count, random_state=0).fit_transform(points)
    return uncertain_indices[distances.argmin(0)]


def select_by_herding(
    initial_mask: np.ndarray, run: InMemoryRun, candidate_indices: np.ndarray, count: int
) -> np.ndarray:
    """Select as the deliver stage does, which calibrates on the randomly drawn labels alone."""
    space = run.feature_set.space
    evidence = build_evidence(run)
    evidence = evidence.filter_samples(initial_mask[evidence.sample_indices])
    scaling = fit_calibration(evidence, len(run.generations) - 1).scaling
    scores = run.generations[-1]
    candidates = AcceptancePolicy([], [], 1, 1, -1, scaling).score_candidates(
        space, scores["mean"], scores["var"], None
    )
    return select_samples_to_label(
        run.feature_set.encoding.embedding,
        candidate_indices,
        count,
        labeled_indices=np.flatnonzero(run.labeled_mask),
        uncertainty=compute_uncertainty(candidates.confidence, single_label=space.is_single_label),
    )


def compare_strategies(feature_set: FeatureSet, seed: int) -> Measurements:
    """Return the accuracy, or the mAP for tags, that each strategy reaches."""
    initial_mask = feature_set.draw_labeled_mask(INITIAL_LABEL_COUNT, seed)
    initial_run = run_in_memory(feature_set, initial_mask, seed)
    pool_indices = np.random.default_rng(seed).permutation(np.flatnonzero(~initial_mask))
    evaluation_indices, candidate_indices = np.split(
        pool_indices, [round(EVALUATION_FRACTION * len(pool_indices))]
    )

    def add_labels(run: InMemoryRun, indices: np.ndarray) -> InMemoryRun:
        labeled_mask = run.labeled_mask.copy()
        labeled_mask[indices] = True
        return InMemoryRun(feature_set, labeled_mask, run.loop)

    def evaluate_run(run: InMemoryRun) -> float:
        targets = feature_set.targets[evaluation_indices]
        means = {0: run.generations[-1]["mean"][evaluation_indices]}
        predictions = Evidence(
            feature_set.space,
            Method.HOLDOUT,
            evaluation_indices,
            targets,
            evaluation_indices,
            means,
        ).get_predictions(0)
        return predictions.compute_metrics()[0][predictions.metric]

    label_count = INITIAL_LABEL_COUNT + sum(ROUND_SIZES)
    measurements = {
        f"random {count}": evaluate_run(
            add_labels(initial_run, candidate_indices[: count - INITIAL_LABEL_COUNT])
        )
        for count in (label_count, 2 * label_count)
    }
    strategies: dict[str, Strategy] = {
        "clustering": select_by_clustering,
        "herding": partial(select_by_herding, initial_mask),
    }
    for name, strategy in strategies.items():
        run = initial_run
        for count in ROUND_SIZES:
            remaining_indices = candidate_indices[~run.labeled_mask[candidate_indices]]
            run = add_labels(run, strategy(run, remaining_indices, count))
        measurements[f"{name} {label_count}"] = evaluate_run(run)
    return measurements


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed-count", type=int, default=5)
    arguments = parser.parse_args()
    runs_by_set = {
        feature_set.name: [
            compare_strategies(feature_set, seed) for seed in range(arguments.seed_count)
        ]
        for feature_set in load_feature_sets(arguments.directory)
    }
    print_means("set", runs_by_set)


if __name__ == "__main__":
    main()
