import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from tests.integration.splitting.helpers import list_members, write_embeddings
from tests.support.inputs import (
    PROJECT_PATHS,
    create_noise,
    describe_samples,
    get_error_message,
    prepare_samples,
    read_rows_by_id,
    read_warnings,
    write_file,
    write_images,
)

GROUND_TRUTH_PATH = PROJECT_PATHS.get_ground_truth_path(0)
CALIBRATION_PATH = PROJECT_PATHS.get_calibration_path(0)


def count_by_class(samples, *splits):
    sample_ids = list_members(samples, *splits)
    return Counter(name for sample_id in sample_ids for name in samples[sample_id]["positive"])


@pytest.mark.parametrize(
    ("keep_labels", "expected"), [(30, [14, 14, 2]), (6, [2, 2, 2]), (0.1, [10, 4, 1])]
)
def test_count_keeps_equal_classes_and_fraction_keeps_proportions(project, keep_labels, expected):
    settings = write_embeddings([0] * 100 + [1] * 48 + [2] * 2)
    samples = prepare_samples(project, **settings, keep_labels=keep_labels)
    counts = count_by_class(samples, "labelled")
    tolerance = 1 if isinstance(keep_labels, float) else 0
    assert [counts[name] for name in "012"] == pytest.approx(expected, abs=tolerance)
    assert counts.total() == sum(expected)
    manifest = read_rows_by_id(PROJECT_PATHS.get_training_manifest_path(0, 0))
    assert manifest.keys() == list_members(samples, "labelled")


def test_hidden_and_test_labels_are_only_in_the_ground_truth(project):
    labels = np.arange(60) % 3
    splits = ["train"] * 45 + ["test"] * 15
    samples = prepare_samples(project, **write_embeddings(labels, split=splits), keep_labels=6)
    ground_truth = read_rows_by_id(GROUND_TRUTH_PATH)
    assert not count_by_class(samples, "pool", "test")
    assert ground_truth.keys() == list_members(samples, "pool", "test")
    assert len(ground_truth) == 54
    assert all(row["positive"] == [str(labels[int(key)])] for key, row in ground_truth.items())
    assert list(samples) != sorted(samples, key=int)

    expected = PROJECT_PATHS.get_samples_path(0).read_bytes()
    labels[45:] = labels[45:][::-1]
    prepare_samples(project, **write_embeddings(labels, split=splits))
    assert PROJECT_PATHS.get_samples_path(0).read_bytes() == expected
    assert read_rows_by_id(GROUND_TRUTH_PATH) != ground_truth


def test_corrections_are_added_to_the_kept_labels(project):
    before = prepare_samples(project, **write_embeddings(np.arange(40) % 2), keep_labels=4)
    sample_id = min(list_members(before, "pool"))
    write_file("data/corrections/a.csv", f"sample_id,label\n{sample_id},{int(sample_id) % 2}\n")
    after = prepare_samples(project, path="a.npz")
    assert list_members(after, "labelled") == list_members(before, "labelled") | {sample_id}
    assert after[sample_id]["origin"] == "correction"


def test_validation_is_stratified_and_excludes_rare_classes(project):
    settings = write_embeddings([0] * 300 + [1] * 300 + [2] * 9)
    samples = prepare_samples(project, **settings, keep_labels=209)
    assert count_by_class(samples, "val") == {"0": 20, "1": 20}
    assert count_by_class(samples, "labelled") == {"0": 80, "1": 80, "2": 9}
    assert {key for key, row in samples.items() if row["held_out"]} == list_members(samples, "val")
    assert not list_members(prepare_samples(project, **settings, keep_labels=199), "val")


def test_given_validation_split_is_unchanged(project):
    settings = write_embeddings([0, 1, -1] * 150, split=["val"] * 2 + ["train"] * 448)
    samples = prepare_samples(project, **settings)
    assert list_members(samples, "val") == {"0", "1"}
    assert not samples["0"]["held_out"]


def test_new_samples_change_no_existing_split(project):
    labels = np.arange(900) % 4 - 1
    before = prepare_samples(project, **write_embeddings(labels[:500]), test_fraction=0.2)
    after = prepare_samples(project, **write_embeddings(labels))
    assert 50 < len(list_members(before, "test")) < 100
    assert 40 < len(list_members(before, "val")) < 80
    assert all(after[key]["split"] == row["split"] for key, row in before.items())
    other_seed = prepare_samples(project, 1, path="a.npz")
    assert list_members(other_seed, "test") != list_members(after, "test")


