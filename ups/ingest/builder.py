"""Building one validated catalog from data.path and the label sources. No sample is decoded."""

import re
from collections import Counter
from collections.abc import Set as AbstractSet
from pathlib import Path

from ups.artifacts.labels import RANDOM_ORIGINS
from ups.artifacts.validation import ValidationReport
from ups.config.data import DataConfig
from ups.errors import DataError
from ups.ingest.annotations import HELD_OUT_SPLITS, POOL_SPLIT
from ups.ingest.catalog import Catalog
from ups.ingest.class_directories import apply_class_directories, check_against_corrections
from ups.ingest.directory_layout import PathAnnotation, annotate_paths
from ups.ingest.formats import clips, voc
from ups.ingest.formats.archives import read_archive_catalog
from ups.ingest.label_files import SIDECAR_PATTERN, list_files, select_label_files
from ups.ingest.loader import AnnotationLoader
from ups.ingest.names import is_unlabeled_name
from ups.ingest.tables.reader import REVIEW_FILE_NAME
from ups.ingest.validation import check_classes, check_new_classes
from ups.media.archives import find_archive
from ups.media.listing import find_most_common_kind, get_extension, get_media_kind


def build_catalog(
    config: DataConfig,
    project_root: Path,
    data_paths: list[str],
    correction_paths: list[Path],
    report: ValidationReport,
) -> Catalog:
    """Combine the sources. Label files override class directories, and corrections override both.

    Args:
        config: Its relative `path` and `labels` are resolved against `project_root`.
        project_root: The project directory.
        data_paths: The listing of data.path, from `list_files`.
        correction_paths: The files in data/corrections.
        report: Receives the errors and warnings. The caller raises on errors.
    """
    data_root = project_root / config.path
    labels_root = project_root / config.labels
    catalog, layout = _list_samples(data_root, data_paths, config, report)
    loader = AnnotationLoader(catalog, config, report)
    label_names = list_files(labels_root)
    if catalog.kind == "video":
        list_paths = [data_root / path for path in data_paths if path.endswith(".txt")]
        test_list = clips.find_ucf_test_list([labels_root / name for name in label_names])
        if test_list := test_list or clips.find_ucf_test_list(list_paths):
            clips.apply_ucf_test_list(test_list, catalog, loader.matcher, report)

    voc_names = list(filter(voc.VOC_FILE_PATTERN.fullmatch, label_names))
    if catalog.archive_name is None and not layout:
        catalog.annotations.apply_overrides(loader.load_voc_files(data_root, data_paths))
    label_paths = [labels_root / name for name in sorted(set(label_names) - set(voc_names))]
    label_paths = select_label_files(label_paths, report)
    directory_names = {annotation.class_name for annotation in layout if annotation.class_name}
    is_discovered = bool(layout) and not (label_paths or voc_names or directory_names)
    if is_discovered:
        sidecar_names = (p for p in data_paths if SIDECAR_PATTERN.fullmatch(p.rpartition("/")[2]))
        label_paths = [data_root / name for name in sidecar_names]
    file_annotations = loader.load_label_files(
        label_paths, directory_names, is_discovered=is_discovered
    )
    if voc_names and (layout or not labels_root.resolve().is_relative_to(data_root.resolve())):
        file_annotations.apply_overrides(loader.load_voc_files(labels_root, voc_names))
    apply_class_directories(catalog, layout, file_annotations, config, report)
    catalog.annotations.apply_overrides(file_annotations)
    catalog.annotations.is_multi_label |= config.task == "multi"
    _move_unlabeled_splits_to_pool(catalog, report)

    given_classes = catalog.annotations.classes
    _apply_corrections(loader, correction_paths)
    check_new_classes(given_classes, catalog.annotations.classes, report)
    if layout and not file_annotations.labels:
        check_against_corrections(catalog, given_classes, config, report)

    catalog.excluded_indices -= catalog.annotations.labels.keys()
    excluded_ids = (catalog.ids[index] for index in catalog.excluded_indices)
    report.add_warning(
        "Ignored, being outside the split and class directories",
        (sample_id.rpartition("/")[0] or sample_id for sample_id in excluded_ids),
    )
    if layout:
        _report_other_files(data_paths, catalog, {path.name for path in label_paths}, report)
    if catalog.is_complete:
        check_classes(catalog, config, report)
    return catalog


