import json

import pandas as pd
import pytest

PETS = {"1.jpg": "cat", "2.jpg": "dog"}
FLAT_COLUMNS = ["annotation_id", "annotator", "choice", "id", "image", "lead_time"]


def build_annotation(*choices, control="choice", **fields):
    region = {"from_name": control, "type": "choices", "value": {"choices": list(choices)}}
    return {"result": [region], "was_cancelled": False, "lead_time": 2.5} | fields


def build_task(image, *annotations, **data):
    guess = [build_annotation("guess")]
    data = {"image": image} | data
    return {"data": data, "annotations": annotations, "predictions": guess, "drafts": guess}


def write_cvat(harness, tags_by_image, name="labels/annotations.xml"):
    images = "".join(f'<image name="{n}">{tags}</image>' for n, tags in tags_by_image.items())
    meta = "<meta><job><labels><label><name>heron</name></label></labels></job></meta>"
    harness.write_file(name, f"<annotations><version>1.1</version>{meta}{images}</annotations>")


def build_predicted_tag(label, prediction, confirmed="false"):
    return (
        f'<tag label="{label}" source="file"><attribute name="ups_prediction">{prediction}'
        f'</attribute><attribute name="confirmed">{confirmed}</attribute></tag>'
    )


@pytest.fixture
def numbered_files(harness):
    harness.add_samples(*(f"{index}.jpg" for index in range(1, 7)))


def test_label_studio_json_reads_only_submitted_annotations(harness, numbered_files):
    harness.add_samples("my cat (1).jpg")
    tasks = [
        build_task("/data/local-files/?d=my%20photos/1.jpg", build_annotation("cat")),
        build_task("/data/upload/3/0a1b2c3d-2.jpg", build_annotation("dog", parent_prediction=4)),
        build_task("/data/upload/3/0a1b2c3e-my_cat_1.jpg", build_annotation("cat")),
        build_task("3.jpg"),
        build_task("4.jpg", build_annotation("cat", was_cancelled=True)),
        build_task("5.jpg", build_annotation("cat", parent_prediction=7, lead_time=None)),
        build_task("6.jpg", build_annotation(result=[])),
    ]
    harness.write_file("labels/export.json", json.dumps(tasks))
    assert harness.read_labels() == PETS | {"my cat (1).jpg": "cat"}


def test_label_studio_tasks_from_export_are_corrections(harness, numbered_files):
    tasks = [build_task("x.png", build_annotation(c), sample_id=name) for name, c in PETS.items()]
    harness.write_file("labels/export.json", json.dumps(tasks))
    assert harness.read_labels() == PETS
    assert set(harness.get_origins().values()) == {"correction"}


def test_label_studio_annotators_that_disagree_are_reported(harness, numbered_files):
    tasks = [build_task("1.jpg", build_annotation("cat"), build_annotation("dog"))]
    harness.write_file("labels/export.json", json.dumps(tasks))
    assert "1.jpg (cat, dog)" in harness.read_errors()


def test_label_studio_with_two_controls_requires_label_columns(harness, numbered_files):
    tasks = [build_task(name, build_annotation(label)) for name, label in PETS.items()]
    tasks.append(build_task("3.jpg", build_annotation("sharp", control="focus")))
    harness.write_file("labels/export.json", json.dumps(tasks))
    assert "which of choice, focus" in harness.read_errors()
    assert harness.read_labels(label_columns="choice") == PETS


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_label_studio_flat_export_matches_by_image_not_task_id(harness, numbered_files, extension):
    choices = {"choices": ["cat", "dog"]}
    rows = [
        ["11", "1", "cat", 1, "/data/upload/3/0a1b2c3d-5.jpg", 2.5],
        ["12", "1", choices if extension == "json" else json.dumps(choices), 2, "4.jpg", 1.5],
        [None, None, None, 3, "1.jpg", None],
    ]
    frame = pd.DataFrame(rows, columns=FLAT_COLUMNS)
    text = frame.to_csv(index=False) if extension == "csv" else frame.to_json(orient="records")
    harness.write_file(f"labels/export.{extension}", text)
    assert harness.read_labels() == {"5.jpg": "cat", "4.jpg": "cat + dog"}


def test_cvat_reads_tags_and_shapes_that_a_person_made(harness, numbered_files):
    tags_by_image = {
        "1.jpg": '<tag label="cat" source="manual"/>',
        "2.jpg": '<box label="dog" source="semi-auto"/><box label="dog"/>',
        "3.jpg": '<tag label="cat" source="auto"/>',
        "4.jpg": '<tag label="cat" source="file"/>',
        "5.jpg": "",
    }
    write_cvat(harness, tags_by_image)
    assert harness.read_labels() == PETS
    assert "confirmed (2): 3.jpg, 4.jpg" in harness.warnings
    assert "no image has (1): heron" in harness.warnings


def test_cvat_predictions_count_only_if_changed_or_confirmed(harness, numbered_files):
    tags_by_image = {
        "1.jpg": build_predicted_tag("cat", "cat", confirmed="true"),
        "2.jpg": build_predicted_tag("dog", "") + build_predicted_tag("cat", "cat"),
        "3.jpg": build_predicted_tag("cat", "cat"),
    }
    write_cvat(harness, tags_by_image)
    assert harness.read_labels() == PETS
    assert set(harness.get_origins().values()) == {"correction"}
    assert harness.read_labels(task="multi") == PETS
    assert not harness.catalog.annotations.labels[1].is_exhaustive


