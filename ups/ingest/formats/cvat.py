"""The "CVAT for images 1.1" XML export. The labels of tags and shapes are an image's classes."""

from xml.etree.ElementTree import Element

from ups.artifacts.labels import Origin
from ups.errors import DataError
from ups.ingest.annotations import SPLIT_BY_CELL, collect_classes, create_label
from ups.ingest.records import LabelRecord, LabelSource, ReaderContext, build_label_source

# The attributes that `ups export` adds to each predicted tag.
PREDICTION_ATTRIBUTE = "ups_prediction"
CONFIRMED_ATTRIBUTE = "confirmed"
# CVAT gives these sources to a model's annotations and to uploaded ones, until they are edited.
UNREVIEWED_SOURCES = ("auto", "file")


def read_cvat_document(root: Element, context: ReaderContext) -> LabelSource:
    """Read the annotations that a person made, changed or confirmed."""
    if root.tag != "annotations":
        raise DataError(f"its root element is <{root.tag}>, but CVAT's is <annotations>.")
    if root.find("track") is not None:
        raise DataError('it has video tracks. Export it as "CVAT for images 1.1".')
    has_predictions = any(
        PREDICTION_ATTRIBUTE in (attribute.get("name"), attribute.findtext("name"))
        for attribute in root.iter("attribute")
    )
    records: list[LabelRecord] = []
    partial_rows = []
    unreviewed_names = []
    for image in root.iterfind("image"):
        annotations = image.findall("*[@label]")
        reviewed = list(filter(_is_reviewed, annotations))
        if len(reviewed) < len(annotations):
            unreviewed_names.append(image.attrib["name"])
            partial_rows += [len(records)] if reviewed else []
        if reviewed:
            label = create_label(*(annotation.attrib["label"] for annotation in reviewed))
            split = SPLIT_BY_CELL.get(image.get("subset", "").lower(), "")
            origin = Origin.CORRECTION if has_predictions else None
            records.append(LabelRecord(image.attrib["name"], label, split, origin=origin))
    source = build_label_source(records, context.task)
    for row in partial_rows if source.is_multi_label else ():
        # The tags that nobody reviewed are unknown, and not absent.
        if partial_label := source.records[row].label:
            partial_label = partial_label._replace(is_exhaustive=False)
            source.records[row] = source.records[row]._replace(label=partial_label)
    context.report.add_warning(
        f"Ignored predicted or uploaded annotations in {context.source_name} that nobody edited "
        "or confirmed",
        unreviewed_names,
    )
    if not has_predictions:
        declared_names = (name.text or "" for name in root.iterfind("meta//labels/label/name"))
        context.report.add_warning(
            f"Labels in {context.source_name} that no image has",
            create_label(*declared_names).positive - collect_classes(r.label for r in records),
        )
    return source


def _is_reviewed(annotation: Element) -> bool:
    attributes = {
        attribute.get("name"): (attribute.text or "").strip()
        for attribute in annotation.iterfind("attribute")
    }
    if PREDICTION_ATTRIBUTE not in attributes:
        return annotation.get("source") not in UNREVIEWED_SOURCES
    is_confirmed = attributes.get(CONFIRMED_ATTRIBUTE, "").lower() == "true"
    return is_confirmed or attributes[PREDICTION_ATTRIBUTE] != annotation.attrib["label"].strip()
