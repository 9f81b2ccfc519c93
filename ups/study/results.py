"""A study's results: every run, a ranked table, and a plot."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from ups.artifacts.ownership import write_output
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_json
from ups.formatting import format_table
from ups.project.overrides import Params
from ups.spreadsheets.writer import write_sheet

Run = dict[str, Any]  # a row of runs.csv
RESULT_FILE_NAMES = ("runs.csv", "results.csv", "results.png", "results.md")
METRIC_TITLES = {"accuracy": "Accuracy", "map": "mAP"}
SCORE_TITLES = {"val": "Validation", "test": "Test", "test_gen0": "Test, generation 0"}
PERCENTAGE_TITLES = SCORE_TITLES | {
    "test_ece": "Test ECE",
    "positive_precision": "Positives' precision",
}
COUNT_TITLES = {"labels": "Labels", "positives": "Positives", "negatives": "Negatives"}
SCORE_STYLES = {"val": ("o", "C0"), "test": ("s", "C1"), "test_gen0": ("D", "grey")}


def read_runs(paths: ProjectPaths, variant: str, params: Params) -> list[Run]:
    """Return a row for each seed and generation, with the labels that it trained on."""
    runs = []
    for seed in params["seeds"]:
        samples = Samples(paths.get_samples_path(seed))
        metric = "accuracy" if samples.space.is_single_label else "map"
        pseudo_metrics: dict[str, float] = {"positives": 0, "negatives": 0}
        for generation in range(len(params["generations"])):
            metrics = read_json(paths.get_generation_paths(seed, generation).metrics)
            run = {"variant": variant, "seed": seed, "generation": generation, "metric": metric}
            run |= {split: metrics.get(split, {}).get(metric) for split in ("val", "test")}
            run["test_ece"] = metrics.get("test", {}).get("ece")
            run["labels"] = int(samples.get_split_mask("labelled").sum())
            for key in ("positives", "negatives", "positive_precision"):
                run[key] = pseudo_metrics.get(key)
            runs.append(run)
            pseudo_metrics = metrics["pseudo"]
    return runs


def summarize_runs(runs: list[Run]) -> pd.DataFrame:
    """Aggregate each variant's last generation over the seeds, and rank on validation alone."""
    by_seed = pd.DataFrame(runs).groupby(["variant", "seed"], sort=False)
    last_generations = by_seed.last(skipna=False).assign(test_gen0=by_seed["test"].first())
    values = last_generations[[*PERCENTAGE_TITLES, *COUNT_TITLES]].astype(float)
    by_variant = values.groupby("variant", sort=False)
    summary = pd.DataFrame({"seeds": by_variant.size()})
    for column in PERCENTAGE_TITLES:
        summary[f"{column}_mean"] = by_variant[column].mean(skipna=False)
        summary[f"{column}_std"] = by_variant[column].std(skipna=False)
    summary = summary.join(by_variant[list(COUNT_TITLES)].mean()).reset_index()
    ranks = summary["val_mean"].round(12).rank(method="min", ascending=False)
    summary.insert(0, "rank", ranks.astype("Int64"))
    return summary.sort_values("rank", kind="stable", ignore_index=True)


def write_results(
    output_directory: Path, title: str, runs: list[Run], failed_variants: list[str]
) -> str:
    """Write RESULT_FILE_NAMES, and return the text of results.md."""
    summary = summarize_runs(runs)
    metric_title = METRIC_TITLES[runs[0]["metric"]]
    for name, frame in (("runs.csv", pd.DataFrame(runs)), ("results.csv", summary)):
        with write_output(output_directory / name) as path:
            write_sheet(path, pa.Table.from_pandas(frame, preserve_index=False))
    with write_output(output_directory / "results.png") as path:
        _plot_scores(summary, title, metric_title).savefig(path, format="png", dpi=130)
    markdown = _render_markdown(summary, title, metric_title, failed_variants)
    with write_output(output_directory / "results.md") as path:
        path.write_text(markdown, encoding="utf-8")
    return markdown


def _render_markdown(
    summary: pd.DataFrame, title: str, metric_title: str, failed_variants: list[str]
) -> str:
    columns = [column for column in PERCENTAGE_TITLES if summary[f"{column}_mean"].notna().any()]
    headers = ["Rank", "Variant", "Seeds"]
    headers += [*(PERCENTAGE_TITLES[column] for column in columns), *COUNT_TITLES.values()]
    rows = [
        [
            "" if pd.isna(row["rank"]) else row["rank"],
            _escape_markdown(row["variant"]),
            row["seeds"],
            *(_format_percentage(row[f"{name}_mean"], row[f"{name}_std"]) for name in columns),
            *(f"{row[name]:,.0f}" for name in COUNT_TITLES),
        ]
        for row in summary.to_dict("records")
    ]
    notes = [
        f"{metric_title} of the last generation, in percent: "
        "mean ± standard deviation over the seeds.",
        "The counts are what it trained on. Only validation decides the rank.",
    ]
    if summary["rank"].isna().any():
        notes.append("Variants with no validation data have no rank: see data.val_fraction.")
    if failed_variants:
        notes.append(f"No results: {_escape_markdown('; '.join(failed_variants))}.")
    table = format_table(rows, headers, markdown=True)
    return "\n".join([f"# {_escape_markdown(title)}", "", table, "", *notes]) + "\n"


def _plot_scores(summary: pd.DataFrame, title: str, metric_title: str) -> Figure:
    figure = Figure((8, 1.6 + 0.45 * len(summary)), layout="constrained")
    axes = figure.subplots()
    for index, (column, label) in enumerate(SCORE_TITLES.items()):
        mean = 100 * summary[f"{column}_mean"]
        std = 100 * summary[f"{column}_std"]
        marker, color = SCORE_STYLES[column]
        if mean.notna().any():
            y_positions = summary.index + 0.22 * (index - 1)
            axes.errorbar(mean, y_positions, xerr=std, label=label, fmt=marker, color=color)
    axes.set_yticks(summary.index, summary["variant"], parse_math=False)
    axes.set_ylim(len(summary) - 0.5, -0.5)
    axes.set_xlabel(f"{metric_title}, % (mean and standard deviation over the seeds)")
    axes.set_title(title, parse_math=False)
    axes.grid(axis="x", alpha=0.3)
    if axes.containers:
        figure.legend(loc="outside lower center", ncols=len(SCORE_TITLES), frameon=False)
    return figure


def _format_percentage(mean: float, std: float) -> str:
    return " ± ".join(f"{100 * value:.1f}" for value in (mean, std) if pd.notna(value))


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
