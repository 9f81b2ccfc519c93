"""Label Studio's JSON, JSON-MIN, CSV and TSV exports. Only submitted annotations are labels."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from ups.artifacts.labels import Origin
from ups.errors import DataError
from ups.ingest.annotations import create_label
from ups.ingest.matching import SampleMatcher
from ups.ingest.records import LabelRecord, LabelSource, ReaderContext, build_label_source
from ups.ingest.tables.columns import LABEL_PATTERN
from ups.media.listing import get_media_kind

SIGNATURE_COLUMNS = frozenset({"annotation_id", "annotator", "lead_time"})
BOOKKEEPING_COLUMNS = SIGNATURE_COLUMNS | {"id", "created_at", "updated_at", "agreement", "history"}
# An uploaded file is stored as /data/upload/PROJECT/ + 8 random hexadecimal digits + "-" + name.
UPLOAD_PATTERN = re.compile(r"(?:.*/)?upload/\d+/([0-9a-f]{8}-(.+))")
TAXONOMY_SEPARATOR = " > "


def is_task_list(document: Any) -> bool:
    if not (isinstance(document, list) and document and isinstance(document[0], dict)):
        return False
    return isinstance(document[0].get("data"), dict)


def is_flat_export(table: pa.Table) -> bool:
    return SIGNATURE_COLUMNS.issubset(table.column_names)


def read_task_list(tasks: list[dict[str, Any]], context: ReaderContext) -> LabelSource:
    """Read the JSON export. Predictions, drafts and cancelled annotations are ignored."""
    submissions = [
        (task, annotation.get("result") or [])
        for task in tasks
        for annotation in task.get("annotations") or task.get("completions") or []
        if _is_submitted(annotation)
    ]
    control_names = {
        region["from_name"]
        for _, regions in submissions
        for region in regions
        if any(_iter_class_names(region.get("value", {})))
    }
    control_name = _select_control(sorted(control_names), context) if control_names else None
    records = []
    for task, regions in submissions:
        values = [region["value"] for region in regions if region.get("from_name") == control_name]
        records.append(_build_record(task["data"], values, context))
    if not records:
        context.report.warnings.append(f"{context.source_name} has no submitted annotations")
    return build_label_source(records, context.task)


def read_flat_export(table: pa.Table, context: ReaderContext) -> LabelSource:
    """Read the CSV, TSV or JSON-MIN export, which has one row for each annotation."""
    table = table.filter(pc.not_equal(table["annotation_id"], ""))
    candidates = [
        name
        for name in table.column_names
        if name not in (*BOOKKEEPING_COLUMNS, "sample_id", context.config.id_column)
        and not any(map(_is_media_reference, table[name][:1].to_pylist()))
    ]
    if not (len(table) and candidates):
        context.report.warnings.append(f"{context.source_name} has no submitted annotations")
        return LabelSource([])
    with_label_header = list(filter(LABEL_PATTERN.fullmatch, candidates))
    if not set(context.config.label_columns or ()) & set(candidates):
        candidates = with_label_header or candidates
    control_name = _select_control(candidates, context)
    records = [
        _build_record(row, [_parse_cell(row[control_name])], context) for row in table.to_pylist()
    ]
    return build_label_source(records, context.task)


def _is_submitted(annotation: dict[str, Any]) -> bool:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return False
    # The bulk action that converts predictions to annotations records no lead time.
    return not annotation.get("parent_prediction") or annotation.get("lead_time") is not None


def _select_control(names: list[str], context: ReaderContext) -> str:
    """Return the name of the one control tag that holds the labels."""
    selected = [name for name in context.config.label_columns or () if name in names] or names
    if len(selected) > 1:
        raise DataError(f"which of {', '.join(selected)} holds the labels? Set data.label_columns.")
    return selected[0]


def _build_record(data: dict[str, Any], values: list[Any], context: ReaderContext) -> LabelRecord:
    label = create_label(*_iter_class_names(values))
    if data.get("sample_id") not in (None, ""):  # the task came from `ups export`
        return LabelRecord(str(data["sample_id"]), label, origin=Origin.CORRECTION)
    references = list(filter(_is_media_reference, data.values()))
    if context.config.id_column in data:
        references = [str(data[context.config.id_column])]
    if len(references) != 1:
        raise DataError(f"which of {', '.join(data)} names the sample? Set data.id_column.")
    return LabelRecord(_resolve_reference(references[0], context.matcher), label)


def _parse_cell(cell: str) -> Any:
    """Return a single choice as it is. Anything else is stored as JSON."""
    if cell.startswith(("{", "[")):
        try:
            return json.loads(cell)
        except ValueError:
            return cell
    return cell


def _iter_class_names(value: Any) -> Iterator[str]:
    """Yield the classes in a choice, in a region's value, or in a list of them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _iter_class_names(item)
    elif isinstance(value, dict):
        for key, items in value.items():
            if key in ("choices", "taxonomy") or key.endswith("labels"):
                for item in items:
                    yield TAXONOMY_SEPARATOR.join(item) if isinstance(item, list) else str(item)


def _is_media_reference(value: Any) -> bool:
    return isinstance(value, str) and get_media_kind(_extract_path(value)) is not None


def _extract_path(reference: str) -> str:
    """Return the file path in a URL. A plain path is returned unchanged."""
    if not re.match(r"/data/|https?://", reference):
        return reference
    url = urlsplit(reference)
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]  # local files: ?d=PATH


def _resolve_reference(reference: str, matcher: SampleMatcher) -> str:
    path = _extract_path(reference)
    if not (upload := UPLOAD_PATTERN.fullmatch(path)):
        return path
    stored_name, original_name = upload.groups()
    if matcher.find_by_suffix(stored_name):
        return stored_name
    sample_ids = matcher.find_by_sanitized_name(original_name)
    if len(sample_ids) > 1:
        raise DataError(f"the upload {stored_name} may be any of {', '.join(sample_ids[:3])}.")
    return sample_ids[0] if sample_ids else original_name
