"""The data of the report's charts."""

from dataclasses import astuple
from typing import Any

import numpy as np

from ups.metrics.calibration import compute_ece_by_uncertainty
from ups.metrics.intervals import estimate_proportion
from ups.metrics.paired import compute_map_gain
from ups.metrics.splits import METRIC_NAMES, MultiLabelPredictions, SingleLabelPredictions
from ups.report.chart import Chart, Series
from ups.report.history import SPLIT_NAMES, History, compute_mean_and_std

Predictions = SingleLabelPredictions | MultiLabelPredictions
INTERVAL_CAPTION = "Bars are 95% intervals."
RELIABILITY_BIN_COUNT = 10


def estimate_score(predictions: Predictions) -> tuple[float, ...]:
    """Return the accuracy or mAP, and the bounds of its 95% interval."""
    if isinstance(predictions, SingleLabelPredictions):
        totals = np.ones(len(predictions))
        return astuple(estimate_proportion(predictions.correct, totals, predictions.groups))
    # A perfect ranking has mAP 1 on every resample, so the gain over it varies as the mAP does.
    perfect_scores = (predictions.targets > 0).astype(np.float32)
    gain = compute_map_gain(
        perfect_scores, predictions.means, predictions.targets, predictions.groups
    )
    return tuple(min(1 + value, 1.0) for value in (gain.value, *gain.get_interval()))


def build_estimate_charts(verdict: dict[str, Any]) -> list[Chart]:
    """Chart each generation's cross-fitted estimate against the supervised baseline."""
    rows = verdict["generations"]
    if verdict["pool_accuracy"]["method"] != "cross-fit":
        return []
    points = np.array(
        [[row[key] for key in ("generation", "estimate", "low", "high")] for row in rows]
    )
    reference = None
    if baseline := verdict["supervised_baseline"]:
        ends = [[x, baseline["estimate"], np.nan, np.nan] for x in (0, max(points[-1, 0], 1))]
        reference = Series("supervised baseline", "reference", np.array(ends))
    title = f"Estimated {METRIC_NAMES[verdict['pool_accuracy']['metric']]} on the pool"
    return [
        Chart(title, INTERVAL_CAPTION, [Series("cross-fit", "val", points)], reference=reference)
    ]


def build_score_charts(predictions: dict[str, list[Predictions]], metric: str) -> list[Chart]:
    """Chart each generation's score. `predictions` is indexed by split, then by generation."""
    series = []
    for split, generations in predictions.items():
        points = [(index, *estimate_score(item)) for index, item in enumerate(generations)]
        series.append(Series(SPLIT_NAMES[split], split, np.array(points)))
    return [Chart(f"Held-out {METRIC_NAMES[metric]}", INTERVAL_CAPTION, series)] if series else []


def build_selection_charts(history: History) -> list[Chart]:
    """Chart the number of pseudo-labels, and their precision where the true labels are known."""
    caption = "Bars are one standard deviation over the seeds." if history.seed_count > 1 else ""
    charts = []
    for title, suffix, y_format in (
        ("Pseudo-labels selected", "s", "count"),
        ("Pseudo-label precision", "_precision", "percent"),
    ):
        series = []
        for kind in ("positive", "negative"):
            mean, std = compute_mean_and_std(history.get_values("pseudo", kind + suffix))
            if np.nan_to_num(mean).any():
                points = np.column_stack([np.arange(len(mean)), mean, mean - std, mean + std])
                series.append(Series(f"{kind}s", kind, points))
        if series:
            charts.append(Chart(title, caption, series, y_format=y_format))
    return charts


def build_calibration_charts(
    predictions: dict[str, Predictions], uncertainties: dict[str, np.ndarray]
) -> list[Chart]:
    """Chart reliability, and ECE against uncertainty. Both arguments are keyed by split."""
    if not predictions:
        return []
    reliability_series = []
    ece_series = []
    for split, item in predictions.items():
        reliability_series.append(
            Series(SPLIT_NAMES[split], split, compute_reliability_points(item))
        )
        uncertainty = uncertainties[split]
        thresholds = np.unique(np.quantile(uncertainty, np.linspace(0.1, 1, 10)))
        errors = compute_ece_by_uncertainty(item.confidence, item.correct, uncertainty, thresholds)
        points = np.column_stack([thresholds, errors, np.full((len(errors), 2), np.nan)])
        ece_series.append(Series(SPLIT_NAMES[split], split, points))
    start = min(0.5, *(series.points[0, 0] for series in reliability_series))
    ends = np.array([[value, value, np.nan, np.nan] for value in (start, 1)])
    return [
        Chart(
            "Accuracy against confidence",
            INTERVAL_CAPTION,
            reliability_series,
            x_label="confidence",
            x_format="percent",
            reference=Series("calibrated", "reference", ends),
        ),
        Chart("ECE against uncertainty", "", ece_series, "maximum uncertainty", "number"),
    ]


def compute_reliability_points(predictions: Predictions) -> np.ndarray:
    """Return (mean confidence, accuracy, low, high) for each non-empty confidence bin."""
    confidence = predictions.confidence
    correct = predictions.correct
    groups = predictions.groups
    if isinstance(predictions, MultiLabelPredictions):
        groups = groups[np.nonzero(predictions.targets)[0]]
    bin_indices = np.ceil(confidence * RELIABILITY_BIN_COUNT).clip(1, RELIABILITY_BIN_COUNT)
    points = []
    for bin_index in np.unique(bin_indices):
        mask = bin_indices == bin_index
        estimate = estimate_proportion(correct[mask], np.ones(mask.sum()), groups[mask])
        points.append((confidence[mask].mean(), *astuple(estimate)))
    return np.array(points)