@pytest.mark.parametrize("keep_labels", [None, 0.6, 250])
def test_groups_stay_whole_and_lose_no_unlabelled_sample(project, keep_labels):
    groups = np.arange(900) // 5
    labels = np.where((np.arange(900) % 5 == 0) | (groups > 170), -1, groups % 3)
    settings = write_embeddings(labels, groups=groups)
    samples = prepare_samples(project, **settings, test_fraction=0.2, keep_labels=keep_labels)

    def list_groups(sample_ids):
        return {groups[int(sample_id)] for sample_id in sample_ids}

    partition = [
        list_groups(list_members(samples, *splits))
        for splits in (["test"], ["val"], ["labelled", "pool"])
    ]
    assert all(partition)
    assert sum(map(len, partition)) == len(set().union(*partition))
    assert list_groups(list_members(samples, "withheld")) == partition[0] | partition[1]
    assert set(map(str, np.flatnonzero(labels < 0))) <= list_members(samples, "pool", "withheld")
    hidden_groups = list_groups(read_rows_by_id(GROUND_TRUTH_PATH))
    assert not hidden_groups & list_groups(list_members(samples, "labelled"))
    group_pairs = {(groups[int(key)], row["group"]) for key, row in samples.items()}
    assert len(group_pairs) == len(dict(group_pairs)) == len({pair[1] for pair in group_pairs})


def test_test_split_leaves_each_class_a_training_label(project):
    settings = write_embeddings([*range(8), *range(8), -1])
    samples = prepare_samples(project, **settings, test_fraction=0.95)
    assert len(count_by_class(samples, "labelled")) == 8
    assert list_members(samples, "test")


def test_copies_of_given_test_and_validation_images_are_not_trained_on(project):
    write_images(
        "train/a/1.png", "train/b/2.png", "unlabelled/3.png", "test/a/4.png", "val/b/5.png"
    )
    Image.open("in/test/a/4.png").save("in/train/b/copy.bmp")
    shutil.copy("in/val/b/5.png", "in/unlabelled/copy.png")
    descriptions = describe_samples(project)
    assert "train/b/copy.bmp" not in descriptions
    assert descriptions["unlabelled/copy.png"] == "withheld"
    assert "kept out of training (2): train/b/copy.bmp, unlabelled/copy.png" in read_warnings()


def test_resaved_copies_share_a_split_and_move_no_original(project):
    names = [f"train/{'ab'[index % 2]}/{index}.png" for index in range(40)]
    write_images(*names, "unlabelled/pool.png")
    photos = {
        name: Image.fromarray(create_noise(name, (4, 4, 3))).resize((64, 64)) for name in names
    }
    for name, photo in photos.items():
        photo.save(f"in/{name}")
    before = prepare_samples(project, test_fraction=0.3)
    for index, photo in enumerate(photos.values()):
        photo.resize((48, 48)).save(f"in/unlabelled/{index}.jpg", quality=80)

    after = prepare_samples(project)

    for index, name in enumerate(names):
        copy = after[f"unlabelled/{index}.jpg"]
        assert after[name]["split"] == before[name]["split"]
        assert copy["group"] == after[name]["group"]
        assert copy["split"] == ("withheld" if after[name]["split"] == "test" else "pool")
    assert len({row["group"] for row in after.values()}) == 41


def test_shared_content_does_not_merge_named_groups(project):
    embeddings = np.random.default_rng(0).normal(size=(9, 2))
    embeddings[[3, 6]] = embeddings[0]
    groups = ["a"] * 3 + ["b"] * 3 + [""] * 3
    np.savez("a.npz", x=embeddings, y=[-1, 0, 1] * 3, groups=groups)
    samples = prepare_samples(project, path="a.npz")
    assert samples["0"]["group"] != samples["3"]["group"]
    assert samples["6"]["group"] in (samples["0"]["group"], samples["3"]["group"])
    assert len({samples[key]["duplicate_group"] for key in "036"}) == 1


def test_calibration_labels_are_visible_nowhere_else(project):
    project.update_params({"deliver.target_precision": 0.9})
    samples = prepare_samples(project, **write_embeddings(np.arange(600) % 2), keep_labels=300)
    calibration_ids = read_rows_by_id(CALIBRATION_PATH).keys()
    assert calibration_ids <= list_members(samples, "pool")
    assert not count_by_class(samples, "pool")
    assert not calibration_ids & read_rows_by_id(GROUND_TRUTH_PATH).keys()
    assert len(calibration_ids) + len(list_members(samples, "labelled", "val")) == 300


def test_too_few_calibration_labels_are_rejected_with_the_required_count(project):
    project.update_params({"deliver.target_precision": 0.98})
    assert 0.98**203 < 0.05 / 3 < 0.98**202
    message = get_error_message(project, **write_embeddings([0, 1, -1] * 50))
    assert "at least 203 calibration labels" in message
    assert "ups review" in message


def test_empty_pool_and_impossible_count_are_rejected(project):
    assert "pool is empty" in get_error_message(project, **write_embeddings([0, 1] * 3))
    assert "the 6 training labels" in get_error_message(project, path="a.npz", keep_labels=7)
