import os
import pickle
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support.inputs import (
    PROJECT_PATHS,
    create_noise,
    describe_samples,
    get_error_message,
    prepare_samples,
    read_sample_metadata,
    read_warnings,
    write_clip,
    write_file,
    write_images,
)
from ups.artifacts.tables import read_array
from ups.config.data import DataConfig
from ups.ingest.profile import profile_dataset

EXPECTED_DESCRIPTIONS = ["labelled cat", "labelled dog", "pool", "test cat"]


@pytest.mark.parametrize(
    "directories",
    [
        ("train/cat", "train/dog", "unlabelled", "test/cat"),
        (
            "set/v1/Labeled/cat",
            "set/v1/Labeled/dog/pups",
            "set/v1/unlabeled/dog",
            "set/v1/Test/cat",
        ),
        ("cat", "dog", "unlabelled", "test/cat"),
        ("train/cat", "train/dog", "train", "test/cat"),
        ("train/train/cat", "train/train/dog", "unlabelled", "test/test/cat"),
        ("training_set/cat", "training_set/dog", "unlabelled", "test_set/cat"),
        ("cat/train", "dog/train", "unlabelled", "cat/test"),
        ("train_test/train/cat", "train_test/train/dog", "train_test/train", "train_test/test/cat"),
    ],
)
def test_class_directory_layouts_give_same_samples(project, directories):
    write_images(
        *(names := [f"{directory}/{index}.png" for index, directory in enumerate(directories)])
    )
    write_images(f"{directories[0]}/.ipynb_checkpoints/0.png", "__MACOSX/cat/0.png")
    write_file("in/.DS_Store", "metadata")
    assert describe_samples(project) == dict(zip(names, EXPECTED_DESCRIPTIONS, strict=True))


def test_class_names_may_resemble_split_names(project):
    write_images("bus/1.png", "train/2.png", "test tube/3.png", "pool/4.png", "5.png")
    assert describe_samples(project)["5.png"] == "pool"
    assert read_sample_metadata()["classes"] == ["bus", "pool", "test tube", "train"]


def test_class_or_split_directory_is_reported_as_ambiguous(project):
    write_images("valid/1.png", "invalid/2.png", "unlabelled/3.png")
    assert "may be a class or a split" in get_error_message(project)


def test_unlabeled_test_directory_joins_pool_after_corrections(project):
    write_images("train/cat/1.png", "train/dog/2.png", "test/3.png", "test/4.png")
    write_file("data/corrections/a.csv", "id,label\n3,cat\n")
    actual = describe_samples(project)
    assert (actual["test/3.png"], actual["test/4.png"]) == ("labelled cat", "pool")


def test_ignored_files_are_logged_with_counts(project, capsys):
    write_images("train/a/1.png", "train/b/2.png", "unlabelled/3.png", "old/4.png", "test/a/5.png")
    write_images("test/6.png")
    write_file("in/unlabelled/empty.jpg", "")
    write_file("in/train/a/notes.txt", "")
    Path("in/unlabelled/dangling.png").symlink_to("nowhere")
    Path("in/unlabelled/loop").symlink_to("..")
    assert len(prepare_samples(project)) == 5
    printed = capsys.readouterr().out
    assert ["a", "1", "1"] in [line.split() for line in printed.splitlines()]
    for fragment in ("old", "1 *.txt", "empty.jpg (not a", "dangling.png (cannot be", "test/6.png"):
        assert fragment in read_warnings() and fragment in printed


def test_unreadable_labeled_file_is_an_error(project):
    write_images("a/1.png", "b/2.png", "unlabelled/3.png")
    write_file("in/b/cut.png", Path("in/a/1.png").read_bytes()[:100])
    assert "Unreadable labelled files (1): b/cut.png" in get_error_message(project)


def test_copy_in_two_class_directories_conflicts_unless_task_is_multi(project):
    write_images("a/1.png", "b/2.png", "unlabelled/3.png")
    shutil.copy("in/a/1.png", "in/b/1.png")
    assert "a/1.png and b/1.png" in get_error_message(project)
    assert describe_samples(project, task="multi")["a/1.png"] == "labelled a b"