def _list_samples(
    root: Path, paths: list[str], config: DataConfig, report: ValidationReport
) -> tuple[Catalog, list[PathAnnotation]]:
    """Return the catalog, and its directory layout, which is empty for archives and VOC."""
    if not paths and not root.exists():
        raise DataError(f"data.path: {root} is missing.")
    if not (kind := find_most_common_kind(paths)):
        archive_name = find_archive(root, paths) if root.is_dir() else ""
        return read_archive_catalog(root, archive_name, config, report), []
    if invalid_paths := [ascii(path) for path in paths if re.search("[\udc80-\udcff]", path)]:
        report.add_error("File names that are not UTF-8; rename them", invalid_paths)
        report.raise_on_errors()
    catalog = Catalog(root, kind, [path for path in paths if get_media_kind(path) == kind])
    if voc.is_voc_layout(paths):
        for index, path in enumerate(catalog.ids):
            is_pool = any(is_unlabeled_name(name, config) for name in path.split("/")[:-1])
            if not (voc.IMAGE_PATTERN.fullmatch(path) or is_pool):
                catalog.excluded_indices.add(index)
        return catalog, []
    layout = annotate_paths(catalog.ids, config)
    for index, annotation in enumerate(layout):
        if annotation.split:
            catalog.annotations.splits[index] = annotation.split
        else:
            catalog.excluded_indices.add(index)
    if kind == "video":
        catalog.annotations.groups = clips.find_source_videos(catalog.ids)
    return catalog, layout


def _apply_corrections(loader: AnnotationLoader, paths: list[Path]) -> None:
    voc_paths = [path for path in paths if voc.VOC_FILE_PATTERN.fullmatch(path.as_posix())]
    loader.report.add_error(
        "VOC files among the corrections, in which edits cannot be told from predictions; export "
        'as "CVAT for images 1.1"',
        map(str, voc_paths),
    )
    paths = select_label_files(sorted(set(paths) - set(voc_paths), key=str), loader.report)
    for path in sorted(paths, key=lambda path: path.name == REVIEW_FILE_NAME):
        corrections = loader.load_corrections(path)
        loader.catalog.annotations.apply_overrides(corrections)
        loader.catalog.corrected_indices |= corrections.labels.keys()


def _move_unlabeled_splits_to_pool(catalog: Catalog, report: ValidationReport) -> None:
    """A competition's test directory has no labels, so it is useful only as pool data."""
    splits = catalog.annotations.splits
    labeled_splits = {
        splits.get(index)
        for index in catalog.annotations.labels
        if catalog.annotations.get_origin(index) in RANDOM_ORIGINS
    }
    for split in sorted(set(HELD_OUT_SPLITS) - labeled_splits):
        if indices := [index for index, name in splits.items() if name == split]:
            splits |= dict.fromkeys(indices, POOL_SPLIT)
            report.warnings.append(
                f"The {len(indices):,} {split} samples have no labels, so they join the pool"
            )


def _report_other_files(
    paths: list[str], catalog: Catalog, label_file_names: AbstractSet[str], report: ValidationReport
) -> None:
    extension_counts = Counter(
        get_extension(path)
        for path in paths
        if get_media_kind(path) != catalog.kind
        and path.rpartition("/")[2] not in label_file_names
        and not clips.UCF_LIST_PATTERN.search(path)
    )
    report.add_warning(
        f"Ignored files that are not {catalog.kind}s",
        (f"{count:,} *.{extension}" for extension, count in extension_counts.items()),
    )
