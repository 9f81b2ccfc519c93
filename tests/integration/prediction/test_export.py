"""Exports for labelling tools, and what a re-import takes from them."""

import base64
import io
import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import ups
from tests.support.cli import run_ups
from ups.errors import ConfigError, DataError, ProjectError
from ups.project.scaffold import write_file

CLASSES = ["007", "$5<coin>", "two"]
LABELED_COUNT = 18
POOL_COUNT = 12


def deliver_labels(project, *, multi_label=False, archive=False):
    """Run one short generation, and return labels.csv by sample id."""
    digits = load_digits(n_class=3)
    images = (digits.images[: LABELED_COUNT + POOL_COUNT] * 15).astype(np.uint8)
    if archive:
        targets = np.where(np.arange(len(images)) < LABELED_COUNT, digits.target[: len(images)], -1)
        np.savez("images.npz", x=images, y=targets, classes=CLASSES)
    else:
        names = [f"week 1/{index:02} & #é.png" for index in range(len(images))]
        Path("images/week 1").mkdir(parents=True)
        for name, pixels in zip(names, images, strict=True):
            Image.fromarray(pixels).save(Path("images", name))
        table = pd.DataFrame(
            {"file": names, "label": np.take(CLASSES, digits.target[: len(names)])}
        )
        table[:LABELED_COUNT].to_csv("data/labels/labels.csv", index=False)
    Path("dvc.yaml").write_text("stages: {}")
    del project.params["generations"][1:]
    project.update_params({"data.path": "images.npz" if archive else "images", "decode.size": 8})
    project.update_params({"data.task": "multi" if multi_label else "auto", "model.width": 8})
    project.update_params({"train.steps": 20, "train.batch_size": 16, "infer.passes": 2})
    project.update_params({"deliver.estimated_precision": 0.5})
    project.prepare_data()
    project.run_generations()
    project.run_delivery()
    return ups.Project(".").read_labels().set_index("sample_id")


def read_added_labels(project, sample_ids):
    """Scan again, and return the classes of those `sample_ids` that now have a label."""
    project.run("scan")
    positives = pd.read_parquet("data/prepared/labels.parquet").set_index("sample_id")["positive"]
    return {name: list(classes) for name, classes in positives[sample_ids].items() if len(classes)}


def get_other_class(name):
    return CLASSES[CLASSES.index(name) - 1]


def test_label_studio_round_trip_counts_only_submitted_tasks(project):
    labels = deliver_labels(project)

    run_ups("export", "--format", "label-studio", "--out", "tasks.json")

    tasks = json.loads(Path("tasks.json").read_text())
    assert [task["data"]["sample_id"] for task in tasks] == labels.index.tolist()
    for task, (sample_id, row) in zip(tasks, labels.iterrows(), strict=True):
        assert parse_qs(urlsplit(task["data"]["image"]).query) == {"d": [f"images/{sample_id}"]}
        assert task["predictions"][0]["result"][0]["value"] == {"choices": [row["label"]]}
        assert task["predictions"][0]["score"] == row["confidence"]
    choices = ElementTree.parse("tasks.config.xml").iter("Choice")
    assert [choice.get("alias", choice.get("value")) for choice in choices] == CLASSES

    tasks[0]["annotations"] = [{"result": tasks[0]["predictions"][0]["result"]}]
    Path("data/corrections/submitted.json").write_text(json.dumps(tasks))
    assert read_added_labels(project, labels.index) == {labels.index[0]: [labels["label"].iloc[0]]}


def test_cvat_round_trip_counts_only_changed_or_confirmed_tags(project):
    labels = deliver_labels(project)

    run_ups("export", "--format", "cvat", "--out", "annotations.xml")

    tree = ElementTree.parse("annotations.xml")
    tags = {image.get("name"): image.find("tag") for image in tree.iter("image")}
    assert {name: tag.get("label") for name, tag in tags.items()} == labels["label"].to_dict()
    definitions = json.loads(Path("annotations.labels.json").read_text())
    assert [definition["name"] for definition in definitions] == CLASSES

    confirmed_id, changed_id = labels.index[:2]
    for tag in tags.values():
        tag.set("source", "file")  # as CVAT does on upload
    tags[confirmed_id].find("attribute[@name='confirmed']").text = "true"
    tags[changed_id].set("label", get_other_class(labels["label"][changed_id]))
    tree.write("data/corrections/annotations.xml", "utf-8")
    expected = {name: [tags[name].get("label")] for name in (confirmed_id, changed_id)}
    assert read_added_labels(project, labels.index) == expected


@pytest.mark.parametrize("multi_label", [False, True])
def test_imagefolder_round_trip_counts_only_given_labels(project, multi_label):
    labels = deliver_labels(project, multi_label=multi_label)

    run_ups("export", "--format", "imagefolder", "--out", "dataset")

    metadata = pd.read_json("dataset/train/metadata.jsonl", lines=True, dtype=False)
    assert len(metadata) == LABELED_COUNT + POOL_COUNT
    for row in metadata.itertuples():
        expected = Path("images", row.sample_id).read_bytes()
        assert Path("dataset/train", row.file_name).read_bytes() == expected
    columns = CLASSES if multi_label else ["label", "accepted"]
    pool_rows = metadata.set_index("sample_id").loc[labels.index, columns]
    assert pool_rows.to_dict() == labels[columns].to_dict()

    given_labels = pd.read_csv("data/labels/labels.csv", dtype=str, keep_default_na=False)
    file_names = "train/" + metadata.set_index("sample_id")["file_name"]
    shutil.rmtree("data/labels")
    Path("data/labels").mkdir()
    project.update_params({"data.path": "dataset"})
    expected = {file_names[row.file]: [row.label] for row in given_labels.itertuples()}
    assert read_added_labels(project, file_names.tolist()) == expected


def test_array_samples_are_exported_as_png(project):
    labels = deliver_labels(project, archive=True)
    expected = np.load("images.npz")["x"][int(labels.index[0])]

    run_ups("export", "--format", "label-studio")
    run_ups("export", "--format", "imagefolder")

    url = json.loads(Path("tasks.json").read_text())[0]["data"]["image"]
    inline_file = io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))
    for file in (inline_file, f"imagefolder/train/{LABELED_COUNT:07}.png"):
        np.testing.assert_array_equal(Image.open(file).convert("L"), expected)
    with pytest.raises(DataError, match="one image file for each sample"):
        run_ups("export", "--format", "cvat")


@pytest.mark.parametrize(
    ("export_format", "output_name", "user_file_name"),
    [
        ("onnx", "model.onnx", "model.onnx"),
        ("label-studio", "tasks.json", "tasks.json"),
        ("label-studio", "tasks.json", "tasks.config.xml"),
        ("cvat", "annotations.xml", "annotations.labels.json"),
        ("imagefolder", "dataset", "dataset/notes.txt"),
    ],
)
def test_export_does_not_overwrite_user_file(
    release_directory, export_format, output_name, user_file_name
):
    write_file(Path("exports", user_file_name), b"user content")

    with pytest.raises(ProjectError, match="did not write it"):
        ups.Project(release_directory / "project").export(export_format, f"exports/{output_name}")

    assert len(list(Path("exports").iterdir())) == 1
    assert Path("exports", user_file_name).read_text() == "user content"


def test_export_into_input_directory_is_rejected(release_directory):
    project = ups.Project(release_directory / "project")

    with pytest.raises(ConfigError, match="would read the export as input"):
        project.export("imagefolder", project.root / "photos/export")
