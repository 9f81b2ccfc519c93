from pathlib import Path

import pytest

from tests.support.inputs import write_file
from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.ingest.builder import build_catalog
from ups.ingest.label_files import list_files


class CatalogHarness:
    """A project directory with in/, labels/ and corrections/. The sample files are empty."""

    def __init__(self, root: Path):
        self.root = root

    def add_samples(self, *names):
        for name in names:
            self.write_file(f"in/{name}", "")

    def write_file(self, name, content):
        write_file(self.root / name, content)
        return self.root / name

    def build_catalog(self, **settings):
        config = DataConfig(**{"path": "in", "labels": "labels"} | settings)
        corrections = self.root / "corrections"
        self.report = ValidationReport()
        self.catalog = build_catalog(
            config,
            self.root,
            list_files(self.root / config.path),
            [corrections / name for name in list_files(corrections)],
            self.report,
        )
        self.warnings = "\n".join(self.report.warnings)
        return self.catalog

    def read_labels(self, **settings):
        catalog = self.build_catalog(**settings)
        assert self.report.errors == []
        return {catalog.ids[i]: str(label) for i, label in catalog.annotations.labels.items()}

    def read_errors(self, **settings):
        self.build_catalog(**settings)
        return "\n".join(self.report.errors)

    def get_origins(self):
        annotations = self.catalog.annotations
        return {self.catalog.ids[i]: annotations.get_origin(i) for i in annotations.labels}

    def get_ids_in_split(self, split):
        splits = self.catalog.annotations.splits
        return {self.catalog.ids[index] for index in splits if splits[index] == split}


@pytest.fixture
def harness(tmp_path):
    return CatalogHarness(tmp_path)