@pytest.mark.parametrize(("root", "image_directory"), [("in", "JPEGImages/"), ("labels", "")])
def test_cvat_voc_export_reads_tags_and_skips_empty_annotations(harness, root, image_directory):
    harness.add_samples(*(f"{image_directory}{index}.jpg" for index in "123"))
    lists = {
        "default": "1\n2\n3\n",
        "background_default": "1 -1\n2 -1\n",
        "wild_cat_default": "1  1\n2 -1\n",
        "dog_default": "1 -1\n2  1\n",
    }
    for name, text in lists.items():
        harness.write_file(f"{root}/ImageSets/Main/{name}.txt", text)
    harness.write_file(f"{root}/labelmap.txt", "background:0,0,0::\n")
    harness.write_file(f"{root}/Annotations/3.xml", "<annotation/>")
    expected = {f"{image_directory}1.jpg": "wild_cat", f"{image_directory}2.jpg": "dog"}
    assert harness.read_labels() == expected
    assert harness.catalog.task == "single"


def test_coco_categories_become_tags(harness, numbered_files):
    pairs = [(10, 1), (10, 2), (10, 2), (20, 2)]
    document = {
        "images": [{"id": 10 * index, "file_name": f"{index}.jpg"} for index in (1, 2, 3, 4)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(["pets", "cat", "dog"])],
        "annotations": [{"image_id": image, "category_id": category} for image, category in pairs]
        + [{"image_id": 30, "category_id": 1, "score": 0.9}],
    }
    harness.write_file("labels/instances.json", json.dumps(document))
    assert harness.read_labels() == {"1.jpg": "cat + dog", "2.jpg": "dog"}
    assert harness.catalog.task == "multi"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", "{"),
        ("a.json", '{"1.jpg": "cat"}'),
        ("a.json", '{"images": [{}], "categories": []}'),
        ("a.json", '[{"data": {}, "annotations": [3]}]'),
        ("a.jsonl", "[1]"),
        ("a.xml", "<annotations>"),
        ("a.xml", "<annotations><track/></annotations>"),
    ],
)
def test_malformed_file_is_reported_by_name(harness, numbered_files, name, text):
    harness.write_file(f"labels/{name}", text)
    assert name in harness.read_errors()


@pytest.mark.parametrize("labels", ["absent", "in"])
@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_imagefolder_metadata_is_relative_to_its_directory(harness, extension, labels):
    harness.add_samples("train/1.jpg", "train/2.jpg", "test/1.jpg", "test/2.jpg")
    for split, classes in {"train": ["cat", "dog"], "test": ["dog", None]}.items():
        frame = pd.DataFrame({"file_name": ["1.jpg", "2.jpg"], "label": classes})
        path = harness.root / f"in/{split}/metadata.{extension}"
        if extension == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{extension}")(path, index=False)
    expected = {"train/1.jpg": "cat", "train/2.jpg": "dog", "test/1.jpg": "dog"}
    assert harness.read_labels(labels=labels) == expected


def test_imagefolder_row_with_missing_file_does_not_label_other_split(harness):
    harness.add_samples("train/1.jpg", "test/2.jpg")
    harness.write_file("in/train/metadata.csv", "file_name,label\n1.jpg,cat\n2.jpg,dog\n")
    assert "no file (1): train/2.jpg" in harness.read_errors()


def test_exported_imagefolder_is_matched_by_file_name_only_in_place(harness, numbered_files):
    text = "file_name,sample_id,label\n1.jpg,3.jpg,cat\n2.jpg,4.jpg,dog\n"
    harness.write_file("in/metadata.csv", text)
    assert harness.read_labels() == PETS
    harness.write_file("labels/metadata.csv", text)
    assert harness.read_labels() == {"3.jpg": "cat", "4.jpg": "dog"}


def test_voc_export_is_rejected_as_correction(harness, numbered_files):
    harness.write_file("corrections/ImageSets/Main/cat_default.txt", "1  1\n2 -1\n")
    assert "VOC files among the corrections" in harness.read_errors()


def test_discovered_captions_are_not_labels(harness, numbered_files):
    harness.write_file("in/metadata.csv", "file_name,text\n1.jpg,a cat\n2.jpg,a dog\n")
    assert harness.read_labels() == {}


@pytest.mark.parametrize("labels", ["absent", "in"])
def test_roboflow_export_skips_readme_and_unlabeled_column(harness, labels):
    harness.add_samples("train/1.jpg", "train/2.jpg", "train/3.jpg", "valid/1.jpg")
    header = "filename, Unlabeled, cat, dog\n"
    rows = "1.jpg, 0, 1, 0\n2.jpg, 0, 0, 1\n3.jpg, 1, 0, 0\n"
    harness.write_file("in/train/_classes.csv", header + rows)
    harness.write_file("in/valid/_classes.csv", header + "1.jpg, 0, 0, 1\n")
    harness.write_file("in/README.roboflow.txt", "About this export.\n")
    expected = {"train/1.jpg": "cat", "train/2.jpg": "dog", "valid/1.jpg": "dog"}
    assert harness.read_labels(labels=labels) == expected
    assert harness.get_ids_in_split("val") == {"valid/1.jpg"}
