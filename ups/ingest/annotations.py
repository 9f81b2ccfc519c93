"""Labels, and the annotations that a source gives to the samples of a catalog."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ups.artifacts.labels import Origin
from ups.ingest.names import normalize_name
from ups.media.array_split import SPLIT_ALIASES

Task = Literal["single", "multi"]
HELD_OUT_SPLITS = ("val", "test")
POOL_SPLIT = "unlabelled"
SPLIT_BY_CELL = SPLIT_ALIASES | {"dev": "val", "trainval": "train", "pool": POOL_SPLIT}


class Label(NamedTuple):
    """The classes that one sample is known to have and to lack."""

    positive: frozenset[str]
    negative: frozenset[str] = frozenset()
    is_exhaustive: bool = True  # every other class is absent, and not unknown

    def apply_override(self, override: "Label") -> "Label":
        """Return this label, updated for every class on which `override` is not unknown."""
        if override.is_exhaustive:
            return override
        positive = self.positive - override.negative | override.positive
        negative = self.negative - override.positive | override.negative
        return Label(positive, negative, self.is_exhaustive)

    def conflicts_with(self, other: "Label") -> bool:
        return self._excludes_any(other.positive) or other._excludes_any(self.positive)

    def _excludes_any(self, classes: frozenset[str]) -> bool:
        return bool(classes - self.positive if self.is_exhaustive else classes & self.negative)

    def __str__(self) -> str:
        return " + ".join(sorted(self.positive)) or "none"


def create_label(*names: str) -> Label:
    """Return the exhaustive label with these classes. Blank names are dropped."""
    return Label(frozenset(filter(None, map(normalize_name, names))))


def collect_classes(labels: Iterable[Label | None]) -> set[str]:
    return {name for label in set(labels) if label for name in label.positive | label.negative}


def resolve_task(labels: list[Label | None], task: Task | None) -> tuple[list[Label | None], bool]:
    """Return the labels, and whether they are tags. An empty label is valid only for tags."""
    has_several_classes = any(label and len(label.positive) > 1 for label in set(labels))
    if task == "multi" or (task is None and has_several_classes):
        return labels, True
    return [label if label and label.positive else None for label in labels], False


@dataclass
class Annotations:
    """Labels, splits, groups and origins, keyed by the sample's index in the catalog."""

    labels: dict[int, Label] = field(default_factory=dict)
    splits: dict[int, str] = field(default_factory=dict)  # the default is "train"
    groups: dict[int, str] = field(default_factory=dict)
    origins: dict[int, Origin] = field(default_factory=dict)  # the default is Origin.GIVEN
    declared_classes: set[str] = field(default_factory=set)  # named by one-hot columns
    is_multi_label: bool = False

    @property
    def classes(self) -> set[str]:
        return collect_classes(self.labels.values())

    def get_origin(self, index: int) -> Origin | None:
        return self.origins.get(index, Origin.GIVEN) if index in self.labels else None

    def get_training_labels(self) -> dict[int, Label]:
        return {
            index: label
            for index, label in self.labels.items()
            if self.splits.get(index) not in HELD_OUT_SPLITS
        }

    def apply_overrides(self, overrides: "Annotations") -> None:
        """Merge a source that takes precedence. Correcting a label keeps its origin."""
        for index, origin in overrides.origins.items():
            if index not in self.labels or origin in (Origin.REQUESTED, Origin.SPOT_CHECK):
                self.origins[index] = origin
        for index, label in overrides.labels.items():
            previous_label = self.labels.get(index)
            self.labels[index] = previous_label.apply_override(label) if previous_label else label
        self.splits |= overrides.splits
        self.groups |= overrides.groups
        self.declared_classes |= overrides.declared_classes
        self.is_multi_label |= overrides.is_multi_label
