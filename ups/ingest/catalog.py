"""The samples of a data source, with their annotations."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ups.config.decode import DecodeConfig
from ups.ingest.annotations import Annotations, Task
from ups.media.array_split import ArraySplit
from ups.media.decoder import Decoder
from ups.media.inputs import DecodedBatch, iter_decoded_batches
from ups.media.listing import MediaKind
from ups.media.samples import Sample


@dataclass
class Catalog:
    """Samples, identified by their index in `ids`."""

    root: Path
    kind: MediaKind
    ids: list[str]  # for files, the paths relative to `root`
    archive_name: str | None = None  # relative to `root`; None if each sample is a file
    archive_splits: list[ArraySplit] = field(default_factory=list)
    annotations: Annotations = field(default_factory=Annotations)
    corrected_indices: set[int] = field(default_factory=set)
    excluded_indices: set[int] = field(default_factory=set)  # outside the directory layout
    is_complete: bool = True  # false if an unreadable or ambiguous source was skipped
    has_conflicts: bool = False  # a sample has two labels, which may mean that they are tags

    @property
    def task(self) -> Task:
        return "multi" if self.annotations.is_multi_label else "single"

    @property
    def embedding_dim(self) -> int:
        return self.archive_splits[0].embedding_dim if self.archive_splits else 0

    @cached_property
    def archive_rows(self) -> list[tuple[ArraySplit, int]]:
        """The archive split and row of each sample."""
        return [(split, row) for split in self.archive_splits for row in range(split.sample_count)]

    def get_included_indices(self) -> list[int]:
        return [index for index in range(len(self.ids)) if index not in self.excluded_indices]

    def read_sample(self, index: int) -> Sample:
        if self.archive_name is None:
            return self.root / self.ids[index]
        split, row = self.archive_rows[index]
        return split.read_sample(row)

    def decode_samples(
        self, indices: list[int], config: DecodeConfig, thread_count: int
    ) -> Iterator[DecodedBatch]:
        """Decode the samples at `indices`, which should be in increasing order."""
        decoder = Decoder(self.kind, config, self.embedding_dim)
        ids = [self.ids[index] for index in indices]
        return iter_decoded_batches(decoder, self.read_sample, indices, ids, thread_count)
