"""The interface of the label file readers: a context goes in, and records come out."""

from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import NamedTuple

from ups.artifacts.labels import Origin
from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.ingest.annotations import Label, Task, resolve_task
from ups.ingest.matching import SampleMatcher


@dataclass(frozen=True)
class ReaderContext:
    """What a reader may use besides its file."""

    source_name: str  # names the file in messages
    config: DataConfig
    matcher: SampleMatcher
    report: ValidationReport
    task: Task | None  # None if neither data.task nor an earlier source determines it
    known_classes: AbstractSet[str] = frozenset()  # named by earlier sources
    is_correction: bool = False


class LabelRecord(NamedTuple):
    """One row or entry of a label file, before it is matched to a sample."""

    name: str
    label: Label | None
    split: str = ""
    group: str = ""
    origin: Origin | None = None  # None: given, or a correction in data/corrections


class LabelSource(NamedTuple):
    """The content of one label file."""

    records: list[LabelRecord]
    is_multi_label: bool = False
    has_one_tag_per_record: bool = False  # repeated ids then accumulate, and do not conflict
    declared_classes: frozenset[str] = frozenset()  # each must have a training sample


def build_label_source(records: list[LabelRecord], task: Task | None) -> LabelSource:
    """Wrap records that list each sample's classes, and infer the task if it is None."""
    labels, is_multi_label = resolve_task([record.label for record in records], task)
    pairs = zip(records, labels, strict=True)
    return LabelSource([record._replace(label=label) for record, label in pairs], is_multi_label)
