import pytest

from ups.storage.locks import is_job_running, lock_job


@pytest.mark.parametrize("label", ["infer-seed0-gen1", "infer-seed0-gen1-shard3"])
def test_job_is_running_only_while_its_lock_is_held(tmp_path, label):
    with lock_job(tmp_path, label):
        assert is_job_running(tmp_path, "infer-seed0-gen1")
        assert not is_job_running(tmp_path, "infer-seed0-gen10")
    assert not is_job_running(tmp_path, "infer-seed0-gen1")
