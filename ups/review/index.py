"""Join the pipeline's outputs into one table with a row for each sample."""

import hashlib
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import CLASS_LIST_TYPE, LabelSpace, Origin
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.artifacts.tables import read_array, read_json, read_table
from ups.delivery.active_learning import select_samples_to_label
from ups.delivery.tables import read_candidates
from ups.errors import ArtifactError, DataError
from ups.selection.acceptance import AcceptancePolicy
from ups.spreadsheets.reader import read_sheet

POOL_SPLITS = ("pool", "withheld")
COLD_START_COUNT = 100
MAX_COLD_START_CANDIDATES = 10_000
COLD_START_IMAGE_SIZE = 16
SCHEMA = pa.schema(
    {
        "sample_id": pa.string(),
        "split": pa.string(),  # as in samples.parquet, or calibration
        "row": pa.int64(),  # index in pixels.npy
        "embedding_row": pa.int64(),
        "draw_key": pa.uint64(),  # spot checks take the pool in this order
        "label": CLASS_LIST_TYPE,  # null without a true label
        "origin": pa.string(),
        "predicted": CLASS_LIST_TYPE,
        "confidence": pa.float32(),
        "uncertainty": pa.float32(),
        "accepted": pa.bool_(),
        "request_rank": pa.int32(),  # row in label_next.csv
        "issue_rank": pa.int32(),  # row in label_issues.csv
        "issue": pa.string(),  # its `suggested` column
    }
)


class SampleIndex(NamedTuple):
    table: pa.Table
    metadata: dict[str, Any]
    embeddings_path: Path | None


