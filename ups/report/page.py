"""Collect the contents of report.html, and render its template."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pyarrow.compute as pc

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array, read_json, read_table
from ups.config.select import SelectConfig
from ups.metrics.ground_truth import GroundTruth
from ups.metrics.splits import METRIC_NAMES, MultiLabelPredictions, compare_predictions
from ups.report import chart, charts, galleries
from ups.report.confusion import summarize_errors
from ups.report.history import MISSING_CELL, SPLIT_NAMES, History
from ups.report.next_steps import recommend_next_steps
from ups.report.threshold_sweep import sweep_thresholds
from ups.spreadsheets.reader import read_sheet

TEMPLATE_DIRECTORY = Path(__file__).parent / "template"
TEMPLATE_FILTERS = {
    "count": "{:,}".format,
    "percent": lambda value: MISSING_CELL if value is None else f"{value:.1%}",
    "points": lambda value: f"{100 * value:+.1f}".replace("-", "\N{MINUS SIGN}"),
    "tick": chart.format_tick,
}


class Report:
    """The report of a run. All but `history` describes the first seed."""

    def __init__(self, paths: ProjectPaths, seeds: list[int], generation_count: int) -> None:
        self.paths = paths
        self.seeds = seeds
        self.verdict = read_json(paths.final.verdict)
        self.acceptance = read_json(paths.final.acceptance)
        self.generation: int = self.verdict["generation"]
        self.compared_generation: int = self.verdict.get("compared", self.generation)
        self.chosen_paths = paths.get_generation_paths(seeds[0], self.generation)
        self.samples = Samples(paths.get_samples_path(seeds[0]))
        self.ground_truth = GroundTruth(self.samples, paths.get_ground_truth_path(seeds[0]))
        generation_paths = [
            [paths.get_generation_paths(seed, generation) for seed in seeds]
            for generation in range(generation_count)
        ]
        self.history = History(
            [[seed_paths.metrics for seed_paths in row] for row in generation_paths],
            "accuracy" if self.samples.space.is_single_label else "map",
            self.verdict,
        )
        self.predictions: dict[str, list[Any]] = {}  # by split, then by generation
        for split in SPLIT_NAMES:
            predictions = [
                self.ground_truth.load_split_predictions(row[0].uncertainty, split)
                for row in generation_paths
            ]
            if predictions[0]:
                self.predictions[split] = predictions

    def render_html(self, select_config: SelectConfig) -> str:
        """Render the page. `select_config` is that of the delivered generation."""
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= TEMPLATE_FILTERS
        split_counts = pc.value_counts(self.samples.table["split"]).to_pylist()
        # The refitted model has been trained on the validation samples, but never on test samples.
        final_predictions = self.ground_truth.load_split_predictions(
            self.paths.final.uncertainty, "test"
        )
        return environment.get_template("page.html").render(
            vars(self),
            space=self.samples.space,
            select_config=select_config,
            split_sizes={entry["values"]: entry["counts"] for entry in split_counts},
            split_names=SPLIT_NAMES,
            metric_names=METRIC_NAMES,
            gains=self._compute_gains(),
            final_test_score=final_predictions and charts.estimate_score(final_predictions),
            generation_charts=[
                *charts.build_estimate_charts(self.verdict),
                *charts.build_score_charts(self.predictions, self.history.metric),
                *charts.build_selection_charts(self.history),
            ],
            class_rows=read_table(self.chosen_paths.class_metrics)[0].to_pylist(),
            grid=sweep_thresholds(
                self.ground_truth, self.chosen_paths, select_config, self.generation
            ),
            **self._build_error_section(),
            **self._build_sample_section(min_mean=max(select_config.tau_p, 0.5)),
        )

    def _compute_gains(self) -> dict[str, dict[str, Any]]:
        """Return the gain over generation 0, by the name of the data that measures it."""
        gains = {}
        if "gain" in self.verdict:
            is_cross_fit = self.verdict["pool_accuracy"]["method"] == "cross-fit"
            gains["cross-fitted" if is_cross_fit else "validation"] = self.verdict
        if "test" in self.predictions and self.compared_generation:
            test = self.predictions["test"]
            gains["test"] = compare_predictions(test[0], test[self.compared_generation])
        return gains

    def _build_error_section(self) -> dict[str, Any]:
        reader = PredictionReader(self.chosen_paths.uncertainty)
        predictions = {split: items[self.generation] for split, items in self.predictions.items()}
        uncertainties = {}
        for split, item in predictions.items():
            row_mask = self.ground_truth.get_labeled_mask(split)
            if isinstance(item, MultiLabelPredictions):
                variances = reader.read_masked_rows("var", row_mask)[item.targets != 0]
                uncertainties[split] = np.sqrt(variances)
            else:
                uncertainties[split] = reader.read_column("uncertainty").filter(row_mask).to_numpy()
        split_sizes = {split: len(item) for split, item in reversed(predictions.items())}
        largest_split = max(split_sizes, key=split_sizes.__getitem__, default=None)
        return {
            "largest_split": largest_split,
            "errors": largest_split and summarize_errors(predictions[largest_split]),
            "calibration_charts": charts.build_calibration_charts(predictions, uncertainties),
        }

    def _build_sample_section(self, min_mean: float) -> dict[str, Any]:
        final = self.paths.final
        pixels = read_array(self.paths.pixels)
        issues = read_sheet(final.label_issues)
        return {
            "next_steps": recommend_next_steps(
                self.verdict,
                self.acceptance,
                request_count=len(read_sheet(final.label_next)),
                issue_count=len(pc.unique(issues["sample_id"])),
            ),
            "accepted_cards": galleries.sample_accepted_cards(self.samples, final.labels),
            "uncertain_cards": galleries.select_uncertain_cards(
                self.samples, self.chosen_paths.uncertainty, min_mean
            ),
            "issue_cards": galleries.select_issue_cards(self.samples, issues),
            "min_mean": min_mean,
            "media_kind": {2: "embedding", 4: "image", 5: "video"}[pixels.ndim],
            "encode_thumbnail": lambda index: galleries.encode_thumbnail(
                pixels[self.samples.rows[index]]
            ),
        }
