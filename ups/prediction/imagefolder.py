"""Export of the training labels and the pool as a Hugging Face imagefolder or videofolder."""

import json
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ups.artifacts.ownership import write_output
from ups.prediction.pool import DeliveredPool, iter_records
from ups.progress import track_progress
from ups.spreadsheets.predictions import CONFIRMED_COLUMN, MODEL_OUTPUT_COLUMN

MAX_IMAGE_SIZE = 2**16
DECISION_BY_TARGET = {1: "yes", -1: "no", 0: "undecided"}


def export_imagefolder(pool: DeliveredPool, output_directory: Path) -> list[Path]:
    """Write train/metadata.jsonl and a copy of each sample. Test and validation data is omitted."""
    with write_output(output_directory, is_directory=True) as temporary_directory:
        directory = temporary_directory / "train"
        directory.mkdir(parents=True)
        samples = chain(_iter_labeled_samples(pool), _iter_pool_samples(pool))
        with (directory / "metadata.jsonl").open("w", encoding="utf-8") as file:
            for index, (record, row) in enumerate(track_progress(samples, "export")):
                # Flat, numbered names: `datasets` infers splits and classes from paths.
                path = pool.reader.get_path(row)
                file_name = f"{index:07}{path.suffix.lower() if path else '.png'}"
                if path:
                    shutil.copyfile(path, directory / file_name)
                else:
                    (directory / file_name).write_bytes(pool.encode_png(row, MAX_IMAGE_SIZE))
                file.write(json.dumps({"file_name": file_name} | record) + "\n")
    return [output_directory]


def _iter_labeled_samples(pool: DeliveredPool) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield the user's training labels as confirmed rows, with the pool's columns."""
    samples = pool.samples
    mask = samples.get_split_mask("labelled") | samples.table["held_out"].to_numpy()
    indices = np.flatnonzero(mask)
    sample_ids = samples.ids.take(indices).to_pylist()
    classes = pool.space.classes
    for index, sample_id, targets in zip(
        indices, sample_ids, samples.get_targets(indices), strict=True
    ):
        record: dict[str, Any] = {"sample_id": sample_id}
        if pool.space.is_single_label:
            record |= {"label": classes[targets.argmax()], "confidence": 1.0, "uncertainty": 0.0}
            record |= {"accepted": True, "foreign": False}
        else:
            record |= zip(classes, map(DECISION_BY_TARGET.get, targets.tolist()), strict=True)
        record |= {CONFIRMED_COLUMN: "yes", MODEL_OUTPUT_COLUMN: ""}
        yield record, int(samples.rows[index])


def _iter_pool_samples(pool: DeliveredPool) -> Iterator[tuple[dict[str, Any], int]]:
    return zip(iter_records(pool.labels), pool.rows.tolist(), strict=True)
