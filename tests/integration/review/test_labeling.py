import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import spearmanr

from benchmarks.review_project import deliver_synthetic_scores
from tests.integration.review.conftest import ReviewClient, read_review_rows


def get_ids(samples):
    return [sample["sample_id"] for sample in samples]


def test_queues_follow_delivered_tables(client):
    issues = pd.read_csv("data/final/label_issues.csv")
    expected_requests = pd.read_csv("data/final/label_next.csv")["sample_id"].tolist()

    assert get_ids(client.list_samples("next")) == expected_requests
    assert get_ids(client.list_samples("issues")) == issues["sample_id"].tolist()
    assert [row["issue"] for row in client.list_samples("issues")] == issues["suggested"].tolist()


def test_each_view_records_its_origin_and_scan_reads_it(client, project):
    expected = {}
    for view, filters, origin in [
        ("next", {}, "requested"),
        ("spot", {}, "spot_check"),
        ("issues", {}, "given"),
        ("browse", {"split": "pool", "reviewed": False}, "correction"),
    ]:
        sample = client.list_samples(view, **filters)[0]
        client.save_labels(view, sample, ["dog"]).raise_for_status()
        expected[sample["sample_id"]] = ("dog", origin)
        assert read_review_rows() == expected

    project.run("scan")

    labels = pd.read_parquet("data/prepared/labels.parquet").set_index("sample_id")
    actual = {key: (*labels.at[key, "positive"], labels.at[key, "origin"]) for key in expected}
    assert actual == expected


@pytest.mark.parametrize("name", ["=1+1", "NA", "007", 'tabby, "ginger"; 猫', "<b>x</b>"])
def test_new_class_name_survives_restart_and_scan(client, project, name):
    sample = client.list_samples("next")[0]

    client.save_labels("next", sample, [name]).raise_for_status()
    project.run("scan")

    assert ReviewClient().get_state()["classes"] == ["cat", "dog", "fox", name]
    assert not read_review_rows()[sample["sample_id"]][0].startswith("=")
    labels = pd.read_parquet("data/prepared/labels.parquet").set_index("sample_id")
    assert list(labels.at[sample["sample_id"], "positive"]) == [name]


def test_tags_are_saved_as_exhaustive_lists(create_review_project, project):
    create_review_project(task="multi")
    client = ReviewClient()
    tagged, untagged = client.list_samples("next")[:2]

    client.save_labels("next", tagged, ["fox", "cat"])
    client.save_labels("next", untagged, [])
    project.run("scan")

    assert json.loads(read_review_rows()[tagged["sample_id"]][0]) == ["cat", "fox"]
    labels = pd.read_parquet("data/prepared/labels.parquet").set_index("sample_id")
    assert list(labels.at[tagged["sample_id"], "negative"]) == ["dog"]
    assert list(labels.at[untagged["sample_id"], "negative"]) == ["cat", "dog", "fox"]


def test_skip_persists_without_becoming_label(client):
    first, second = client.list_samples("next")[:2]

    client.save_labels("next", first, None).raise_for_status()

    assert ReviewClient().list_samples("next")[0] == second
    assert read_review_rows() == {}


def test_undo_restores_previous_entry_unless_changed_since(client, project):
    sample = client.list_samples("next")[0]
    first = client.save_labels("next", sample, ["cat"]).json()
    second = client.save_labels("browse", first["samples"][0], ["dog"]).json()

    assert client.post("undo", edits=first["edits"]).json()["samples"] == []
    client.post("undo", edits=second["edits"])
    assert read_review_rows() == {sample["sample_id"]: ("cat", "requested")}
    client.post("undo", edits=first["edits"])
    assert read_review_rows() == {}
    project.run("scan")
    assert pd.read_parquet("data/prepared/labels.parquet")["origin"].count() == 24


