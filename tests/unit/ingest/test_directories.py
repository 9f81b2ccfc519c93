import pytest

from ups.config.data import DataConfig
from ups.ingest.profile import profile_dataset

CLASS_LABELS = {"cat/1.png": "cat", "dog/2.png": "dog"}


@pytest.mark.parametrize("parent", ["", "train/"])
@pytest.mark.parametrize(
    "name", ["no_label", "_unlabeled", "Unlabeled", "to_sort", "To Be Labelled"]
)
def test_unlabeled_directory_joins_pool(harness, parent, name):
    expected = {parent + path: label for path, label in CLASS_LABELS.items()}
    harness.add_samples(*expected, f"{parent}{name}/3.png")
    assert harness.read_labels() == expected
    assert not harness.catalog.excluded_indices


@pytest.mark.parametrize("name", ["week2", "2026-05-01", "100CANON", "New folder", "unknown"])
def test_batch_directory_requires_a_setting(harness, name):
    harness.add_samples(*CLASS_LABELS, f"{name}/3.png")
    assert f"data.unlabelled_names (1): {name}" in harness.read_errors()
    assert harness.read_labels(unlabelled_names=name) == CLASS_LABELS
    assert harness.read_labels(confirmed_classes=name)[f"{name}/3.png"] == name


def test_numbered_classes_are_not_taken_for_years(harness):
    harness.add_samples("7/1.png", "2020/2.png")
    assert harness.read_labels() == {"7/1.png": "7", "2020/2.png": "2020"}


@pytest.mark.parametrize("names", [["week2", "week3"], ["holiday", "garden"], ["holiday"]])
def test_new_directories_join_pool_when_table_labels_loose_files(harness, names):
    harness.add_samples("1.png", "2.png", "3.png", *(f"{name}/new.png" for name in names))
    harness.write_file("labels/a.csv", "file,label\n1,cat\n2,dog\n")
    assert harness.read_labels() == {"1.png": "cat", "2.png": "dog"}
    assert not harness.catalog.excluded_indices


def test_directory_with_mixed_table_labels_is_reported(harness):
    harness.add_samples(*CLASS_LABELS, "garden/3.png", "garden/4.png", "garden/5.png")
    harness.write_file("labels/a.csv", "file,label\n3,cat\n4,dog\n")
    assert "data.unlabelled_names (1): garden" in harness.read_errors()


def test_new_directories_are_reported_when_only_corrections_give_labels(harness):
    harness.add_samples("1.png", "2.png", "holiday/3.png", "garden/4.png", "unlabelled/5.png")
    harness.write_file("corrections/a.csv", "file,label\n1,cat\n2,dog\n")
    assert "data.unlabelled_names (2): garden, holiday" in harness.read_errors()
    assert sorted(harness.read_labels(confirmed_classes="*")) == [
        "1.png",
        "2.png",
        "garden/4.png",
        "holiday/3.png",
    ]


def test_table_of_pool_files_adds_to_class_directories(harness):
    harness.add_samples(*CLASS_LABELS, "unlabelled/3.png")
    harness.write_file("labels/a.csv", "file,label\n3,owl\n")
    assert harness.read_labels() == CLASS_LABELS | {"unlabelled/3.png": "owl"}


@pytest.mark.parametrize("test_directory", ["Test", "test_images", "Final_Test"])
def test_flat_test_directory_stays_test_data(harness, test_directory):
    harness.add_samples("Train/0/a.png", "Train/1/b.png", "Meta/0.png", f"{test_directory}/c.png")
    harness.write_file("labels/a.csv", f"Width,ClassId,Path\n32,1,{test_directory}/c.png\n")
    assert harness.read_labels()[f"{test_directory}/c.png"] == "1"
    assert harness.get_ids_in_split("test") == {f"{test_directory}/c.png"}


@pytest.mark.parametrize(
    "directories", [("train_images", "test_images"), ("a/b/train", "a/c/test")]
)
def test_split_directories_apply_when_table_gives_labels(harness, directories):
    train, test = directories
    harness.add_samples(f"{train}/1.png", f"{train}/2.png", f"{test}/3.png", "extra/4.png")
    harness.write_file("labels/a.csv", "file,label\n1,cat\n2,dog\n3,cat\n")
    assert sorted(harness.read_labels().values()) == ["cat", "cat", "dog"]
    assert harness.get_ids_in_split("test") == {f"{test}/3.png"}


def test_empty_class_directory_is_reported(harness):
    harness.add_samples(*CLASS_LABELS, "heron/.keep")
    assert harness.read_labels() == CLASS_LABELS
    assert "hold a sample (1): heron" in harness.warnings


@pytest.mark.parametrize(
    "paths", [["1.png", "2.png"], ["1.png", "trip/2.png"], ["unlabeled/1.png"]]
)
def test_profile_without_labels_has_no_task(harness, paths):
    harness.add_samples(*paths)
    profile = profile_dataset(DataConfig(path="in"), harness.root)
    assert (profile.task, profile.errors, profile.class_count) == (None, [], 0)
    assert profile.sample_count == len(paths)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,cat dog\n2,dog\n", None),
        ("1,cat\n1,dog\n2,dog\n", None),
        ("1,cat\n2,dog\ngone,dog\n", "single"),
        ("1,cat;dog\n2,dog\n", "multi"),
    ],
)
def test_profile_task_is_none_for_ambiguous_table(harness, rows, expected):
    harness.add_samples("1.png", "2.png")
    harness.write_file("data/labels/a.csv", f"file,label\n{rows}")
    assert profile_dataset(DataConfig(path="in"), harness.root).task == expected
