"""Export of the pool as tags in the format "CVAT for images 1.1".

CVAT sets the `source` of every uploaded tag to "file", so that cannot mark a prediction. Two tag
attributes do: a re-import counts a tag only if it is confirmed, or differs from the prediction.
"""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ups.artifacts.ownership import write_output
from ups.errors import DataError
from ups.media.originals import read_dimensions
from ups.prediction.pool import DeliveredPool, PoolPrediction

PREDICTION_ATTRIBUTE = "ups_prediction"
CONFIRMED_ATTRIBUTE = "confirmed"
# CVAT takes `id` for a frame number if `name` matches no frame, which would tag the wrong image.
FIRST_IMAGE_ID = 10**9


def export_cvat(pool: DeliveredPool, output_path: Path) -> list[Path]:
    """Write the annotations to `output_path`, and the task's label definitions beside it."""
    if pool.reader.kind != "image" or not pool.has_files:
        raise DataError(
            "CVAT's tags need one image file for each sample, and this project has clips or an "
            "archive. Use --format label-studio or imagefolder."
        )
    root = ElementTree.Element("annotations")
    ElementTree.SubElement(root, "version").text = "1.1"
    for image_id, prediction in enumerate(pool.iter_predictions(), FIRST_IMAGE_ID):
        root.append(_build_image(image_id, prediction, pool.data_path))
    ElementTree.indent(root)
    definitions = [_define_label(name) for name in pool.space.classes]
    labels_path = output_path.with_suffix(".labels.json")
    with write_output(output_path) as xml_path, write_output(labels_path) as json_path:
        ElementTree.ElementTree(root).write(xml_path, "utf-8", xml_declaration=True)
        json_path.write_text(json.dumps(definitions, indent=1) + "\n")
    return [output_path, labels_path]


def _build_image(image_id: int, prediction: PoolPrediction, data_path: Path) -> ElementTree.Element:
    image = ElementTree.Element("image", id=str(image_id), name=prediction.sample_id)
    if size := read_dimensions(data_path / prediction.sample_id, "image"):
        image.attrib |= {"width": str(size[0]), "height": str(size[1])}
    for class_name in prediction.classes:
        tag = ElementTree.SubElement(image, "tag", label=class_name, source="auto")
        ElementTree.SubElement(tag, "attribute", name=PREDICTION_ATTRIBUTE).text = class_name
        ElementTree.SubElement(tag, "attribute", name=CONFIRMED_ATTRIBUTE).text = "false"
    return image


def _define_label(name: str) -> dict[str, Any]:
    """Return an entry for CVAT's raw label editor."""
    attributes = [
        {
            "name": attribute_name,
            "input_type": input_type,
            "mutable": False,
            "default_value": default,
            "values": [default],
        }
        for attribute_name, input_type, default in (
            (PREDICTION_ATTRIBUTE, "text", ""),
            (CONFIRMED_ATTRIBUTE, "checkbox", "false"),
        )
    ]
    return {"name": name, "type": "tag", "attributes": attributes}
