import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support.inputs import (
    PROJECT_PATHS,
    create_noise,
    describe_samples,
    get_error_message,
    prepare_samples,
    write_clip,
    write_file,
)
from tests.unit.media.helpers import encode_image
from ups.artifacts.tables import read_array
from ups.media.decoder import Decoder
from ups.media.inputs import read_inputs
from ups.media.originals import OriginalReader

CLASS_LABEL = {"_type": "ClassLabel", "names": ["dog", "cat"]}


def encode_noise(name):
    return encode_image(Image.fromarray(create_noise(name)))


def write_parquet(path, names, features=None, **columns):
    images = [{"bytes": encode_noise(name), "path": name} for name in names]
    metadata = {"huggingface": json.dumps({"info": {"features": features or {}}})}
    write_file(path, "")
    pq.write_table(
        pa.table({"image": images} | columns, metadata=metadata), path, row_group_size=20
    )


def write_tar(path, members):
    write_file(path, "")
    with tarfile.open(path, "w:gz" if path.endswith("gz") else "w") as archive:
        for name, content in members.items():
            content = encode_noise(name) if content is None else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def test_parquet_shards_give_splits_and_class_names(project):
    features = {"label": CLASS_LABEL}
    write_parquet(
        "in/data/train-00000-of-00002.parquet", ["a.png", "b.png"], features, label=[0, 1]
    )
    write_parquet("in/data/train-00001-of-00002.parquet", ["c.png"], features, label=[-1])
    write_parquet("in/data/test-00000-of-00001.parquet", ["d.png"], features, label=[1])
    assert describe_samples(project) == {
        "train/a.png": "labelled dog",
        "train/b.png": "labelled cat",
        "train/c.png": "pool",
        "test/d.png": "test cat",
    }


def test_parquet_list_of_classes_gives_tags(project):
    features = {"labels": {"_type": "List", "feature": CLASS_LABEL}}
    write_parquet("in/a.parquet", ["a.png", "b.png", "c.png"], features, labels=[[0, 1], [1], None])
    assert describe_samples(project, path="in/a.parquet") == {
        "a.png": "labelled cat dog",
        "b.png": "labelled cat -dog",
        "c.png": "pool",
    }


def test_two_class_columns_need_a_setting(project):
    features = {"fine": CLASS_LABEL, "coarse": CLASS_LABEL}
    names = ["a.png", "b.png", "c.png"]
    write_parquet("in/a.parquet", names, features, fine=[0, 1, -1], coarse=[1, 0, -1])
    assert "fine, coarse. Set data.label_columns" in get_error_message(project)
    assert describe_samples(project, label_columns=["coarse"])["a.png"] == "labelled cat"


def test_parquet_rows_are_readable_in_any_order(project):
    names = [f"{index}.png" for index in range(45)]
    write_parquet("in/a.parquet", names, label=["x", "y"] + [None] * 43)
    samples = prepare_samples(project)
    reader = OriginalReader(PROJECT_PATHS, Path("in"))
    pixels = read_array(PROJECT_PATHS.pixels)
    for name in np.random.default_rng(0).permutation(names).tolist():
        assert reader.read_bytes(samples[name]["row"]) == encode_noise(name)
        np.testing.assert_array_equal(pixels[samples[name]["row"]], create_noise(name))
    (batch,) = read_inputs("in", Decoder.from_model([8, 8, 3], {}), 3)
    assert batch.ids == names
    np.testing.assert_array_equal(batch.rows, list(map(create_noise, names)))


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz"])
def test_webdataset_shards_give_splits_and_labels(project, suffix):
    write_tar(f"in/train-000{suffix}", {"a.cls": b"0\n", "a.png": None, "b.png": None})
    write_tar(f"in/train-001{suffix}", {"c.png": None, "c.cls": b"1"})
    write_tar(f"in/val/000{suffix}", {"d.png": None, "d.json": b'{"label": 1, "width": 8}'})
    assert describe_samples(project) == {
        "train/a.png": "labelled 0",
        "train/b.png": "pool",
        "train/c.png": "labelled 1",
        "val/d.png": "val 1",
    }
    row = prepare_samples(project)["train/c.png"]["row"]
    np.testing.assert_array_equal(read_array(PROJECT_PATHS.pixels)[row], create_noise("c.png"))


def test_webdataset_clips_are_decoded(project):
    members = {"0.cls": b"0", "1.cls": b"1"}
    for index in range(3):
        write_clip("clip.mp4", [60 * index] * 2)
        members[f"{index}.mp4"] = Path("clip.mp4").read_bytes()
    write_tar("in/shard.tar", members)
    row = prepare_samples(project)["2.mp4"]["row"]
    clip = read_array(PROJECT_PATHS.pixels)[row]
    assert clip.shape == (8, 8, 8, 3)
    assert clip.mean() == pytest.approx(120, abs=5)


@pytest.mark.parametrize("name", ["a.tar", "a.parquet"])
def test_truncated_shard_is_named(project, name):
    write_tar("in/a.tar", {"a.png": None, "b.png": None})
    write_parquet("in/a.parquet", ["a.png"])
    Path("in", name).write_bytes(Path("in", name).read_bytes()[:600])
    message = get_error_message(project, path=f"in/{name}")
    assert "Cannot read" in message
    assert name in message
