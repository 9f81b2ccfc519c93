"""The distinct contents among a catalog's samples, and the checks that read the samples."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ups.artifacts.validation import ValidationReport
from ups.config.decode import DecodeConfig
from ups.ingest.annotations import Label
from ups.ingest.catalog import Catalog
from ups.ingest.digests import hash_files
from ups.media.digests import hash_sample
from ups.progress import track_progress

logger = logging.getLogger("ups")

MAX_CONFLICT_FRACTION = 0.001  # large public sets have a few conflicts, CIFAR-100 among them


class ContentIndex(NamedTuple):
    """Maps the included samples to rows of files.parquet. Identical samples share a row."""

    sample_indices: list[int]  # in the catalog
    digests: pa.Array  # one for each of sample_indices
    rows: np.ndarray  # one for each of sample_indices
    first_occurrences: np.ndarray  # for each row, an index into sample_indices


def index_contents(
    catalog: Catalog, paths: list[str], file_stats: np.ndarray, cache_path: Path, thread_count: int
) -> ContentIndex:
    """Hash the included samples. `file_stats` describes `paths`, the listing of data.path."""
    indices = catalog.get_included_indices()
    if catalog.archive_name is None:
        ids = [catalog.ids[index] for index in indices]
        included_ids = set(ids)
        file_stats = file_stats[[path in included_ids for path in paths]]
        digests = hash_files(catalog.root, ids, file_stats, cache_path, thread_count)
    else:
        archive_rows = track_progress(catalog.archive_rows, "scan")
        digests = np.array([hash_sample(s.read_sample(row)) for s, row in archive_rows], "S32")
    _, first_occurrences, rows = np.unique(digests, return_index=True, return_inverse=True)
    if catalog.archive_name is not None:  # a compressed archive is fast only in its own order
        rows = np.argsort(np.argsort(first_occurrences))[rows]
        first_occurrences = np.sort(first_occurrences)
    return ContentIndex(indices, pa.array(digests).cast(pa.string()), rows, first_occurrences)


def reconcile_copies(catalog: Catalog, contents: ContentIndex, report: ValidationReport) -> None:
    """Merge the tags of identical training files, or report their labels as conflicting."""
    annotations = catalog.annotations
    training_labels = annotations.get_training_labels()
    copies_by_row = defaultdict(list)
    for offset in np.flatnonzero(np.bincount(contents.rows)[contents.rows] > 1):
        if (index := contents.sample_indices[offset]) in training_labels:
            copies_by_row[contents.rows[offset]].append(index)
    conflicts = []
    for indices in copies_by_row.values():
        labels = {training_labels[index] for index in indices}
        if len(labels) == 1 or not catalog.corrected_indices.isdisjoint(indices):
            continue
        if not annotations.is_multi_label:
            conflicts.append(" and ".join(catalog.ids[index] for index in indices[:3]))
        elif all(label.is_exhaustive for label in labels):
            merged_label = Label(frozenset().union(*(label.positive for label in labels)))
            annotations.labels |= dict.fromkeys(indices, merged_label)
    description = "Copies of one file with conflicting labels"
    if len(conflicts) > MAX_CONFLICT_FRACTION * len(training_labels):
        report.add_error(f"{description} (if they are tags, set data.task: multi)", conflicts)
    else:
        report.add_warning(f"{description}, too few to matter", conflicts)


def check_labeled_samples(catalog: Catalog, thread_count: int, report: ValidationReport) -> None:
    """Report the unreadable labelled samples, for when the split stage will not be reached."""
    logger.info("The data has errors. Decoding the labelled files too, to report all at once.")
    config = DecodeConfig(size=8, channels=1, frames=1)
    batches = catalog.decode_samples(sorted(catalog.annotations.labels), config, thread_count)
    report.add_error(
        "Unreadable labelled files",
        (
            f"{sample_id} ({reason})"
            for batch in track_progress(batches, "check")
            for sample_id, reason in batch.unreadable.items()
        ),
    )
