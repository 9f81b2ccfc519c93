"""Label files in the format of each importer, for (file name, class name) pairs."""

import json
from pathlib import Path

Labels = list[tuple[str, str]]


def write_csv(labels: Labels) -> Path:
    return _write_text("labels.csv", "file,label\n" + "".join(f"{a},{b}\n" for a, b in labels))


def write_label_studio(labels: Labels) -> Path:
    control = {"type": "choices", "from_name": "label", "to_name": "image"}
    tasks = [
        {
            "data": {"image": f"/data/local-files/?d={name}"},
            "annotations": [{"result": [control | {"value": {"choices": [label]}}]}],
        }
        for name, label in labels
    ]
    return _write_text("tasks.json", json.dumps(tasks))


def write_cvat(labels: Labels) -> Path:
    images = "".join(
        f'<image name="{name}"><tag label="{label}" source="manual"/></image>'
        for name, label in labels
    )
    text = f"<annotations><version>1.1</version>{images}</annotations>"
    return _write_text("annotations.xml", text)


def write_coco(labels: Labels) -> Path:
    class_ids = {name: index for index, name in enumerate(sorted(set(dict(labels).values())))}
    document = {
        "images": [{"id": index, "file_name": name} for index, (name, _) in enumerate(labels)],
        "categories": [{"id": index, "name": name} for name, index in class_ids.items()],
        "annotations": [
            {"id": index, "image_id": index, "category_id": class_ids[label]}
            for index, (_, label) in enumerate(labels)
        ],
    }
    return _write_text("coco.json", json.dumps(document))


def _write_text(file_name: str, text: str) -> Path:
    Path(file_name).write_text(text)
    return Path(file_name)


WRITERS = {
    "CSV": write_csv,
    "Label Studio": write_label_studio,
    "CVAT": write_cvat,
    "COCO": write_coco,
}
