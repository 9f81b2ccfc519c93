"""The delivered model, loaded from a directory that needs nothing else from its project."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ups.artifacts.ownership import write_output
from ups.artifacts.paths import FinalPaths, ProjectPaths
from ups.artifacts.predictions import build_class_columns
from ups.artifacts.tables import read_array, read_json
from ups.config.execution import ExecutionConfig
from ups.config.yaml_file import read_params
from ups.errors import ConfigError, DataError
from ups.inference.scorer import load_scorer
from ups.inference.similarity import compute_prototype_similarity
from ups.media.decoder import Decoder
from ups.media.inputs import Input, read_inputs
from ups.prediction.delivered_labels import get_label_columns
from ups.progress import track_progress
from ups.runtime.threads import get_thread_count
from ups.selection.acceptance import AcceptancePolicy
from ups.spreadsheets.predictions import append_review_columns
from ups.spreadsheets.writer import write_sheet

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("ups")


def read_project_device(root: Path) -> str | None:
    """Return execution.device of the project at `root`, or None if that is not a project."""
    params_path = ProjectPaths(root).params
    if not (params_path.is_file() and (root / "stages/infer.py").is_file()):
        return None
    return ExecutionConfig.parse(read_params(params_path).get("execution", {}), "execution").device


class Predictor:
    """Labels new samples with the preprocessing, passes and thresholds that labelled the pool."""

    def __init__(self, paths: FinalPaths, device: str) -> None:
        self._scorer = load_scorer(paths.model, paths.backbone, device=device)
        self._space = self._scorer.space
        self._prototypes = np.array(read_array(paths.prototypes))
        self._acceptance = AcceptancePolicy.from_metadata(read_json(paths.acceptance))
        self._decoder = Decoder.from_model(
            self._scorer.stored_shape, self._scorer.spec.pixel_mapping
        )
        # The scorer loads its weights on first use, by when a new run may have replaced them.
        self._scorer.score(np.zeros((1, *self._decoder.shape), self._decoder.dtype))

    @classmethod
    def load(cls, directory: str | Path, *, device: str | None = None) -> Predictor:
        """Load a delivered model. A model defined in models/ runs that Python code.

        Args:
            directory: A project's data/final, or a copy of it.
            device: "auto", "cpu", "cuda" or "mps". Defaults to execution.device of the project
                that contains `directory`, and otherwise to "auto".

        Raises:
            ArtifactError: A file of the model is missing or corrupt.
            DeviceError: The device is unavailable.
        """
        directory = Path(directory).expanduser().resolve()
        device = device or read_project_device(directory.parent.parent) or "auto"
        return cls(FinalPaths(directory), ExecutionConfig.parse({"device": device}, "load").device)

    @property
    def classes(self) -> list[str]:
        return list(self._space.classes)

    def predict(
        self, inputs: Input | Iterable[Input], *, skip_unreadable: bool = False
    ) -> pd.DataFrame:
        """Return a row for each sample: labels.csv's columns, `mean_<class>` and `var_<class>`.

        Args:
            inputs: A path to a file, directory or .npz; a PIL image; an array of shape
                (N, height, width[, channels]), (N, frames, height, width, channels) or
                (N, embedding_width); or a sequence of paths, images or single-sample arrays.
                `sample_id` is the path as given, or the index of an input in memory.
            skip_unreadable: Log a warning for an unreadable sample and omit its row.

        Raises:
            DataError: An input is missing, unreadable, or of a kind that the model cannot read.
        """
        tables = self._iter_tables(inputs, skip_unreadable=skip_unreadable, include_moments=True)
        return pa.concat_tables(tables).to_pandas()

    def write_predictions(self, inputs: Input | Iterable[Input], output_path: str | Path) -> int:
        """Write predictions to a .csv or .parquet file, as `ups predict` does.

        Unreadable samples are skipped with a warning. Parquet is written a batch at a time.

        Returns:
            The number of rows written.

        Raises:
            ProjectError: `output_path` holds something other than UPS's own unedited output.
        """
        output_path = Path(output_path).expanduser()
        if output_path.suffix.lower() not in (".csv", ".parquet"):
            raise ConfigError(f"--out {output_path}: the extension must be .parquet or .csv.")
        is_csv = output_path.suffix.lower() == ".csv"
        include_moments = not (is_csv and self._space.is_single_label)
        tables = self._iter_tables(inputs, skip_unreadable=True, include_moments=include_moments)
        with write_output(output_path) as path:
            if is_csv:
                table = pa.concat_tables(tables)
                write_sheet(path, table)
                return len(table)
            first_table = next(tables)
            with pq.ParquetWriter(path, first_table.schema) as writer:
                for table in chain([first_table], tables):
                    writer.write_table(table)
            return pq.read_metadata(path).num_rows

    def _iter_tables(
        self, inputs: Input | Iterable[Input], *, skip_unreadable: bool, include_moments: bool
    ) -> Iterator[pa.Table]:
        """Yield at least one table, or raise DataError."""
        is_empty = True
        batches = read_inputs(inputs, self._decoder, get_thread_count())
        for batch in track_progress(batches, "predict"):
            for sample_id, reason in batch.unreadable.items():
                if not skip_unreadable:
                    raise DataError(
                        f"Cannot read {sample_id}: {reason}. Pass skip_unreadable=True to omit it."
                    )
                logger.warning("Skipped %s: %s", sample_id, reason)
            if batch.ids:
                is_empty = False
                yield self._build_table(batch.ids, batch.rows, include_moments=include_moments)
        if is_empty:
            raise DataError("None of the inputs could be read.")

    def _build_table(self, ids: list[str], rows: np.ndarray, *, include_moments: bool) -> pa.Table:
        space = self._space
        scores = self._scorer.score(rows)
        familiarity = None
        if space.is_single_label:
            embeddings = scores["embedding"].astype(np.float16)  # as the pipeline stores them
            familiarity = compute_prototype_similarity(embeddings, self._prototypes)
        columns = self._acceptance.build_columns(space, scores["mean"], scores["var"], familiarity)
        # Lists, not a dict: a tag may have the name of another column.
        table = pa.table([pa.array(ids), *columns.values()], ["sample_id", *columns])
        table = append_review_columns(table, get_label_columns(space))
        if not include_moments:
            return table
        moments = build_class_columns(space, {kind: scores[kind] for kind in ("mean", "var")})
        return pa.table([*table.columns, *moments.values()], [*table.column_names, *moments])