def test_voc_difficult_objects_are_unknown(project):
    write_images(*(f"a/VOC2007/JPEGImages/{name}.jpg" for name in "1234"), "b/JPEGImages/5.jpg")
    write_images("a/VOC2007/SegmentationClass/1.png")
    write_file("in/a/VOC2007/ImageSets/Main/train_trainval.txt", "1  1\r\n2  0\r\n3 -1\r\n")
    write_file("in/a/VOC2007/ImageSets/Main/cat_train.txt", "1 -1\n2  1\n")
    write_file("in/a/VOC2007/ImageSets/Main/cat_val.txt", "3  1\n")
    write_file("in/b/ImageSets/Main/test.txt", "5\n")
    hard = "<object><name>cat</name><difficult>1</difficult></object>"
    write_file("in/b/Annotations/5.xml", f"<annotation>{hard}</annotation>")
    assert {Path(name).stem: label for name, label in describe_samples(project).items()} == {
        "1": "labelled train -cat",
        "2": "labelled cat",
        "3": "labelled cat -train",
        "4": "pool",
        "5": "test -train",
    }


@pytest.mark.parametrize("data", [{}, {"path": "in/UCF", "labels": "in/lists"}])
def test_ucf_lists_define_test_split_and_groups(project, data):
    names = [f"{c}/v_{c}x_g0{g}_c0{n}.avi" for c in "AB" for g in "123" for n in "12"]
    for index, name in enumerate(names):
        write_clip(f"in/UCF/{name}", [index * 20] * 2)
    write_file("in/lists/testlist01.txt", "\r\n".join([*names[:2], "Absent/v_Absent_g01_c01.avi"]))
    write_file("in/lists/testlist02.txt", names[2])
    samples = prepare_samples(project, keep_labels=0.4, **data)
    splits = [samples[name if data else f"UCF/{name}"]["split"] for name in names]
    assert splits[::2] == splits[1::2] and splits[0] == "test"
    assert Counter(splits) == {"test": 2, "labelled": 4, "pool": 6}
    assert read_array(PROJECT_PATHS.pixels).shape == (12, 8, 8, 8, 3)


PIXELS = create_noise("arrays", (5, 8, 8, 3))
LABELS = np.array([0, 1, -1, -1, 1])


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": PIXELS, "y": LABELS},
        {"images": PIXELS.transpose(0, 3, 1, 2) / 255, "labels": LABELS[:, None]},
        {"X": np.asfortranarray(PIXELS).astype(int), "Y": np.where(LABELS < 0, np.nan, LABELS)},
        {"x": PIXELS.astype(np.uint16) * 257, "y": np.array(["0", "1", "", "", "1"], "S")},
        {"x": PIXELS.astype(float), "y": np.array([[1, 0], [0, 1], [-1, -1], [-1, -1], [0, 1]])},
    ],
)
def test_array_encodings_give_same_pixels_and_labels(project, arrays):
    np.savez_compressed("a.npz", **arrays)
    samples = prepare_samples(project, path="a.npz")
    assert [samples[str(index)]["positive"] for index in range(5)] == [["0"], ["1"], [], [], ["1"]]
    rows = [samples[str(index)]["row"] for index in range(5)]
    np.testing.assert_array_equal(read_array(PROJECT_PATHS.pixels)[rows], PIXELS)


def test_embedding_archive_provides_splits_ids_and_class_names(project):
    vectors = np.random.default_rng(0).normal(size=(6, 5))
    vectors[5, 0] = np.nan
    pool = {"x_unlabelled": vectors[3:], "ids_unlabelled": ["p.1", "p.2", "p.3"]}
    known = {"x_train": vectors[:2], "y_train": [1, 0], "test_x": vectors[2:3], "test_y": [1]}
    np.savez("a.npz", **pool, **known, classes=["no", "yes"], extra=[1])
    write_file("data/labels/a.csv", "id,label\np.1,no\n")
    assert describe_samples(project, path="a.npz") == {
        "train/0": "labelled yes",
        "train/1": "labelled no",
        "test/0": "test yes",
        "p.1": "labelled no",
        "p.2": "pool",
    }
    assert "p.3 (contains NaN" in read_warnings() and "extra" in read_warnings()
    row = prepare_samples(project, path="a.npz")["p.2"]["row"]
    np.testing.assert_array_equal(
        read_array(PROJECT_PATHS.pixels)[row], vectors[4].astype(np.float32)
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": PIXELS, "y": LABELS.astype(object)}, "Python objects"),
        ({"x": PIXELS, "y": LABELS[:3]}, "3 rows for 5 samples"),
        ({"x": PIXELS, "y": LABELS + 1, "classes": ["a", "b"]}, "2 is not among"),
        ({"a": PIXELS, "b": LABELS}, "Name its arrays"),
        ({"x": create_noise("", (5, 8, 8, 8)), "y": LABELS}, "no embedding, image or clip"),
    ],
)
def test_invalid_arrays_are_reported(project, arrays, message):
    np.savez("a.npz", **arrays)
    assert message in get_error_message(project, path="a.npz")


