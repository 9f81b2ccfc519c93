"""The state of each stage, for `ups status` and the review server."""

import shlex
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ups.artifacts.paths import ProjectPaths
from ups.config.params import validate_params
from ups.config.yaml_file import read_params
from ups.orchestration.lockfile import repair_dvc_state
from ups.orchestration.pipeline import Pipeline, find_active_dvc_process, get_rule_name
from ups.runtime.jobs import create_job_parser, format_job_name
from ups.storage.locks import is_job_running

StageState = Literal["running", "done", "to do", "waiting", "stale"]


@dataclass(frozen=True)
class StageStatus:
    """The state of one stage.

    Attributes:
        name: The stage's DVC name, such as "train@0-gen1".
        state: "to do" if it has never run, "waiting" if an upstream stage may change its inputs,
            and "stale" if a dependency or an output has changed.
        changes: For a stale stage, the parameter keys, paths and source files that have changed.
    """

    name: str
    state: StageState
    changes: tuple[str, ...] = ()


def is_run_active(paths: ProjectPaths) -> bool:
    """Return whether Snakemake, `dvc repro` or a stage is running. This imports neither tool."""
    if is_job_running(paths.work, "*"):  # Snakemake holds one of these locks too
        return True
    with suppress(ValueError):  # the RWLock file is truncated
        return find_active_dvc_process(paths.root) is not None
    return False


def get_stage_statuses(root: Path) -> list[StageStatus]:
    """Return each stage's status in topological order, and repair what a killed DVC truncated.

    Args:
        root: The project directory. The working directory is not used.

    Raises:
        ConfigError: If params.yaml is invalid.
        ProjectError: If DVC cannot load the project.
    """
    paths = ProjectPaths(root.absolute())
    params = read_params(paths.params)
    validate_params(params)
    pipeline = Pipeline(paths, params)
    with closing(pipeline.repository) as repository:
        if not is_run_active(paths) and repository.acquire_lock():
            try:
                repair_dvc_state(paths.root, repository.run_cache_directory)
            finally:
                repository.release_lock()
        pending = pipeline.find_pending_stages(pipeline.list_changes)
        return [_get_status(pipeline, name, pending) for name in pipeline.stages]


def _get_status(pipeline: Pipeline, name: str, pending: set[str]) -> StageStatus:
    stage = pipeline.stages[name]
    rule_name = get_rule_name(name)
    arguments, _ = create_job_parser(rule_name).parse_known_args(shlex.split(stage.command))
    job_name = format_job_name(rule_name, arguments.seed, arguments.generation)
    if is_job_running(pipeline.paths.work, job_name):
        return StageStatus(name, "running")
    if name not in pending:
        return StageStatus(name, "done")
    if not stage.is_recorded:
        return StageStatus(name, "to do")
    if pipeline.has_pending_input(name, pending):
        return StageStatus(name, "waiting")
    return StageStatus(name, "stale", tuple(pipeline.list_changes(name)))
