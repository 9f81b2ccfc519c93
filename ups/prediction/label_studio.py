"""Export of the pool as Label Studio tasks.

The labels are `predictions`, never `annotations`, so a re-import counts only submitted tasks.
"""

import base64
import json
import logging
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from ups.artifacts.ownership import write_output
from ups.prediction.pool import DeliveredPool, PoolPrediction

logger = logging.getLogger("ups")
CONTROL_NAME = "label"
LOCAL_FILES_URL = "/data/local-files/?d="
MAX_INLINE_IMAGE_SIZE = 512


def export_label_studio(pool: DeliveredPool, output_path: Path) -> list[Path]:
    """Write the tasks to `output_path`, and the labelling configuration beside it."""
    config_path = output_path.with_suffix(".config.xml")
    with write_output(output_path) as tasks_path, write_output(config_path) as temporary_path:
        temporary_path.write_bytes(_render_config(pool))
        with tasks_path.open("w", encoding="utf-8") as file:
            file.write("[")
            for index, prediction in enumerate(pool.iter_predictions()):
                file.write((",\n" if index else "\n") + json.dumps(_build_task(pool, prediction)))
            file.write("\n]\n")
    if pool.has_files:
        logger.info(
            "Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
            "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT=%s, and add %s to its project as local storage "
            "without syncing it.",
            pool.data_path.parent,
            pool.data_path,
        )
    return [output_path, config_path]


def _build_task(pool: DeliveredPool, prediction: PoolPrediction) -> dict[str, Any]:
    kind = pool.reader.kind
    if path := pool.reader.get_relative_path(prediction.row):
        url = LOCAL_FILES_URL + quote(f"{pool.data_path.name}/{path}")
    else:
        content = pool.encode_png(prediction.row, MAX_INLINE_IMAGE_SIZE)
        url = f"data:image/png;base64,{base64.b64encode(content).decode()}"
    result = {"from_name": CONTROL_NAME, "to_name": kind, "type": "choices"}
    pre_annotation: dict[str, Any] = {
        "model_version": "ups",
        "result": [result | {"value": {"choices": prediction.classes}}],
    }
    if prediction.confidence is not None:
        pre_annotation["score"] = prediction.confidence
    return {
        "data": {kind: url, "sample_id": prediction.sample_id},
        "predictions": [pre_annotation] if prediction.classes else [],
    }


def _render_config(pool: DeliveredPool) -> bytes:
    kind = pool.reader.kind
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, kind.title(), name=kind, value=f"${kind}")
    choice = "single" if pool.space.is_single_label else "multiple"
    choices = ElementTree.SubElement(view, "Choices", name=CONTROL_NAME, toName=kind, choice=choice)
    for name in pool.space.classes:
        element = ElementTree.SubElement(choices, "Choice", value=name)
        if "$" in name:  # a value would interpolate task data; results hold the alias
            element.attrib |= {
                "value": name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"),
                "alias": name,
            }
    ElementTree.indent(view)
    return ElementTree.tostring(view, "utf-8") + b"\n"
