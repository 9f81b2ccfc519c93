"""Loading label files as annotations of a catalog's samples."""

from collections.abc import Set as AbstractSet
from pathlib import Path

from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.errors import DataError
from ups.ingest.annotations import HELD_OUT_SPLITS, Annotations, Task
from ups.ingest.catalog import Catalog
from ups.ingest.formats.voc import read_voc_files
from ups.ingest.label_files import read_label_file
from ups.ingest.matching import SampleMatcher
from ups.ingest.names import parse_split_name
from ups.ingest.records import ReaderContext
from ups.ingest.resolution import add_records


class AnnotationLoader:
    """Reads label files. A file that cannot be read adds an error to the report."""

    def __init__(self, catalog: Catalog, config: DataConfig, report: ValidationReport) -> None:
        self.catalog = catalog
        self.config = config
        self.report = report
        self.matcher = SampleMatcher(catalog.ids)

    def load_label_files(
        self, paths: list[Path], directory_names: AbstractSet[str], *, is_discovered: bool
    ) -> Annotations:
        """Combine files that must not contradict each other.

        Args:
            paths: The files.
            directory_names: Directories that may prove to be classes.
            is_discovered: The files were found under data.path, and not named by the user.
        """
        annotations = Annotations()
        held_out_indices = {}
        for path in paths:
            context = self._create_context(path, annotations, directory_names)
            indices = self._add_file(annotations, path, context, is_discovered=is_discovered)
            if parse_split_name(path.stem) in HELD_OUT_SPLITS:
                held_out_indices[path] = indices
        if directory_names or len(held_out_indices) < len(paths):
            for path, indices in held_out_indices.items():
                self._apply_file_split(annotations, path, indices)
        return annotations

    def load_corrections(self, path: Path) -> Annotations:
        annotations = Annotations()
        context = self._create_context(path, annotations, is_correction=True)
        self._add_file(annotations, path, context, is_discovered=False)
        return annotations

    def load_voc_files(self, root: Path, paths: list[str]) -> Annotations:
        annotations = Annotations()
        context = self._create_context(root, annotations)
        add_records(annotations, read_voc_files(root, paths, context), self.catalog, context)
        return annotations

    def _add_file(
        self, annotations: Annotations, path: Path, context: ReaderContext, *, is_discovered: bool
    ) -> list[int]:
        try:
            source = read_label_file(path, self.catalog.root, context, is_discovered=is_discovered)
        except DataError as error:
            self.report.errors.append(str(error))
            self.catalog.is_complete = False
            return []
        if not source.records:
            return []
        return add_records(annotations, source, self.catalog, context)

    def _apply_file_split(self, annotations: Annotations, path: Path, indices: list[int]) -> None:
        """Hold out the samples of a file such as test.csv, unless they already have a split."""
        split = parse_split_name(path.stem) or "train"
        directory_splits = self.catalog.annotations.splits
        indices = [
            index
            for index in indices
            if index not in annotations.splits
            and directory_splits.get(index) not in HELD_OUT_SPLITS
        ]
        if indices:
            annotations.splits |= dict.fromkeys(indices, split)
            self.report.warnings.append(
                f"The {len(indices):,} samples in {path.name} are {split} data, by that file's name"
            )

    def _create_context(
        self,
        path: Path,
        pending: Annotations,
        directory_names: AbstractSet[str] = frozenset(),
        *,
        is_correction: bool = False,
    ) -> ReaderContext:
        current = self.catalog.annotations
        task: Task | None = None if self.config.task == "auto" else self.config.task
        if task is None and (current.is_multi_label or pending.is_multi_label):
            task = "multi"
        elif task is None and is_correction and current.labels:
            task = "single"
        classes = current.classes | pending.classes | set(directory_names)
        return ReaderContext(
            path.name, self.config, self.matcher, self.report, task, classes, is_correction
        )
