"""Checks of a catalog's classes."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.errors import DataError
from ups.ingest.catalog import Catalog
from ups.ingest.names import is_unlabeled_name, make_confusable_key, make_spreadsheet_key

MAX_CLASSES = 10_000
MAX_TAG_CELLS = 200_000_000  # labelled samples times classes, because absent tags are stored too


def check_classes(catalog: Catalog, config: DataConfig, report: ValidationReport) -> None:
    """Report the classes that cannot be trained. A catalog with no labels at all is valid."""
    annotations = catalog.annotations
    classes = annotations.classes
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"There are {len(classes):,} classes, such as {min(classes)}, and the limit is "
            f"{MAX_CLASSES:,}. Check data.path and data.label_columns."
        )
    if annotations.is_multi_label and len(classes) * len(annotations.labels) > MAX_TAG_CELLS:
        raise DataError(
            f"{len(annotations.labels):,} labelled samples times {len(classes):,} classes exceeds "
            f"the limit of {MAX_TAG_CELLS:,}."
        )
    if len(classes) == 1 and not annotations.is_multi_label:
        report.errors.append(
            f"Found only the class {min(classes)}. Label samples of a second class. If it is not "
            "a class, list it in data.unlabelled_names."
        )
    report.add_error(
        "Classes that differ only in case, spacing or invisible characters",
        (" and ".join(names) for names in _find_collisions(classes, make_confusable_key)),
    )
    training_labels = set(annotations.get_training_labels().values())
    trained_classes = {name for label in training_labels for name in label.positive}
    declared_classes = {
        name for name in annotations.declared_classes if not is_unlabeled_name(name, config)
    }
    report.add_error(
        "Classes with no labelled training sample", (classes | declared_classes) - trained_classes
    )
    if annotations.is_multi_label and config.task != "single":
        has_absent_tags = any(label.is_exhaustive or label.negative for label in training_labels)
        if training_labels and not has_absent_tags:
            report.errors.append("No tag is ever marked absent. Write 0 or no; blank is unknown.")
    else:
        report.add_error(
            "Samples with several labels in a single-label task (data.task)",
            (catalog.ids[i] for i, label in annotations.labels.items() if len(label.positive) > 1),
        )


def check_new_classes(given_classes: set[str], classes: set[str], report: ValidationReport) -> None:
    """Report the classes that only corrections name."""
    new_classes = classes - given_classes
    if not (given_classes and new_classes):
        return
    report.add_warning("Classes that only corrections name", new_classes)
    report.add_error(
        "Numeric classes that a spreadsheet has reformatted in the corrections",
        (
            " and ".join(names)
            for names in _find_collisions(classes, make_spreadsheet_key)
            if new_classes.intersection(names) and isinstance(make_spreadsheet_key(names[0]), float)
        ),
    )


def _find_collisions(names: set[str], make_key: Callable[[str], Hashable]) -> list[list[str]]:
    names_by_key = defaultdict(list)
    for name in sorted(names):
        names_by_key[make_key(name)].append(name)
    return [group for group in names_by_key.values() if len(group) > 1]
