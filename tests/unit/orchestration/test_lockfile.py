import pytest
import yaml

from ups.orchestration.internals import is_valid_lockfile
from ups.orchestration.lockfile import repair_lockfile, write_lockfile_entry


def format_entry(name, md5):
    return (
        f"  {name}:\n    cmd: python -m stages.train\n    params:\n      params.yaml:\n"
        f"        seeds: [0, 1]\n    outs:\n    - path: model\n      md5: {md5}\n"
    )


@pytest.mark.parametrize("initial_text", [None, "schema: '2.0'\n", "schema: '2.0'\nstages: {}\n"])
def test_entries_are_appended_or_replaced_in_place(tmp_path, initial_text):
    if initial_text:
        (tmp_path / "dvc.lock").write_text(initial_text)
    for name, md5 in (("train@0-gen1", "aaa"), ("train@0-gen10", "bbb"), ("train@0-gen1", "ccc")):
        write_lockfile_entry(tmp_path, format_entry(name, md5))

    text = (tmp_path / "dvc.lock").read_bytes()
    hashes = [(name, e["outs"][0]["md5"]) for name, e in yaml.safe_load(text)["stages"].items()]
    assert is_valid_lockfile(text)
    assert hashes == [("train@0-gen1", "ccc"), ("train@0-gen10", "bbb")]


def test_lockfile_truncated_at_any_offset_keeps_its_complete_entries(tmp_path):
    path = tmp_path / "dvc.lock"
    for index in range(3):
        write_lockfile_entry(tmp_path, format_entry(f"train@0-gen{index}", "abc"))
    text = path.read_bytes()
    for length in range(0, len(text), 3):
        path.write_bytes(text[:length])

        repair_lockfile(tmp_path)

        repaired_text = path.read_bytes() if path.exists() else b"schema: '2.0'"
        entry_count = len(yaml.safe_load(repaired_text).get("stages", {}))
        assert is_valid_lockfile(repaired_text)
        assert entry_count >= text[:length].count(b"    cmd:") - 1
