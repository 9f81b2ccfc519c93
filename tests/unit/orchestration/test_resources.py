"""The request of every stage on a cluster, and the assignment of local GPUs."""

import asyncio
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import write_json
from ups.orchestration import resources
from ups.orchestration.internals import query_slurm_jobs

ROOT = Path(__file__).parents[3]
DEFINITIONS = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
METAS = {name: definition.get("meta", {}) for name, definition in DEFINITIONS.items()}
SLURM_PROFILE = yaml.safe_load((ROOT / "workflow/profiles/slurm/config.yaml").read_text())
WILDCARDS = SimpleNamespace(run="0" * 8, stage="any")


def create_cluster_resources(root, device="auto", lora_rank=0):
    workflow = SimpleNamespace(is_on_cluster=lambda: True)
    params = {
        "execution": {"device": device},
        "train": {},
        "generations": [{"train": {"lora_rank": lora_rank}}],
    }
    return resources.JobResources(workflow, ProjectPaths(root), params)


@pytest.mark.parametrize("stage", METAS)
def test_cluster_request_is_independent_of_the_submit_host(tmp_path, monkeypatch, stage):
    monkeypatch.setattr(resources, "get_cpu_count", lambda: 128)
    meta = METAS[stage]

    thread_count = create_cluster_resources(tmp_path).get_thread_count(meta, WILDCARDS)

    assert thread_count == (4 if meta.get("parallel") else 1)
    assert (stage in SLURM_PROFILE["set-threads"]) == bool(meta.get("parallel"))
    assert (stage in SLURM_PROFILE["set-resources"]) != bool(meta.get("local"))


@pytest.mark.parametrize("device", ["auto", "cuda", "cpu"])
@pytest.mark.parametrize(
    ("pixel_shape", "is_frozen", "lora_rank", "expected"),
    [
        ((4, 16), True, 0, set()),
        ((4, 16), False, 4, set()),
        ((4, 8, 8, 3), True, 0, {"features"}),
        ((4, 8, 8, 3), True, 4, {"features", "train", "infer", "refit", "audit"}),
        ((4, 8, 8, 3), False, 0, {"train", "infer", "refit", "audit"}),
    ],
)
def test_only_stages_that_run_a_network_request_a_gpu(
    tmp_path, device, pixel_shape, is_frozen, lora_rank, expected
):
    job_resources = create_cluster_resources(tmp_path, device, lora_rank)
    paths = job_resources.paths
    paths.backbone.mkdir(parents=True)
    write_json(paths.backbone / "backbone.json", {"frozen": is_frozen})
    np.save(paths.pixels, np.zeros(pixel_shape))

    actual = {name for name, meta in METAS.items() if job_resources.get_gpu_count(meta, WILDCARDS)}

    assert actual == (set() if device == "cpu" else expected)


def test_preempted_slurm_job_is_reported_as_failed():
    async def query(command, logger):
        return {"1": "PREEMPTED", "2": "RUNNING", "3": "CANCELLED by 0"}, 0.5

    actual = asyncio.run(query_slurm_jobs(query, "squeue", None))

    assert actual == ({"1": "CANCELLED", "2": "RUNNING", "3": "CANCELLED"}, 0.5)


def test_concurrent_jobs_get_different_gpus(tmp_path):
    def start_job():
        script = 'echo "$CUDA_VISIBLE_DEVICES"; read line'
        process = subprocess.Popen(
            [sys.executable, ROOT / "workflow/on_gpu.py", "3,5", "sh", "-c", script],
            cwd=tmp_path,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        gpu_ids.append(process.stdout.readline().strip())
        return process

    gpu_ids = []
    first_job = start_job()
    second_job = start_job()
    first_job.communicate("\n")
    start_job().communicate("\n")
    second_job.communicate("\n")

    assert gpu_ids == ["3", "5", "3"]
