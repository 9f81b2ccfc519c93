"""The `frozen` preset against scikit-learn: python -m benchmarks.few_labels DIRECTORY [NAME...]

DIRECTORY holds feature files or projects, as `load_feature_sets` describes. docs/results.md has
the results.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import SelfTrainingClassifier

from benchmarks.few_labels_runs import FeatureSet, load_feature_sets, run_in_memory
from ups.config.select import SelectConfig
from ups.formatting import format_table
from ups.inference.self_training import Scores
from ups.project.overrides import Overrides
from ups.selection.rule import compute_ranking_score

LABELS_PER_CLASS = (5, 16)
VARIANTS: dict[str, Overrides] = {
    "UPS": {},
    "no uncertainty gates": {"select.kappa_p": 1, "select.kappa_n": 1},
    "confidence only": {"infer.passes": 1, "infer.dropout": False, "infer.views": 1},
    "no selection": {
        "select.tau_p": 0,
        "select.kappa_p": 1,
        "select.max_negatives": 0,
        "select.balance": "none",
    },
    "no self-training": {"generations": 1},
}


def fit_baselines(feature_set: FeatureSet, labeled_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return scikit-learn's probabilities, from the centered and normalized first block."""
    x = feature_set.features[:, : feature_set.block_widths[0]].astype(np.float32)
    x = normalize(x - x.mean(0))
    targets = feature_set.targets * labeled_mask[:, None]
    if feature_set.space.is_single_label:
        label_columns = [np.where(labeled_mask, targets.argmax(1), -1)]
    else:
        label_columns = [np.where(column == 0, -1, column > 0) for column in targets.T]
    results: dict[str, list[np.ndarray]] = {"logistic": [], "self-training": []}
    with warnings.catch_warnings(action="ignore"):  # scikit-learn 1.10 deprecates C
        for y in label_columns:
            balanced = LogisticRegression(C=30, max_iter=300, class_weight="balanced")
            models = (
                LogisticRegression(C=30, max_iter=300).fit(x[y >= 0], y[y >= 0]),
                SelfTrainingClassifier(balanced, threshold=0.75, max_iter=4).fit(x, y),
            )
            for columns, model in zip(results.values(), models, strict=True):
                columns.append(model.predict_proba(x)[:, int(len(label_columns) > 1) :])
    return {name: np.hstack(columns) for name, columns in results.items()}


def compute_metrics(
    feature_set: FeatureSet, pool_mask: np.ndarray, mean: np.ndarray, std: np.ndarray | None = None
) -> dict[str, float]:
    """Return the pool's error rate and balanced accuracy, and the errors in its best half.

    For tags these are the wrong decisions for each sample, and mAP.
    """
    targets = feature_set.targets[pool_mask]
    ranking = mean if std is None else compute_ranking_score(mean, std, SelectConfig())
    mean = mean[pool_mask]
    if not feature_set.space.is_single_label:
        precisions = [
            average_precision_score(column[column != 0] > 0, values[column != 0])
            for column, values in zip(targets.T, mean.T, strict=True)
        ]
        error_count = np.count_nonzero((targets != 0) & ((mean > 0.5) != (targets > 0)))
        return {"error": 100 * error_count / len(mean), "balanced": 100 * np.mean(precisions)}
    labels = mean.argmax(1)
    is_error = labels != targets.argmax(1)
    order = np.argsort(-ranking[pool_mask][np.arange(len(labels)), labels])
    return {
        "error": 100 * is_error.mean(),
        "balanced": 100 * balanced_accuracy_score(targets.argmax(1), labels),
        "half": is_error[order[: len(order) // 2]].sum(),
    }


def evaluate_run(
    feature_set: FeatureSet, pool_mask: np.ndarray, generations: list[Scores]
) -> dict[str, float]:
    """Return the last generation's metrics, with those of the positives that it was fitted on."""
    scores = generations[-1]
    metrics = compute_metrics(feature_set, pool_mask, scores["mean"], np.sqrt(scores["var"]))
    positive_mask = scores["pseudo_targets"] > 0
    return metrics | {
        "positives": positive_mask.sum(),
        "wrong positives": (positive_mask & (feature_set.targets <= 0)).sum(),
    }


def measure_draw(feature_set: FeatureSet, label_count: int, seed: int) -> dict[str, dict]:
    """Return the metrics of every method for one random draw of labels."""
    labeled_mask = feature_set.draw_labeled_mask(label_count, seed)
    baselines = fit_baselines(feature_set, labeled_mask)
    results = {}
    for name, overrides in VARIANTS.items():
        generations = run_in_memory(feature_set, labeled_mask, seed, overrides).generations
        results[name] = evaluate_run(feature_set, ~labeled_mask, generations)
        if name == "UPS":
            baselines["one plain pass"] = generations[-1]["plain"]
    for name, probabilities in baselines.items():
        results[name] = compute_metrics(feature_set, ~labeled_mask, probabilities)
    return results


def format_report(results: pd.DataFrame) -> str:
    """Format the means over the seeds. `results` is indexed by set, labels and method."""
    errors = results["error"].unstack()
    best_baselines = errors[["logistic", "self-training"]].idxmin(axis=1)
    ratios = errors.div(errors[["logistic", "self-training"]].min(axis=1), axis=0)
    rows = [
        [
            *case,
            *(f"{errors.loc[case, name]:.1f}" for name in ("logistic", "self-training", "UPS")),
            f"{ratios.loc[case, 'UPS']:.2f}",
            *(f"{results['balanced'][*case, name]:.1f}" for name in (baseline, "UPS")),
        ]
        for case, baseline in best_baselines.items()
    ]
    headers = ["Set", "Labels", "Logistic", "Self-training", "UPS", "Ratio"]
    comparison = format_table(rows, [*headers, "Balanced: baseline", "UPS"], markdown=True)
    totals = results.groupby("method", sort=False).sum()
    rows = [
        [name, f"{ratios[name].mean():.3f}"]
        + [f"{total[column]:,.0f}" for column in ("half", "positives", "wrong positives")]
        for name, total in totals.iterrows()
    ]
    headers = ["Method", "Mean ratio", "Errors in the best half", "Positives", "Wrong positives"]
    return f"{comparison}\n\n{format_table(rows, headers, markdown=True)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*", help="the sets to run; all by default")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    records = []
    for feature_set in load_feature_sets(options.directory):
        if options.names and feature_set.name not in options.names:
            continue
        for labels_per_class in LABELS_PER_CLASS:
            label_count = labels_per_class * len(feature_set.space.classes)
            for seed in range(options.seeds):
                for method, metrics in measure_draw(feature_set, label_count, seed).items():
                    case = {"set": feature_set.name, "labels": label_count, "method": method}
                    records.append(case | metrics)
    results = pd.DataFrame(records).groupby(["set", "labels", "method"], sort=False).mean()
    print(format_report(results))


if __name__ == "__main__":
    main()