def build_prepared_index(paths: ProjectPaths) -> SampleIndex:
    """Index a project that is decoded but not trained. Representative samples are requested."""
    labels, metadata = read_table(paths.labels)
    decode_errors = read_table(paths.rows)[0]["error"]
    pixels = read_array(paths.pixels)
    if len(pixels) != len(read_table(paths.files, ["digest"])[0]):
        raise ArtifactError(f"{paths.pixels} is older than {paths.files}. Run the pipeline.")
    labels = labels.filter(decode_errors.take(labels["row"]).is_null())
    columns = build_sample_columns(labels) | {"embedding_row": labels["row"]}
    columns |= look_up_labels(labels["sample_id"], [labels])
    training_split = pc.if_else(columns["label"].is_valid(), "labelled", "pool")
    columns["split"] = pc.if_else(
        pc.equal(labels["split"], "train"), training_split, labels["split"]
    )

    embeddings_path = paths.pixels if pixels.ndim == 2 else None
    if paths.features.exists() and len(read_array(paths.features)) == len(pixels):
        embeddings_path = paths.features
    pool_indices = np.flatnonzero(pc.equal(columns["split"], "pool"))
    pool_indices = pool_indices[np.argsort(columns["draw_key"][pool_indices])]
    candidates = labels.take(pool_indices[:MAX_COLD_START_CANDIDATES])
    if len(candidates):
        rows = candidates["row"].to_numpy()
        if embeddings_path:
            embeddings = read_array(embeddings_path)[rows]
        else:
            stride = -(-pixels.shape[-2] // COLD_START_IMAGE_SIZE)
            embeddings = pixels[rows, ..., ::stride, ::stride, :].reshape(len(rows), -1) / 255
        selected = select_samples_to_label(embeddings, np.arange(len(rows)), COLD_START_COUNT)
        columns["request_rank"] = pc.index_in(
            labels["sample_id"], candidates["sample_id"].take(selected)
        )
    space = LabelSpace.from_metadata(metadata)
    return SampleIndex(build_table(columns), space.metadata | {"results": None}, embeddings_path)


def build_trained_index(paths: ProjectPaths, seed: int) -> SampleIndex:
    """Index a complete run.

    Raises:
        ArtifactError: An output is missing, or the outputs belong to different runs.
    """
    samples = Samples(paths.get_samples_path(seed))
    predictions = PredictionReader(paths.final.uncertainty)
    scanned = read_table(paths.labels, ["sample_id", "row"])[0]
    scanned_rows = scanned["row"].take(pc.index_in(samples.ids, scanned["sample_id"]))
    if not (
        scanned_rows.cast(pa.int64()).equals(samples.table["row"])
        and predictions.space == samples.space
        and all(predictions.read_column(n).equals(samples.table[n]) for n in ("sample_id", "split"))
    ):
        raise ArtifactError(f"{paths.final.directory} is out of date. Run the pipeline.")

    calibration = read_table(paths.get_calibration_path(seed))[0]
    ground_truth = read_table(paths.get_ground_truth_path(seed))[0]
    test_ids = samples.ids.filter(samples.get_split_mask("test"))
    test_labels = ground_truth.filter(pc.is_in(ground_truth["sample_id"], test_ids))
    columns = build_sample_columns(samples.table) | {"embedding_row": np.arange(len(samples))}
    columns |= look_up_labels(samples.ids, [samples.table, calibration, test_labels])
    is_calibration = pc.is_in(samples.ids, calibration["sample_id"])
    columns["split"] = pc.if_else(is_calibration, "calibration", samples.table["split"])
    acceptance = read_json(paths.final.acceptance)
    policy = AcceptancePolicy.from_metadata(acceptance)
    columns |= read_prediction_columns(predictions, policy, samples.get_split_mask(*POOL_SPLITS))

    label_next = read_editable_table(paths.final.label_next, ["sample_id"])
    columns["request_rank"] = pc.index_in(columns["sample_id"], label_next["sample_id"])
    issues = read_editable_table(paths.final.label_issues, ["sample_id", "suggested"])
    columns["issue_rank"] = pc.index_in(columns["sample_id"], issues["sample_id"])
    columns["issue"] = issues["suggested"].take(columns["issue_rank"])

    verdict = read_json(paths.final.verdict)
    results = {
        "label_count": len(samples) - columns["label"].null_count,
        "pool_accuracy": verdict.get("pool_accuracy"),
        "accepted_count": acceptance["accepted"],
        "pool_count": acceptance["pool"],
        "statements": [verdict["statement"], acceptance["statement"]],
    }
    metadata = samples.space.metadata | {"results": results}
    return SampleIndex(build_table(columns), metadata, paths.final.embeddings)


def read_editable_table(path: Path, column_names: list[str]) -> pa.Table:
    """Read columns of a delivered table, which a person may have edited or deleted."""
    try:
        return read_sheet(path).select(column_names)
    except (DataError, KeyError) as error:
        logging.getLogger("ups").warning("Ignoring %s until the next run: %s", path, error)
        return pa.schema(dict.fromkeys(column_names, pa.string())).empty_table()


def build_sample_columns(table: pa.Table) -> dict[str, Any]:
    """Return the columns that identify each sample. Ids are trimmed, as `read_sheet` trims them."""
    sample_ids = pc.utf8_trim_whitespace(table["sample_id"])
    digests = b"".join(
        hashlib.blake2b(sample_id.encode(), digest_size=8, person=b"spot check").digest()
        for sample_id in sample_ids.to_pylist()
    )
    return {"sample_id": sample_ids, "row": table["row"], "draw_key": np.frombuffer(digests, "<u8")}


def look_up_labels(sample_ids: pa.ChunkedArray, tables: list[pa.Table]) -> dict[str, Any]:
    """Return `label` and `origin` for `sample_ids`, from the labelled rows of `tables`."""
    table = pa.concat_tables(tables, promote_options="permissive")
    counts = [pc.list_value_length(table[name]).to_numpy() for name in ("positive", "negative")]
    table = table.filter(np.any(counts, axis=0))
    indices = pc.index_in(sample_ids, table["sample_id"])
    origins = table["origin"] if "origin" in table.column_names else pa.nulls(len(table), "string")
    return {
        "label": table["positive"].take(indices),
        "origin": origins.fill_null(Origin.GIVEN).take(indices),
    }


def read_prediction_columns(
    predictions: PredictionReader, policy: AcceptancePolicy, pool_mask: np.ndarray
) -> dict[str, Any]:
    """Score every sample as `deliver` scores the pool. labels.csv may have been edited since."""
    space = predictions.space
    candidates = read_candidates(predictions, np.ones(len(pool_mask), bool), policy)
    if space.is_single_label:
        offsets = np.arange(len(pool_mask) + 1, dtype=np.int32)
        labels = space.decode_classes(candidates.class_indices[:, 0])
        predicted = pa.ListArray.from_arrays(offsets, labels)
        confidence = candidates.confidence[:, 0]
    else:
        predicted = space.decode_mask(candidates.confidence >= 0.5)
        confidence = np.maximum(candidates.confidence, 1 - candidates.confidence).min(1)
    return {
        "predicted": predicted,
        "confidence": confidence,
        "uncertainty": candidates.std.max(1),
        "accepted": pa.array(policy.get_accepted_mask(candidates).any(1), mask=~pool_mask),
    }


def build_table(columns: dict[str, Any]) -> pa.Table:
    """Build a table with SCHEMA, in which the columns that are not given are null."""
    row_count = len(columns["sample_id"])
    arrays = [columns.get(field.name, pa.nulls(row_count, field.type)) for field in SCHEMA]
    return pa.table(arrays, SCHEMA.names).cast(SCHEMA)
