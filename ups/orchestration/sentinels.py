"""The files that Snakemake sees. Their names are unique to a run, so mtimes never matter."""

from pathlib import Path

RUNS_DIRECTORY = Path(".snakemake/runs")
SHARD_PATTERN = f"{RUNS_DIRECTORY}/{{run}}/{{stage}}.{{shard}}.shard"
FINISHED_PATTERN = f"{RUNS_DIRECTORY}/{{run}}/{{stage}}.finished"
RECORDED_PATTERN = f"{RUNS_DIRECTORY}/{{run}}/{{stage}}.recorded"


def get_job_script_path(run_id: str, stage: str) -> Path:
    """Return the path of the script that the stage's job runs. It is empty for a skipped stage."""
    return RUNS_DIRECTORY / run_id / f"{stage}.sh"


def is_job_skipped(run_id: str, stage: str) -> bool:
    path = get_job_script_path(run_id, stage)
    return path.exists() and not path.stat().st_size
