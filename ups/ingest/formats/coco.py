"""COCO JSON, read as tags: an image has the categories of its annotations."""

from collections import defaultdict
from typing import Any

from ups.ingest.annotations import collect_classes, create_label
from ups.ingest.records import LabelRecord, LabelSource, ReaderContext, build_label_source


def is_coco_document(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "categories"} <= document.keys()


def read_coco_document(document: dict[str, Any], context: ReaderContext) -> LabelSource:
    """Read the images that have annotations.

    Labelling tools also list the images that nobody has opened, so an image with no annotation is
    unlabelled. An annotation with a score below 1 is a model's detection, and is ignored.
    """
    category_names = {item["id"]: str(item["name"]) for item in document["categories"]}
    file_names = {image["id"]: str(image["file_name"]) for image in document["images"]}
    tags_by_image = defaultdict(list)
    detected_names = []
    for annotation in document.get("annotations", []):
        if annotation.get("score", 1) in (1, None):
            tags_by_image[annotation["image_id"]].append(category_names[annotation["category_id"]])
        else:
            detected_names.append(file_names[annotation["image_id"]])
    records = [
        LabelRecord(file_names[image_id], create_label(*tags))
        for image_id, tags in tags_by_image.items()
    ]
    name = context.source_name
    context.report.add_warning(f"Ignored a model's scored detections in {name}", detected_names)
    context.report.add_warning(
        f"Images in {name} with no annotation, read as unlabelled",
        (file_names[image_id] for image_id in file_names.keys() - tags_by_image.keys()),
    )
    context.report.add_warning(
        f"Categories in {name} that no image has",
        create_label(*category_names.values()).positive
        - collect_classes(record.label for record in records),
    )
    return build_label_source(records, context.task or "multi")