def test_stale_tab_does_not_overwrite_label(client):
    sample = client.list_samples("next")[0]
    client.save_labels("next", sample, ["cat"])

    response = client.save_labels("next", sample, ["dog"]).json()

    assert response["edits"] == []
    assert response["samples"][0]["label"] == ["cat"]
    assert read_review_rows() == {sample["sample_id"]: ("cat", "requested")}


def test_concurrent_servers_lose_no_labels(client):
    samples = client.list_samples("next")
    clients = [client, ReviewClient()]

    with ThreadPoolExecutor(4) as executor:
        for index, sample in enumerate(samples):
            executor.submit(clients[index % 2].save_labels, "next", sample, ["fox"])

    assert read_review_rows().keys() == set(get_ids(samples))


@pytest.mark.parametrize(
    "content",
    [
        "sample_id,label,origin\n<<<<<<< HEAD,,\nphoto30.png,cat,requested\n",
        "sample_id,label,origin,note\nphoto30.png,cat,requested,blurred\n",
    ],
)
def test_invalid_review_table_is_reported_and_not_overwritten(client, content):
    sample = client.list_samples("next")[0]
    path = Path("data/corrections/review.csv")
    path.write_text(content)

    response = client.save_labels("next", sample, ["cat"])

    assert response.status_code == 400
    assert "review.csv" in response.text
    assert path.read_text() == content


def test_spot_check_hides_prediction_and_cannot_be_skipped(client):
    (head,) = client.list_samples("spot")
    other = next(s for s in client.list_samples("next") if s["sample_id"] != head["sample_id"])

    assert head.keys() == {"sample_id", "label"}
    assert client.save_labels("spot", head, None).status_code == 400
    assert client.save_labels("spot", other, ["cat"]).json()["edits"] == []
    client.save_labels("next", head, None)
    assert ReviewClient().list_samples("spot") == [head]


def test_spot_check_order_is_independent_of_name_and_confidence(client):
    pool = {row["sample_id"]: row for row in client.list_samples("browse", split="pool")}
    drawn_ids = []
    while samples := client.list_samples("spot"):
        client.save_labels("spot", samples[0], ["cat"])
        drawn_ids += get_ids(samples)

    assert sorted(drawn_ids) == sorted(pool)
    for values in (np.argsort(drawn_ids), [pool[key]["confidence"] for key in drawn_ids]):
        assert spearmanr(range(len(pool)), values).pvalue > 0.01


@pytest.mark.parametrize(
    "filters, query",
    [
        ({"class_name": "dog"}, "label == 'dog'"),
        ({"accepted": True}, "accepted"),
        ({"min_confidence": 0.55, "max_confidence": 0.8}, "0.55 <= confidence <= 0.8"),
        ({"min_uncertainty": 0.01, "class_name": "cat"}, "uncertainty >= 0.01 and label == 'cat'"),
        ({"name": "TO4"}, "sample_id.str.contains('to4')"),
    ],
)
def test_browse_filters_match_pandas(client, filters, query):
    rows = pd.read_csv("data/final/labels.csv").query(query)
    expected = rows.sort_values(["uncertainty", "sample_id"], ascending=[False, True])["sample_id"]

    samples = client.list_samples("browse", split="pool", sort="-uncertainty", **filters)

    assert get_ids(samples) == expected.tolist()
    assert 0 < len(expected) < 66


def test_class_filter_prefers_true_label_to_prediction(client):
    sample = client.list_samples("browse", split="pool", class_name="cat")[0]
    client.save_labels("browse", sample, ["owl"])

    assert get_ids(client.list_samples("browse", class_name="owl")) == [sample["sample_id"]]
    expected = [f"photo{index:02}.png" for index in range(0, 24, 3)]
    assert get_ids(client.list_samples("browse", class_name="cat", split="labelled")) == expected


