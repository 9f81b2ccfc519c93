"""Deciding which directories are classes, given their names and the label files."""

import re
from collections import defaultdict

from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.ingest.annotations import (
    HELD_OUT_SPLITS,
    POOL_SPLIT,
    Annotations,
    collect_classes,
    create_label,
)
from ups.ingest.catalog import Catalog
from ups.ingest.directory_layout import PathAnnotation
from ups.ingest.names import (
    BATCH_DIRECTORY_PATTERN,
    is_confirmed_class,
    is_unlabeled_name,
    make_confusable_key,
    normalize_name,
)

YEAR_PATTERN = re.compile(r"(19|20)\d\d")
DOUBTFUL_DIRECTORIES_MESSAGE = (
    "Directories that may not be classes; list each in data.confirmed_classes or in "
    "data.unlabelled_names"
)


def apply_class_directories(
    catalog: Catalog,
    layout: list[PathAnnotation],
    file_annotations: Annotations,
    config: DataConfig,
    report: ValidationReport,
) -> None:
    """Label the samples in class directories. `file_annotations` come from data.labels."""
    indices_by_name = defaultdict(list)
    for index, annotation in enumerate(layout):
        if annotation.class_name:
            indices_by_name[annotation.class_name].append(index)
    classes, doubtful_names = _select_classes(indices_by_name, layout, file_annotations, config)
    report.add_warning(
        "Directories not taken as classes, since no label file uses their names (see "
        "data.confirmed_classes)",
        indices_by_name.keys() - classes - doubtful_names,
    )
    report.add_error(DOUBTFUL_DIRECTORIES_MESSAGE, doubtful_names)
    catalog.is_complete &= not doubtful_names
    split_like_names = set()
    for name, indices in indices_by_name.items():
        label = create_label(name)
        for index in indices:
            fallback_split = layout[index].fallback_split
            if name in classes:
                catalog.annotations.labels[index] = label
                if fallback_split in HELD_OUT_SPLITS:
                    split_like_names.add(name)
            elif fallback_split:
                catalog.annotations.splits[index] = fallback_split
    report.add_error(
        "Directories that may be a class or a split; list a class in data.confirmed_classes, and "
        "give a split class directories",
        split_like_names,
    )
    if classes:
        _report_empty_directories(catalog, indices_by_name, config, report)
    elif layout:
        catalog.excluded_indices.clear()


def check_against_corrections(
    catalog: Catalog, directory_classes: set[str], config: DataConfig, report: ValidationReport
) -> None:
    """Question the class directories if the corrections use an entirely different set of classes.

    This happens when a project is labelled only by corrections, and new files come in directories.
    """
    corrected_classes = collect_classes(
        map(catalog.annotations.labels.get, catalog.corrected_indices)
    )
    has_support = any(
        name in corrected_classes or is_confirmed_class(name, config) for name in directory_classes
    )
    if len(corrected_classes) > 1 and not has_support:
        report.add_error(DOUBTFUL_DIRECTORIES_MESSAGE, directory_classes)


def _select_classes(
    indices_by_name: dict[str, list[int]],
    layout: list[PathAnnotation],
    file_annotations: Annotations,
    config: DataConfig,
) -> tuple[set[str], set[str]]:
    """Return the directory names that are classes, and those that are ambiguous."""
    file_labels = file_annotations.labels
    file_class_keys = set(map(make_confusable_key, file_annotations.classes))
    supported_names = {
        name
        for name in indices_by_name
        if make_confusable_key(name) in file_class_keys or is_confirmed_class(name, config)
    }
    has_training_labels = any(
        layout[index].class_name or layout[index].split not in (None, POOL_SPLIT, *HELD_OUT_SPLITS)
        for index in (file_labels if layout else ())
    )
    is_lone_subdirectory = len(indices_by_name) == 1 and PathAnnotation("train") in layout
    if (has_training_labels or is_lone_subdirectory) and not supported_names:
        return set(), set()
    batch_names = _find_batch_names(set(indices_by_name))
    doubtful_names = batch_names - supported_names
    classes = indices_by_name.keys() - doubtful_names
    if has_training_labels and not batch_names & supported_names:
        doubtful_names = set()  # the label files name the classes, and these are not among them
    for name in classes - supported_names:
        if len({file_labels.get(index) for index in indices_by_name[name]} - {None}) > 1:
            doubtful_names.add(name)
    return classes - doubtful_names, doubtful_names


def _find_batch_names(names: set[str]) -> set[str]:
    years = set(filter(YEAR_PATTERN.fullmatch, names))
    if any(name.isdecimal() for name in names - years):  # the classes are numbered
        return {
            name
            for name in names
            if BATCH_DIRECTORY_PATTERN.fullmatch(name) and not name.isdecimal()
        }
    return years | set(filter(BATCH_DIRECTORY_PATTERN.fullmatch, names))


def _report_empty_directories(
    catalog: Catalog,
    indices_by_name: dict[str, list[int]],
    config: DataConfig,
    report: ValidationReport,
) -> None:
    """Name the siblings of class directories that are empty, which the file listing omits."""
    parents = set()
    for name, indices in indices_by_name.items():
        components = catalog.ids[indices[0]].split("/")[:-1]
        depth = list(map(normalize_name, components)).index(name)
        parents.add(catalog.root.joinpath(*components[:depth]))
    empty_names = (
        normalize_name(directory.name)
        for parent in parents
        for directory in parent.glob("[!.]*/")
        if normalize_name(directory.name) not in indices_by_name
        and not any(directory.glob("[!.]*"))
    )
    report.add_warning(
        "Empty directories, which are not classes until they hold a sample",
        (name for name in empty_names if not is_unlabeled_name(name, config)),
    )
