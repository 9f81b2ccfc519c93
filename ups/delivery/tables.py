"""labels.csv and label_next.csv, from the delivered model's scores."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.delivery.active_learning import compute_uncertainty, select_samples_to_label
from ups.selection.acceptance import AcceptancePolicy, Candidates
from ups.spreadsheets.predictions import append_review_columns


def read_candidates(
    reader: PredictionReader, row_mask: np.ndarray, policy: AcceptancePolicy
) -> Candidates:
    """Score the samples in `row_mask`, with one row group in memory at a time."""
    familiarity = None
    if reader.space.is_single_label:
        familiarity = reader.read_column("familiarity").to_numpy()
    chunks = [
        policy.score_candidates(
            reader.space,
            reader.read_row_group("mean", row_group)[row_mask[rows]],
            reader.read_row_group("var", row_group)[row_mask[rows]],
            None if familiarity is None else familiarity[rows][row_mask[rows]],
        )
        for row_group, rows in enumerate(reader.row_groups)
    ]
    return Candidates(*map(np.concatenate, zip(*chunks, strict=True)))


def insert_known_labels(
    samples: Samples, row_mask: np.ndarray, candidates: Candidates, labels: pa.Table
) -> None:
    """Overwrite the predictions in `candidates` for the pool samples that a person has labeled."""
    rows = np.searchsorted(np.flatnonzero(row_mask), samples.find_indices(labels))
    targets = samples.space.encode_targets(labels)
    if samples.space.is_single_label:
        candidates.class_indices[rows] = targets.argmax(1, keepdims=True)
        targets = targets.max(1, keepdims=True)
    label_indices, columns = np.nonzero(targets)
    entries = (rows[label_indices], columns)
    candidates.confidence[entries] = candidates.scores[entries] = (
        targets[label_indices, columns] > 0
    )
    candidates.std[entries] = 0
    candidates.ood_mask[rows] = False


def build_labels_table(
    samples: Samples, row_mask: np.ndarray, candidates: Candidates, policy: AcceptancePolicy
) -> pa.Table:
    """Return labels.csv for the `candidates` of the samples in `row_mask`, sorted by id."""
    space = samples.space
    columns = policy.format_candidates(space, candidates)
    sample_ids = samples.ids.filter(row_mask)
    table = pa.table([sample_ids, *columns.values()], ["sample_id", *columns])
    table = append_review_columns(table, ["label"] if space.is_single_label else space.classes)
    return table.take(pc.sort_indices(sample_ids))


def build_label_next_table(
    samples: Samples,
    row_mask: np.ndarray,
    candidates: Candidates,
    embeddings: np.ndarray,
    calibration_labels: pa.Table,
    count: int,
) -> pa.Table:
    """Return label_next.csv: up to `count` of the samples in `row_mask`, most informative first."""
    space = samples.space
    sample_indices = np.flatnonzero(row_mask)
    uncertainty = np.zeros(len(samples), np.float32)
    uncertainty[sample_indices] = compute_uncertainty(
        candidates.confidence, single_label=space.is_single_label
    )
    # A label for a withheld sample would not be trained on.
    eligible_mask = row_mask & samples.get_split_mask("pool")
    eligible_mask[sample_indices[candidates.ood_mask]] = False
    eligible_mask[samples.find_indices(calibration_labels)] = False
    selected_indices = select_samples_to_label(
        embeddings,
        np.flatnonzero(eligible_mask),
        count,
        labeled_indices=np.flatnonzero(
            samples.get_split_mask("labelled") | samples.table["held_out"].to_numpy()
        ),
        uncertainty=uncertainty,
    )
    rows = np.searchsorted(sample_indices, selected_indices)
    if space.is_single_label:
        suggestions = space.decode_classes(candidates.class_indices[rows, 0])
    else:
        suggestions = pc.binary_join(space.decode_mask(candidates.confidence[rows] >= 0.5), "; ")
    return pa.table(
        {
            "sample_id": samples.ids.take(selected_indices),
            "label" if space.is_single_label else "labels": pa.nulls(len(rows), pa.string()),
            "suggestion": suggestions,
        }
    )
