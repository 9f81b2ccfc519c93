"""A project with synthetic model scores, for the review page's benchmark and tests.

The data passes through the real scan, decode, split, choose and deliver stages. Only training and
inference are replaced.
"""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.runner import Runner
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.predictions import (
    build_class_columns,
    build_summary_columns,
    partition_row_groups,
    write_predictions,
)
from ups.artifacts.samples import Samples
from ups.artifacts.tables import write_table

LABEL_ERROR_PERIOD = 12  # the cross-fit contradicts every twelfth label


def deliver_synthetic_scores(runner: Runner, embedding_width: int = 8) -> None:
    """Run the pipeline in the working directory, with random scores in place of a model's."""
    paths = ProjectPaths(Path())
    runner.params["generations"] = runner.params["generations"][:1]
    runner.update_params({})
    runner.run("scan", "decode", "split")
    samples = Samples(paths.get_samples_path(0))
    space = samples.space
    rng = np.random.default_rng(0)
    odds = np.exp(2 * rng.standard_normal((len(samples), len(space.classes)), np.float32))
    mean = odds / (odds.sum(1, keepdims=True) if space.is_single_label else 1 + odds)
    variance = (0.2 * mean * (1 - mean) * rng.random(mean.shape, np.float32)) ** 2
    scores = {"mean": mean, "var": variance, "plain": mean}
    if space.is_single_label:
        scores |= {"tempered_mean": mean, "tempered_var": variance}
    columns = {"sample_id": samples.ids, "split": samples.table["split"]}
    columns |= {"familiarity": np.ones(len(samples))} | build_summary_columns(space, scores)
    table = pa.table(columns | build_class_columns(space, scores))

    generation = paths.get_generation_paths(0, 0)
    generation.directory.mkdir(exist_ok=True)
    for path in generation.directory.iterdir():  # a snapshot may have hard links to these
        path.unlink()
    row_groups = (table[rows] for rows in partition_row_groups(len(table)))
    write_predictions(generation.uncertainty, row_groups, **space.metadata, frozen=False)
    generation.model.write_text("weights")
    embeddings = rng.standard_normal((len(samples), embedding_width), np.float32)
    np.save(generation.embeddings, embeddings.astype(np.float16))
    np.save(generation.neighbors, np.arange(len(samples), dtype=np.int32)[:, None])

    labeled_indices = np.flatnonzero(samples.get_split_mask("labelled", "val"))
    predicted_mask = samples.get_targets(labeled_indices) > 0
    predicted_mask[::LABEL_ERROR_PERIOD] = np.roll(predicted_mask[::LABEL_ERROR_PERIOD], 1, axis=1)
    fold_mean = np.where(predicted_mask, 1 - 2e-6, 1e-6).astype(np.float32)
    crossfit = pa.table(
        {"sample_id": samples.ids.take(labeled_indices)}
        | build_class_columns(space, {"mean": fold_mean, "var": 0 * fold_mean})
    )
    for name in ("generation", "fold"):
        crossfit = crossfit.append_column(name, pa.repeat(0, len(crossfit)))
    paths.chosen_root.mkdir(exist_ok=True)
    write_table(paths.crossfit, crossfit, **space.metadata, whole_loop=True)
    runner.run("choose")
    for path in generation.inference_outputs:
        (paths.final.directory / path.name).unlink(missing_ok=True)
        shutil.copy(path, paths.final.directory)
    runner.run("deliver")
