"""The metrics.json of every generation and seed."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from ups.artifacts.tables import read_json
from ups.formatting import format_table
from ups.metrics.splits import METRIC_NAMES

SPLIT_NAMES = {"val": "validation", "test": "test"}
MISSING_CELL = "-"


class History:
    """The scores of each generation.

    Args:
        metrics_paths: For each generation, a list of the seeds' metrics.json files.
        metric: "accuracy" or "map".
        verdict: The contents of verdict.json, which has the first seed's cross-fitted estimates.
    """

    def __init__(
        self, metrics_paths: list[list[Path]], metric: str, verdict: dict[str, Any]
    ) -> None:
        self.verdict = verdict
        self.metrics = [[read_json(path) for path in paths] for paths in metrics_paths]
        self.metric = metric
        self.seed_count = len(metrics_paths[0])
        self.splits = [
            split for split in SPLIT_NAMES if not np.isnan(self.get_values(split, metric)).all()
        ]

    def get_values(self, section: str, key: str) -> np.ndarray:
        """Return shape (generation_count, seed_count), with NaN for unknown values."""
        rows = [
            [metrics.get(section, {}).get(key, np.nan) for metrics in seed_metrics]
            for seed_metrics in self.metrics
        ]
        return np.array(rows, float)

    def build_table(self, *, detailed: bool = False) -> list[list[str]]:
        """Return a header, and then a row for each generation. Scores are percentages."""
        columns = [["generation", *map(str, range(len(self.metrics)))]]

        def add_column(title: str, values: np.ndarray, format_spec: str) -> None:
            if not np.isnan(values).all():
                columns.append([title, *(_format_cell(row, format_spec) for row in values)])

        if self.verdict["pool_accuracy"]["method"] == "cross-fit":
            estimates = np.array([[row["estimate"]] for row in self.verdict["generations"]])
            metric_name = METRIC_NAMES[self.verdict["pool_accuracy"]["metric"]]
            add_column(f"cross-fit {metric_name} %", 100 * estimates, ".1f")
        for split in self.splits:
            scores = 100 * self.get_values(split, self.metric)
            add_column(f"{split} {METRIC_NAMES[self.metric]} %", scores, ".1f")
            add_column("gain", scores - scores[0], "+.1f")
            columns[-1][1] = MISSING_CELL
            if detailed and split == self.splits[-1]:
                add_column("balanced %", 100 * self.get_values(split, "balanced_accuracy"), ".1f")
                add_column("ECE %", 100 * self.get_values(split, "ece"), ".1f")
        for kind in ("positive", "negative") if detailed else ("positive",):
            add_column(f"{kind}s", self.get_values("pseudo", f"{kind}s"), ",.0f")
            add_column("precision %", 100 * self.get_values("pseudo", f"{kind}_precision"), ".1f")
        return [list(row) for row in zip(*columns, strict=True)]

    def format_text(self) -> str:
        """Return the table that ends a run's output."""
        header, *rows = self.build_table()
        suffix = f", as mean ± deviation over {self.seed_count} seeds" * (self.seed_count > 1)
        return f"Each generation against generation 0{suffix}:\n{format_table(rows, header)}"

    def write_csv(self, path: Path) -> None:
        """Write means over the seeds. `score` is on test data, or else on validation data."""
        split = (self.splits or ["test"])[-1]
        keys = [(split, self.metric), ("pseudo", "positives"), ("pseudo", "positive_precision")]
        rows = np.transpose([compute_mean_and_std(self.get_values(*key))[0] for key in keys])
        with path.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["generation", "score", "positives", "positive_precision"])
            for generation, means in enumerate(rows):
                cells = ("" if np.isnan(mean) else round(mean, 6) for mean in means)
                writer.writerow([generation, *cells])


def compute_mean_and_std(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reduce the last axis, ignoring NaN. The standard deviation of one value is NaN."""
    masked_values = np.ma.masked_invalid(np.atleast_2d(values))
    return masked_values.mean(-1).filled(np.nan), masked_values.std(-1, ddof=1).filled(np.nan)


def _format_cell(values: np.ndarray, format_spec: str) -> str:
    (mean,), (std,) = compute_mean_and_std(values)
    if np.isnan(mean):
        return MISSING_CELL
    suffix = "" if np.isnan(std) else f" ± {std:{format_spec.lstrip('+')}}"
    return f"{mean:{format_spec}}{suffix}"
