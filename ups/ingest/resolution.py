"""Assigning the records of a label file to the samples of a catalog."""

from collections import defaultdict

from ups.artifacts.labels import Origin
from ups.ingest.annotations import POOL_SPLIT, Annotations, Label
from ups.ingest.catalog import Catalog
from ups.ingest.matching import MAX_FILTERED_MATCHES, SampleMatcher
from ups.ingest.records import LabelRecord, LabelSource, ReaderContext


def add_records(
    annotations: Annotations, source: LabelSource, catalog: Catalog, context: ReaderContext
) -> list[int]:
    """Add `source` to `annotations`, which it must not contradict. Return the labelled samples."""
    default_origin = Origin.CORRECTION if context.is_correction else None
    labeled_indices: set[int] = set()
    conflicts = []
    pool_names = []
    sample_indices = _match_records(source.records, catalog, context)
    for index, record in zip(sample_indices, source.records, strict=True):
        if index is None:
            continue
        for values, value in (
            (annotations.splits, record.split),
            (annotations.groups, record.group),
        ):
            if value and values.setdefault(index, value) != value:
                conflicts.append(f"{catalog.ids[index]} ({values[index]}, {value})")
        if (label := record.label) is None:
            continue
        if record.split == POOL_SPLIT:
            pool_names.append(record.name)
            continue
        if previous_label := annotations.labels.get(index):
            if source.has_one_tag_per_record and index in labeled_indices:
                label = Label(previous_label.positive | label.positive)
            elif previous_label.conflicts_with(label):
                conflicts.append(f"{catalog.ids[index]} ({previous_label}, {label})")
            label = previous_label.apply_override(label)
        annotations.labels[index] = label
        if origin := record.origin or default_origin:
            annotations.origins[index] = origin
        labeled_indices.add(index)
    annotations.is_multi_label |= source.is_multi_label
    if labeled_indices:
        annotations.declared_classes |= source.declared_classes
    catalog.has_conflicts |= bool(conflicts)
    name = context.source_name
    context.report.add_error(f"Conflicting labels, splits or groups in {name}", conflicts)
    context.report.add_warning(f"Ignored the labels of rows in {name}'s pool split", pool_names)
    return sorted(labeled_indices)


def _match_records(
    records: list[LabelRecord], catalog: Catalog, context: ReaderContext
) -> list[int | None]:
    """Return each record's sample index, and report the records that have none."""
    sample_indices: list[int | None] = []
    rows_by_prefix = defaultdict(list)
    ambiguous_rows = {}
    splits = catalog.annotations.splits
    for row, record in enumerate(records):
        prefix, matches = context.matcher.find_with_prefix(record.name)
        if record.split and 1 < len(matches) <= MAX_FILTERED_MATCHES:
            in_split = [index for index in matches if splits.get(index, "train") == record.split]
            matches = in_split or matches
        if len(matches) > 1:
            examples = ", ".join(catalog.ids[index] for index in matches[:2])
            ambiguous_rows[row] = f"{record.name} ({examples})"
        if prefix:
            rows_by_prefix[prefix].append(row)
        sample_indices.append(matches[0] if len(matches) == 1 else None)
    # With data.path set to train/, the row for test/1.jpg must not label train/1.jpg.
    for prefix, rows in rows_by_prefix.items():
        if len(rows_by_prefix) > 1 and not f"/{prefix}".endswith(f"/{catalog.root.name}/"):
            for row in rows:
                sample_indices[row] = None
    unmatched = [
        records[row]
        for row, index in enumerate(sample_indices)
        if index is None and row not in ambiguous_rows
    ]
    report = context.report
    report.add_error(
        f"Rows in {context.source_name} with no file",
        (_describe_name(record.name, context.matcher) for record in unmatched if record.label),
    )
    report.add_error(
        f"Ids in {context.source_name} that match several files", ambiguous_rows.values()
    )
    report.add_warning(
        f"Ignored rows in {context.source_name} with no file and no label",
        (record.name for record in unmatched if record.name and not record.label),
    )
    return sample_indices


def _describe_name(name: str, matcher: SampleMatcher) -> str:
    similar_id = matcher.find_similar_id(name)
    return f"{name} (is it {similar_id}?)" if similar_id else name or "a row with no id"
