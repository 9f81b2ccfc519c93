"""Evaluate one generation: its model on val and test, and its selection where labels are known."""

from typing import Any

import numpy as np
import pyarrow as pa

from ups.artifacts.samples import Samples
from ups.artifacts.tables import write_json, write_table
from ups.metrics.ground_truth import GroundTruth
from ups.metrics.pseudo_labels import evaluate_manifest, evaluate_rankings
from ups.runtime.context import StageContext, logger, run_stage


def main(context: StageContext) -> None:
    generation = context.paths.get_generation_paths(context.seed, context.generation)
    samples_path = context.paths.get_samples_path(context.seed)
    truth_path = context.paths.get_ground_truth_path(context.seed)
    context.track_inputs(
        samples_path, truth_path, generation.uncertainty, generation.manifest, generation.decisions
    )
    ground_truth = GroundTruth(Samples(samples_path), truth_path)

    metrics: dict[str, dict[str, Any]] = {}
    class_columns = {"labelled": ground_truth.count_examples("labelled")}
    for split in ("val", "test"):
        if predictions := ground_truth.load_split_predictions(generation.uncertainty, split):
            metrics[split], per_class = predictions.compute_metrics()
            class_columns |= {f"{split}_{name}": values for name, values in per_class.items()}
            logger.debug("%s %s", split, metrics[split])
    metrics["pseudo"], per_class = evaluate_manifest(generation.manifest, ground_truth)
    metrics["pseudo"] |= evaluate_rankings(generation, ground_truth)
    class_columns |= per_class

    write_json(context.register_output(generation.metrics), metrics)
    columns = {"class": pa.array(ground_truth.space.classes)} | {
        name: pa.array(values, mask=np.isnan(values)) for name, values in class_columns.items()
    }
    write_table(context.register_output(generation.class_metrics), pa.table(columns))


if __name__ == "__main__":
    run_stage("evaluate", main)
