"""The pool's delivered predictions, joined with the samples' files."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.samples import Samples
from ups.config.data import DataConfig
from ups.config.params import validate_params
from ups.config.yaml_file import read_params
from ups.errors import ArtifactError, DataError
from ups.media.originals import OriginalReader
from ups.prediction.delivered_labels import read_delivered_labels


class PoolPrediction(NamedTuple):
    sample_id: str
    row: int  # for OriginalReader
    classes: list[str]  # the predicted class, or the accepted tags
    confidence: float | None  # None for tags


class DeliveredPool:
    """The rows of labels.csv, and access to the images or clips that they describe."""

    def __init__(self, paths: ProjectPaths) -> None:
        params = read_params(paths.params)
        validate_params(params)
        self.labels, self.space = read_delivered_labels(paths.final)
        self.samples = Samples(paths.get_samples_path(params["seeds"][0]))
        self.data_path = (paths.root / DataConfig(**params["data"]).path).resolve()
        self.reader = OriginalReader(paths, self.data_path)
        if self.reader.kind == "embedding":
            raise DataError(
                "The samples are embeddings, and this format needs images or clips. "
                f"The predictions are in {paths.final.labels}."
            )
        indices = pc.index_in(self.labels.column(0), self.samples.ids)
        if indices.null_count or self.samples.space != self.space:
            raise ArtifactError(f"{paths.final.labels} is out of date. Run the pipeline first.")
        self.rows = self.samples.rows[indices.to_numpy()]

    @property
    def has_files(self) -> bool:
        """Whether each sample is a file, and not an entry of an archive or an array."""
        return self.reader.get_path(0) is not None

    def iter_predictions(self) -> Iterator[PoolPrediction]:
        class_names = set(self.space.classes)
        for record, row in zip(iter_records(self.labels), self.rows.tolist(), strict=True):
            if self.space.is_single_label:
                classes = [record["label"]] if record["label"] in class_names else []
                confidence = record["confidence"]
            else:
                classes = [name for name in self.space.classes if record[name] == "yes"]
                confidence = None
            yield PoolPrediction(record["sample_id"], row, classes, confidence)

    def encode_png(self, row: int, max_size: int) -> bytes:
        """Return an image that has no file of its own as PNG."""
        if self.reader.kind == "video":
            raise DataError("The clips are in an archive, and this format needs video files.")
        buffer = io.BytesIO()
        self.reader.read_image(row, max_size).save(buffer, "PNG")
        return buffer.getvalue()


def iter_records(table: pa.Table) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(max_chunksize=1024):
        yield from batch.to_pylist()