def test_neighbors_are_most_similar_labeled_samples(client):
    samples = pd.read_parquet("data/runs/seed0/samples.parquet")
    embeddings = np.load("data/final/embeddings.npy").astype(float)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    samples["similarity"] = embeddings @ embeddings[0]
    expected = samples[1:].query("split != 'pool'").nlargest(9, "similarity")

    neighbors = client.get("neighbors", sample_id=samples["sample_id"][0]).json()

    assert get_ids(neighbors) == expected["sample_id"].tolist()


def test_original_has_full_size_and_thumbnail_outlives_it(client):
    response = client.get("original", sample_id="photo07.png")
    expected = np.asarray(Image.open("photos/photo07.png"))
    np.testing.assert_array_equal(Image.open(io.BytesIO(response.content)), expected)

    Path("photos/photo07.png").unlink()

    assert client.get("original", sample_id="photo07.png").status_code == 400
    thumbnail = client.get("thumbnail", sample_id="photo07.png")
    assert Image.open(io.BytesIO(thumbnail.content)).size == (16, 16)


def test_clips_are_animated(project):
    clips = np.random.default_rng(0).integers(256, size=(12, 6, 24, 24, 3), dtype=np.uint8)
    np.savez("clips.npz", x=clips, y=np.array([0, 1] * 3 + [-1] * 6))
    project.update_params({"data.path": "clips.npz", "decode.size": 16, "decode.frames": 4})
    project.run("scan", "decode")
    client = ReviewClient()
    sample_id = client.list_samples("next")[0]["sample_id"]

    for path, expected in (("thumbnail", (4, 16)), ("original", (6, 24))):
        image = Image.open(io.BytesIO(client.get(path, sample_id=sample_id).content))
        assert (image.n_frames, image.width) == expected


def test_cold_start_offers_one_sample_of_each_cluster_first(project):
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(4), 100)
    np.savez("vectors.npz", x=np.eye(8)[clusters] + 0.02 * rng.standard_normal((400, 8)))
    project.update_params({"data.path": "vectors.npz"})
    project.run("scan", "decode")
    client = ReviewClient()
    sample_ids = pd.read_parquet("data/prepared/labels.parquet")["sample_id"].tolist()

    samples = client.list_samples("next")

    assert client.get_state()["classes"] == []
    assert {clusters[sample_ids.index(key)] for key in get_ids(samples[:4])} == {0, 1, 2, 3}


def test_page_works_after_restart_while_outputs_are_deleted(client):
    expected = client.list_samples("next")
    for directory in ("prepared", "runs", "final"):
        shutil.rmtree(f"data/{directory}")

    restarted = ReviewClient()

    assert restarted.list_samples("next") == expected
    assert restarted.get("thumbnail", sample_id="photo07.png").status_code == 200
    assert len(restarted.save_labels("next", expected[0], ["cat"]).json()["edits"]) == 1


def test_edited_delivered_tables_do_not_break_page(client):
    expected = client.list_samples("browse", split="pool")
    for name in ("labels", "label_next", "label_issues"):
        Path(f"data/final/{name}.csv").write_text("file;confidence\nphoto50.png;0,5\n")

    restarted = ReviewClient()

    assert restarted.list_samples("browse", split="pool") == expected
    assert restarted.list_samples("next") == []


def test_partial_run_keeps_snapshot_and_complete_run_adds_round(client, project):
    version = client.get_state()["version"]
    client.save_labels("next", client.list_samples("next")[0], ["cat"])

    project.run("scan", "decode", "split")
    state = client.get_state()
    assert (state["version"], state["counts"]["untrained"]) == (version, 1)

    deliver_synthetic_scores(project)
    state = client.get_state()
    assert state["counts"]["untrained"] == 0
    assert [row["labels"] for row in state["rounds"]] == ["24", "25"]
    expected = json.loads(Path("data/final/verdict.json").read_text())["pool_accuracy"]["estimate"]
    assert float(state["rounds"][-1]["accuracy"]) == pytest.approx(expected, abs=1e-4)