def build_cifar_files(cifar_format):
    planes, labels = create_noise("cifar", (6, 3072)), [0, 1, 0, 1, 0, 1]
    spans = {"train": slice(4), "test": slice(4, 6)}
    if cifar_format == "binary":
        records = np.column_stack([[9] * 6, labels, planes]).astype(np.uint8)
        files = {f"{split}.bin": records[span].tobytes() for split, span in spans.items()}
        return planes, files | {"fine_label_names.txt": b"ant\nbee\n\n"}
    batches = {"batches.meta": {b"label_names": [b"ant", b"bee"]}}
    for name, span in zip(("data_batch_1", "test_batch"), spans.values(), strict=True):
        batches[name] = {b"data": planes[span], b"labels": labels[span]}
    return planes, {name: pickle.dumps(batch, 4) for name, batch in batches.items()}


@pytest.mark.parametrize("cifar_format", ["python", "binary"])
@pytest.mark.parametrize("path", ["in", "in/cifar", "cifar-10.tar.gz"])
def test_cifar_is_read_packed_or_unpacked(project, cifar_format, path):
    planes, files = build_cifar_files(cifar_format)
    for name, content in files.items():
        write_file(f"in/cifar/{name}", content)
    with tarfile.open("cifar-10.tar.gz", "w:gz") as archive:
        archive.add("in/cifar")
    project.update_params({"data.path": path, "data.keep_labels": 2})
    project.run("scan", "decode")
    expected = planes.reshape(6, 3, 32, 32).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(read_array(PROJECT_PATHS.pixels), expected)
    assert describe_samples(project, path=path)["test/1"] == "test bee"


def test_cifar_pickle_cannot_execute_code(project):
    class Call:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    for name, content in (
        build_cifar_files("python")[1] | {"test_batch": pickle.dumps(Call())}
    ).items():
        write_file(f"in/{name}", content)
    assert "mkdir, which CIFAR does not use" in get_error_message(project)
    assert not Path("ran").exists()


def test_digits_test_split_is_independent_of_seed(project):
    first, second = (
        prepare_samples(project, n, path="data/digits.builtin", keep_labels=30) for n in (0, 1)
    )
    splits = [
        {split: {n for n in s if s[n]["split"] == split} for split in ("test", "labelled")}
        for s in (first, second)
    ]
    assert splits[0]["test"] == splits[1]["test"] and len(splits[0]["test"]) == 360
    assert splits[0]["labelled"] != splits[1]["labelled"] and len(splits[0]["labelled"]) == 30


def test_profile_describes_data_and_samples_only_training_images(project):
    write_images("train/a/1.png", "train/b/2.png", "unlabelled/3.png", "test/a/4.png")
    actual = profile_dataset(DataConfig(path="in"), Path())
    facts = (
        actual.kind,
        actual.task,
        actual.sample_count,
        actual.labeled_count,
        actual.class_count,
        actual.image_size,
    )
    assert facts == ("image", "single", 4, 2, 2, 8)
    assert (actual.channel_count, actual.is_photographic, actual.errors) == (3, False, [])
    images, class_mask = actual.sample_labeled_images(10, 8)
    np.testing.assert_array_equal(
        images, [create_noise("train/a/1.png"), create_noise("train/b/2.png")]
    )
    np.testing.assert_array_equal(class_mask, np.eye(2))


@pytest.mark.parametrize(("channels", "photos"), [(1, False), (3, True)])
def test_profile_treats_grey_images_as_not_photographic(project, channels, photos):
    np.savez("a.npz", x=create_noise("", (5, 40, 48, channels)), y=LABELS)
    actual = profile_dataset(DataConfig(path="a.npz"), Path())
    assert (actual.image_size, actual.channel_count, actual.is_photographic) == (
        40,
        channels,
        photos,
    )
