"""Assign each sample to a split for one seed, and store separately the labels that are hidden."""

import numpy as np

from ups.artifacts.labels import LabelSpace
from ups.artifacts.samples import write_manifest
from ups.artifacts.tables import read_table, write_table
from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.config.deliver import DeliverConfig
from ups.config.select import SelectConfig
from ups.formatting import format_table
from ups.runtime.context import StageContext, logger, run_stage
from ups.splitting.assignment import SplitAssignment
from ups.splitting.tables import (
    build_split_tables,
    create_assignment,
    join_usable_samples,
    report_exclusions,
)

MAX_DISPLAYED_CLASSES = 30


def log_counts(space: LabelSpace, assignment: SplitAssignment, seed: int) -> None:
    """Log the counts by class and split. Splits whose labels are unknown have only a total."""
    masks = {
        "labelled": assignment.labeled,
        "pool": assignment.pool,
        "val": assignment.val,
        "test": assignment.test,
        "withheld": assignment.withheld,
        "calibration": assignment.calibration,
    }
    masks = {name: mask for name, mask in masks.items() if mask.any()}
    counts = {name: assignment.sampler.count_by_class(mask) for name, mask in masks.items()}
    headers = [f"seed {seed}", *masks]
    rows = [
        [class_name]
        + ["" if name in ("pool", "withheld") else f"{counts[name][index]:,}" for name in masks]
        for index, class_name in enumerate(space.classes)
    ]
    footer = ""
    if len(rows) > MAX_DISPLAYED_CLASSES:
        logger.debug("%s", format_table(rows, headers))
        rarest_indices = np.argsort(counts["labelled"], kind="stable")[:MAX_DISPLAYED_CLASSES]
        rows = [rows[index] for index in sorted(rarest_indices)]
        footer = "\n(the rarest classes; all are in logs/)"
    totals = ["samples", *(f"{mask.sum():,}" for mask in masks.values())]
    logger.info("%s%s", format_table([*rows, totals], headers), footer)


def main(context: StageContext) -> None:
    paths = context.paths
    seed = context.seed
    context.track_inputs(paths.labels, paths.rows)
    labels, metadata = read_table(paths.labels)
    space = LabelSpace.from_metadata(metadata)
    report = ValidationReport(warnings=metadata["notes"])
    table = join_usable_samples(labels, read_table(paths.rows)[0], seed, report)
    select_config = context.get_config(SelectConfig)
    if select_config.shares is not None:  # validated here, in the first stage that has the classes
        select_config.get_class_priors(space.classes, space.is_single_label)

    assignment = create_assignment(table, space, seed, report)
    assignment.assign_splits(
        context.get_config(DataConfig),
        context.get_config(DeliverConfig),
        is_single_label=space.is_single_label,
    )
    report_exclusions(table, space, assignment, report)
    report.raise_on_errors()

    tables = build_split_tables(table, assignment, has_files=metadata["files"])
    samples_path = context.register_output(paths.get_samples_path(seed))
    write_table(samples_path, tables.samples, **space.metadata, notes=report.warnings)
    manifest_path = context.register_output(paths.get_training_manifest_path(seed, 0))
    write_manifest(manifest_path, space, [tables.manifest])
    ground_truth_path = context.register_output(paths.get_ground_truth_path(seed))
    write_table(ground_truth_path, tables.ground_truth, **space.metadata)
    calibration_path = context.register_output(paths.get_calibration_path(seed))
    write_table(calibration_path, tables.calibration, **space.metadata)
    log_counts(space, assignment, seed)
    for warning in report.warnings:
        logger.info("%s.", warning)


if __name__ == "__main__":
    run_stage("split", main)
