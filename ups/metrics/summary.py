"""summary.json, the only DVC metric: the columns of `dvc metrics show` and `dvc exp show`."""

from statistics import fmean
from typing import Any

DECIMAL_PLACES = 4
TEST_METRICS = ("accuracy", "balanced_accuracy", "map", "map_11_point")


def build_summary(
    verdict: dict[str, Any], acceptance: dict[str, Any], seed_metrics: list[dict[str, Any]]
) -> dict[str, float]:
    """Return the headline figures of a run, without those that were not measured.

    Args:
        verdict: The contents of verdict.json.
        acceptance: The contents of acceptance.json.
        seed_metrics: For each seed, the contents of the delivered generation's metrics.json.
    """
    pool_accuracy = verdict["pool_accuracy"]
    summary = {"generation": verdict["generation"]}
    if pool_accuracy["estimate"] is not None:
        summary["pool_accuracy"] = pool_accuracy["estimate"]
        summary["pool_accuracy_low"] = pool_accuracy["low"]
        summary["pool_accuracy_high"] = pool_accuracy["high"]
    if verdict["supervised_baseline"]:
        summary["supervised_baseline"] = verdict["supervised_baseline"]["estimate"]
    summary["accepted_fraction"] = acceptance["accepted"] / acceptance["pool"]
    if acceptance["estimated_precision"] is not None:
        summary["accepted_precision"] = acceptance["estimated_precision"]
    test_metrics = [metrics.get("test", {}) for metrics in seed_metrics]
    for name in TEST_METRICS:
        if scores := [metrics[name] for metrics in test_metrics if name in metrics]:
            summary[f"test_{name}"] = fmean(scores)
    return {name: round(value, DECIMAL_PLACES) for name, value in summary.items()}
