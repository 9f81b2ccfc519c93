"""Pascal VOC's layout, as published and as CVAT exports it.

A class whose objects in an image are all "difficult" is unknown for that image.
"""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from ups.ingest.annotations import Label
from ups.ingest.names import normalize_name
from ups.ingest.records import LabelRecord, LabelSource, ReaderContext

LIST_PATTERN = re.compile(r"((?:.*/)?)ImageSets/Main/([^/]+)\.txt")
ANNOTATION_PATTERN = re.compile(r"((?:.*/)?)Annotations/(.+)\.xml")
IMAGE_PATTERN = re.compile(r"((?:.*/)?)JPEGImages/(.+)\.\w+")
VOC_FILE_PATTERN = re.compile(r"(.*/)?(ImageSets/.+\.txt|Annotations/.+\.xml|labelmap\.txt)")
PUBLISHED_SUBSETS = ("trainval", "train", "val", "test")
# The published train and val lists are both training data, because results are reported on test.
SPLIT_BY_SUBSET = {"test": "test", "validation": "val"}
ImageKey = tuple[str, str]  # the directory that contains JPEGImages, and the image's name
Presence = dict[str, bool | None]  # by class; None if the class is only "difficult"


def is_voc_layout(paths: list[str]) -> bool:
    """Return whether a JPEGImages directory has lists or annotations next to it."""
    matches = (IMAGE_PATTERN.fullmatch(path) for path in paths if "JPEGImages/" in path)
    prefixes = tuple(
        directory + name
        for directory in {match[1] for match in matches if match}
        for name in ("ImageSets/Main/", "Annotations/")
    )
    return bool(prefixes) and any(path.startswith(prefixes) for path in paths)


def read_voc_files(root: Path, paths: list[str], context: ReaderContext) -> LabelSource:
    """Read the lists and annotations among `paths`, which are relative to `root`.

    A record is named by its image's path if `paths` includes the images, and otherwise by its id.
    """
    splits, listed_presence, unreadable_paths = _read_lists(root, paths)
    object_presence = {}
    for match in filter(None, map(ANNOTATION_PATTERN.fullmatch, paths)):
        if (key := (match[1], match[2])) not in listed_presence:
            try:
                object_presence[key] = _read_objects(root / match[0])
            except (OSError, ElementTree.ParseError):
                unreadable_paths.append(match[0])
    context.report.add_error("VOC files that cannot be read", unreadable_paths)
    # CVAT writes an annotation file without objects for an image that nobody has labelled.
    object_presence = {key: presence for key, presence in object_presence.items() if presence}
    classes = set().union(*listed_presence.values(), *object_presence.values())
    presence_by_image = listed_presence | {
        key: dict.fromkeys(classes, False) | presence for key, presence in object_presence.items()
    }
    labels = {key: _convert_to_label(presence) for key, presence in presence_by_image.items()}
    is_multi_label = context.task != "single"
    if any(path.endswith("labelmap.txt") for path in paths):
        # CVAT lists every label of the task, and "background", whether or not it is used.
        used_classes = frozenset().union(*(label.positive for label in labels.values()))
        context.report.add_warning(
            "VOC labels that no image has", classes - used_classes - {"background"}
        )
        labels = {
            key: label._replace(negative=label.negative & used_classes)
            for key, label in labels.items()
        }
        if context.task is None:
            is_multi_label = any(len(label.positive) != 1 for label in labels.values())
    if not is_multi_label:
        labels = {key: Label(label.positive) for key, label in labels.items() if label.positive}

    image_paths = {(m[1], m[2]): m[0] for m in map(IMAGE_PATTERN.fullmatch, paths) if m}
    keys = splits.keys() | labels.keys()
    if image_paths:
        context.report.add_error(
            "Images that VOC's lists name, with no file",
            (f"{directory}JPEGImages/{name}" for directory, name in splits.keys() - image_paths),
        )
        keys &= image_paths.keys()
    records = [
        LabelRecord(image_paths.get(key, key[1]), labels.get(key), splits.get(key, ""))
        for key in sorted(keys)
    ]
    return LabelSource(records, is_multi_label)


def _read_lists(
    root: Path, paths: list[str]
) -> tuple[dict[ImageKey, str], dict[ImageKey, Presence], list[str]]:
    """Read SUBSET.txt and CLASS_SUBSET.txt. Return splits, classes and the unreadable paths."""
    matches = list(filter(None, map(LIST_PATTERN.fullmatch, paths)))
    subsets = sorted({match[2] for match in matches}.union(PUBLISHED_SUBSETS), key=len)
    splits: dict[ImageKey, str] = {}
    presence_by_image: dict[ImageKey, Presence] = defaultdict(dict)
    unreadable_paths = []
    for match in matches:
        directory, stem = match.groups()
        subset = next((name for name in subsets if stem.endswith(f"_{name}")), stem)
        class_name = normalize_name(stem[: -len(subset) - 1])
        split = SPLIT_BY_SUBSET.get(subset.lower(), "")
        try:
            lines = (root / match[0]).read_text("utf-8-sig").splitlines()
            for line in filter(None, map(str.strip, lines)):
                image_name, flag = line.rsplit(maxsplit=1) if class_name else (line, "0")
                key = (directory, image_name.strip('"'))
                splits[key] = splits.get(key) or split
                if int(flag):
                    presence_by_image[key][class_name] = int(flag) > 0
        except (OSError, ValueError):
            unreadable_paths.append(match[0])
    return splits, dict(presence_by_image), unreadable_paths


def _read_objects(path: Path) -> Presence:
    presence: Presence = {}
    for element in ElementTree.parse(path).findall("object"):
        name = normalize_name(element.findtext("name", ""))
        is_difficult = element.findtext("difficult", "0").strip() == "1"
        presence[name] = presence.get(name) if is_difficult else True
    return presence


def _convert_to_label(presence: Presence) -> Label:
    positive = frozenset(name for name, is_present in presence.items() if is_present)
    negative = frozenset(name for name, is_present in presence.items() if is_present is False)
    return Label(positive, negative, is_exhaustive=False)
