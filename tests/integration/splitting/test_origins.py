import numpy as np
import pytest

from tests.integration.splitting.helpers import list_members, write_embeddings
from tests.support.inputs import (
    PROJECT_PATHS,
    get_error_message,
    prepare_samples,
    read_rows_by_id,
    write_file,
)

LABELS = np.where(np.arange(900) < 300, np.arange(900) % 2, -1)
REVIEWED_IDS = set(map(str, range(300, 500)))


def write_review(origin, sample_ids=REVIEWED_IDS, label=None):
    lines = [f"{key},{label or int(key) % 2},{origin}" for key in sorted(sample_ids)]
    write_file("data/corrections/review.csv", "\n".join(["sample_id,label,origin", *lines]))


def read_calibration():
    return read_rows_by_id(PROJECT_PATHS.get_calibration_path(0))


@pytest.mark.parametrize("origin", ["requested", "correction"])
def test_selected_labels_are_only_trained_on(project, origin):
    project.update_params({"deliver.target_precision": 0.8})
    before = prepare_samples(project, **write_embeddings(LABELS), test_fraction=0.1)
    expected_calibration = read_calibration()
    write_review(origin)

    after = prepare_samples(project, path="a.npz")

    assert list_members(after, "labelled") == list_members(before, "labelled") | REVIEWED_IDS
    assert list_members(after, "val", "test") == list_members(before, "val", "test")
    assert read_calibration() == expected_calibration
    assert {after[key]["origin"] for key in REVIEWED_IDS} == {origin}
    assert {after[key]["origin"] for key in list_members(after, "pool", "test")} == {None}


def test_selected_labels_do_not_count_toward_a_validation_split(project):
    write_review("requested")
    labels = np.where(np.arange(900) < 30, LABELS, -1)
    assert not list_members(prepare_samples(project, **write_embeddings(labels)), "val")


def test_selected_labels_in_a_validation_group_are_kept_for_the_refit(project):
    before = prepare_samples(project, **write_embeddings(LABELS, groups=np.arange(900) % 50))
    write_review("requested")
    after = prepare_samples(project, path="a.npz")
    assert list_members(after, "val") == list_members(before, "val")
    withheld_ids = REVIEWED_IDS & list_members(before, "withheld")
    assert withheld_ids
    assert REVIEWED_IDS - withheld_ids <= list_members(after, "labelled")
    for key in withheld_ids:
        assert (after[key]["split"], after[key]["held_out"]) == ("withheld", True)
        assert after[key]["positive"] == [str(int(key) % 2)]


def test_spot_checks_can_be_validation_labels(project):
    write_review("spot_check")
    samples = prepare_samples(project, **write_embeddings(LABELS))
    assert 25 < len(REVIEWED_IDS & list_members(samples, "val")) < 55
    assert list_members(samples, "labelled", "val") >= REVIEWED_IDS


def test_spot_checks_complete_the_calibration_set(project):
    project.update_params({"deliver.target_precision": 0.97})
    settings = write_embeddings(LABELS, groups=np.arange(900) % 50)
    assert "at least 135 calibration labels" in get_error_message(project, **settings)
    write_review("spot_check")

    samples = prepare_samples(project, **settings)

    calibration = read_calibration()
    assert {calibration[key]["origin"] for key in REVIEWED_IDS} == {"spot_check"}
    assert list_members(samples, "pool", "withheld") >= REVIEWED_IDS
    assert not any(samples[key]["positive"] or samples[key]["held_out"] for key in calibration)
    assert all(row["group"] == samples[key]["group"] for key, row in calibration.items())


def test_only_label_of_a_new_class_is_trained_on(project):
    project.update_params({"deliver.target_precision": 0.8})
    write_review("spot_check", {"300"}, "new")
    samples = prepare_samples(project, **write_embeddings(LABELS))
    assert (samples["300"]["split"], samples["300"]["positive"]) == ("labelled", ["new"])


def test_data_without_labels_points_to_review(project):
    message = get_error_message(project, **write_embeddings([-1] * 5))
    assert "None of the 5 samples has a label. Run `ups review`" in message
