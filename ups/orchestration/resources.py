"""The resources that each job requests. Snakemake evaluates them again when the job is ready."""

import os
import shlex
import shutil
import subprocess
import sys
from functools import cached_property
from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.config.execution import ExecutionConfig
from ups.config.shadowing import uses_lora
from ups.errors import UpsError
from ups.orchestration import sentinels
from ups.orchestration.internals import SnakemakeWorkflow
from ups.runtime.threads import get_cpu_count

# For a rule that the profile's set-threads omits. The submit host's CPU count is irrelevant.
DEFAULT_CLUSTER_THREAD_COUNT = 4


class JobResources:
    """Callbacks for the rules. `meta` is the stage's entry of that name in dvc.yaml."""

    def __init__(
        self, workflow: SnakemakeWorkflow, paths: ProjectPaths, params: dict[str, Any]
    ) -> None:
        self.workflow = workflow
        self.paths = paths
        self.execution = ExecutionConfig.parse(params["execution"], "execution")
        self.shard_count = self.execution.shards if self.execution.shards > 1 else 0
        self.uses_lora = uses_lora(params)

    @cached_property
    def local_gpus(self) -> list[str]:
        """The IDs of the GPUs that local jobs may use."""
        uses_cuda = self.execution.device in ("auto", "cuda")
        if self.workflow.is_on_cluster() or not uses_cuda or not shutil.which("nvidia-smi"):
            return []
        if (visible_devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            return [gpu for gpu in visible_devices.split(",") if gpu not in ("", "-1")]
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        result = subprocess.run(query, capture_output=True, text=True)
        return [] if result.returncode else result.stdout.split()

    def get_environment_name(self) -> str:
        """Return the name of the conda environment in workflow/envs."""
        if self.execution.device == "auto":
            return "cuda" if self.workflow.is_on_cluster() or self.local_gpus else "cpu"
        return "cuda" if self.execution.device == "cuda" else "cpu"

    def limit_local_jobs(self) -> None:
        if self.workflow.has_executor() and not self.workflow.is_on_cluster():
            # Torch is many times slower when its threads share CPUs, or its jobs share a GPU.
            self.workflow.limit_local_resources(get_cpu_count(), len(self.local_gpus) or 1)

    def get_thread_count(self, meta: dict[str, Any], wildcards: Any) -> int:
        """Seeds do not divide the CPUs: results depend on the count, and `dvc repro` uses all."""
        if not meta.get("parallel") or sentinels.is_job_skipped(wildcards.run, wildcards.stage):
            return 1
        if self.execution.threads:
            return self.execution.threads
        if self.workflow.is_on_cluster():
            return DEFAULT_CLUSTER_THREAD_COUNT
        return max(get_cpu_count() // max(len(self.local_gpus), 1), 1)

    def get_gpu_count(self, meta: dict[str, Any], wildcards: Any) -> int:
        condition = meta.get("gpu")
        if not condition or self.get_environment_name() == "cpu":
            return 0
        if sentinels.is_job_skipped(wildcards.run, wildcards.stage):
            return 0
        model_mode = self._read_model_mode()
        if model_mode == "frozen" and self.uses_lora:
            return 1
        return int(condition is True or model_mode in (condition, None))

    def format_command(self, wildcards: Any, gpu_count: int) -> str:
        command = ["bash", str(sentinels.get_job_script_path(wildcards.run, wildcards.stage))]
        if not gpu_count and self.get_environment_name() == "cuda":
            command = ["env", "CUDA_VISIBLE_DEVICES=", *command]
        elif gpu_count and self.local_gpus:
            command = [sys.executable, "workflow/on_gpu.py", ",".join(self.local_gpus), *command]
        return shlex.join(command)

    def _read_model_mode(self) -> str | None:
        """Return "embeddings", "frozen" or "unfrozen", or None before decode and backbone ran."""
        from ups.artifacts.backbone import METADATA_FILE_NAME
        from ups.artifacts.tables import read_array, read_json

        metadata_path = self.paths.backbone / METADATA_FILE_NAME
        try:
            if read_array(self.paths.pixels).ndim == 2:
                return "embeddings"
            return "frozen" if read_json(metadata_path)["frozen"] else "unfrozen"
        except UpsError:
            return None
