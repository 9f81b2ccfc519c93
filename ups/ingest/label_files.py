"""Finding the label files, and reading each with the reader for its format."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from ups.artifacts.validation import ValidationReport
from ups.errors import DataError
from ups.ingest.formats import coco, label_studio
from ups.ingest.formats.clips import UCF_LIST_PATTERN
from ups.ingest.formats.cvat import read_cvat_document
from ups.ingest.matching import SampleMatcher
from ups.ingest.records import LabelSource, ReaderContext
from ups.ingest.tables.columns import LABEL_PATTERN
from ups.ingest.tables.header import extract_table
from ups.ingest.tables.predictions import is_prediction_table
from ups.ingest.tables.reader import read_label_table
from ups.media.archives import is_shard
from ups.media.listing import get_media_kind, walk_files
from ups.spreadsheets.reader import SUFFIXES, build_record_grid, read_grids, translate_parse_errors

LABEL_SUFFIXES = (*SUFFIXES, ".json", ".xml")
# Files that tools write next to the samples, with ids relative to their own directory: Hugging
# Face's imagefolder, and Roboflow's multi-label and COCO exports.
METADATA_PATTERN = re.compile(r"metadata\.(csv|jsonl|parquet)")
SIDECAR_PATTERN = re.compile(rf"{METADATA_PATTERN.pattern}|_classes\.csv|_annotations\.coco\.json")
DOCUMENTATION_PATTERN = re.compile(
    r"(read ?me|licen[sc]e)([^a-z].*)?|.*\.(md|ya?ml)|(classes|classInd|labelmap)\.txt"
    r"|dataset_infos?\.json",
    re.IGNORECASE,
)


def list_files(path: Path) -> list[str]:
    """Return paths relative to `path`: [""] for a file, and [] if it is missing."""
    if path.is_dir():
        return walk_files(path)
    return [""] if path.exists() else []


def select_label_files(paths: list[Path], report: ValidationReport) -> list[Path]:
    """Drop samples, documentation and split lists, and report files of an unsupported format."""
    paths = [
        path
        for path in paths
        if not (
            get_media_kind(path.name)
            or DOCUMENTATION_PATTERN.fullmatch(path.name)
            or UCF_LIST_PATTERN.fullmatch(path.name)
            or is_shard(path)
        )
    ]
    report.add_error(
        f"Label files whose extension is not one of {', '.join(LABEL_SUFFIXES)}",
        (str(path) for path in paths if path.suffix.lower() not in LABEL_SUFFIXES),
    )
    return [path for path in paths if path.suffix.lower() in LABEL_SUFFIXES]


def read_label_file(
    path: Path, data_root: Path, context: ReaderContext, *, is_discovered: bool = False
) -> LabelSource:
    """Read one label file.

    Args:
        path: The file.
        data_root: data.path. Ids in a file under it may be relative to that file's directory.
        context: Passed to the reader.
        is_discovered: The user did not name this file, so it may hold captions and no labels.

    Raises:
        DataError: The file is unreadable or ambiguous. The message starts with `path`.
    """
    suffix = path.suffix.lower()
    directory = _find_relative_directory(path, data_root)
    document: Any
    with translate_parse_errors(path):
        if suffix == ".xml":
            document = ElementTree.parse(path).getroot()
        elif suffix == ".json":
            document = json.loads(path.read_text("utf-8-sig"))
        else:
            document = read_grids(path)
    try:
        if suffix == ".xml":
            source = read_cvat_document(document, context)
        elif coco.is_coco_document(document):
            source = coco.read_coco_document(document, context)
        elif label_studio.is_task_list(document):
            source = label_studio.read_task_list(document, context)
        else:
            grids = [build_record_grid(document)] if suffix == ".json" else document
            table = extract_table(grids, context.matcher)
            source = _read_table(
                table,
                path,
                context,
                is_discovered=is_discovered,
                is_beside_samples=directory is not None,
            )
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        if suffix not in (".json", ".xml"):
            raise
        raise DataError(
            f"{path} is not a valid COCO, Label Studio or CVAT export, or list of records "
            f"({error!r})."
        ) from None
    if directory is None or not directory.parts:
        return source
    return _resolve_relative_names(source, directory / path.name, context.matcher)


def _find_relative_directory(path: Path, data_root: Path) -> Path | None:
    """Return the directory of `path` relative to `data_root`, or None if it is outside."""
    if path.is_relative_to(data_root) and ".." not in path.relative_to(data_root).parts:
        return path.parent.relative_to(data_root)  # even if the directory is a symbolic link
    directory = path.parent.resolve()
    root = data_root.resolve()
    return directory.relative_to(root) if directory.is_relative_to(root) else None


def _read_table(
    table: pa.Table,
    path: Path,
    context: ReaderContext,
    *,
    is_discovered: bool,
    is_beside_samples: bool,
) -> LabelSource:
    if label_studio.is_flat_export(table):
        return label_studio.read_flat_export(table, context)
    names = table.column_names
    if METADATA_PATTERN.fullmatch(path.name) and "file_name" in names:
        has_labels = any(map(LABEL_PATTERN.fullmatch, names)) or is_prediction_table(table)
        if is_discovered and not (has_labels or context.config.label_columns):
            context.report.warnings.append(
                f"Ignored {path.name}, which has no label column (see data.label_columns)"
            )
            return LabelSource([])
        # In the output of `ups export`, sample_id names the original, and file_name the copy.
        if is_beside_samples or "sample_id" not in names:
            config = context.config
            config = config.model_copy(update={"id_column": config.id_column or "file_name"})
            context = replace(context, config=config)
    return read_label_table(table, context)


def _resolve_relative_names(
    source: LabelSource, relative_path: Path, matcher: SampleMatcher
) -> LabelSource:
    """Prefix the file's directory to the ids that are relative to it."""
    prefix = relative_path.parent.as_posix() + "/"
    is_relative = [bool(matcher.find_by_full_path(prefix + row.name)) for row in source.records]
    if SIDECAR_PATTERN.fullmatch(relative_path.name) and any(is_relative):
        # A missing file must not pass its label to a file of the same name in another split.
        is_relative = [True] * len(is_relative)
    records = [
        record._replace(name=prefix + record.name) if needs_prefix else record
        for record, needs_prefix in zip(source.records, is_relative, strict=True)
    ]
    return source._replace(records=records)
