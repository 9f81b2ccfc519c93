"""Every use of the private APIs of DVC and Snakemake. pyproject.toml pins their minor versions.

Both are imported lazily: a compute node loads no DVC, and `ups status` loads no Snakemake.
"""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ups.errors import ProjectError
from ups.runtime.fingerprints import get_nested_value

RWLOCK_PATH = ".dvc/tmp/rwlock"
SUPPRESSED_LOG_PREFIXES = ("Select jobs to execute", "Touching output file")
MISSING = object()


@dataclass(frozen=True)
class Stage:
    """A stage of dvc.yaml after its matrix has been expanded. Paths are relative to the root."""

    command: str
    meta: dict[str, Any]
    parents: list[str]
    outputs: list[Path]
    is_recorded: bool


@contextmanager
def translate_dvc_errors() -> Iterator[None]:
    from dvc.exceptions import DvcException

    try:
        yield
    except DvcException as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise ProjectError(f"DVC: {error}{cause}") from None


def read_lock_owners(root: Path) -> list[dict[str, Any]]:
    """Return the "pid" and "cmd" of each DVC process that has locked a stage's outputs."""
    with suppress(FileNotFoundError):
        return list(json.loads((root / RWLOCK_PATH).read_bytes()).get("write", {}).values())
    return []


def is_valid_lockfile(text: bytes) -> bool:
    from dvc.exceptions import DvcException
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from dvc.utils.serialize import parse_yaml
    from voluptuous import Invalid

    try:
        COMPILED_LOCKFILE_SCHEMA(parse_yaml(text, "dvc.lock"))
    except (DvcException, Invalid):
        return False
    return True


class DvcRepository:
    """The steps that `dvc repro` takes around a stage's command, by stage name."""

    @translate_dvc_errors()
    def __init__(self, root: Path) -> None:
        from dvc.repo import Repo
        from dvc_data.hashfile.db import HashFileDB

        self._repo = Repo(str(root))
        # DVC trusts a read-only cache file, which is corrupt if a hard-linked output was edited.
        # The base class rehashes the files whose size, mtime or inode has changed.
        self._repo.cache.repo.check = partial(HashFileDB.check, self._repo.cache.repo)
        self.run_cache_directory = Path(self._repo.stage_cache.cache_dir)
        self._stages: dict[str, Any] = {}
        self._memo: dict[object, Any] = {}

    def acquire_lock(self) -> bool:
        """Try to take DVC's lock, which the kernel releases if this process dies."""
        from dvc.lock import LockError

        with suppress(LockError):
            self._repo.lock.lock()
        return self._repo.lock.is_locked

    def release_lock(self) -> None:
        self._repo.lock.unlock()

    def close(self) -> None:
        self._repo.close()

    @translate_dvc_errors()
    def load_stages(self) -> dict[str, Stage]:
        """Parse dvc.yaml and dvc.lock. The result is in topological order."""
        import networkx as nx
        from dvc.dependency import ParamsDependency
        from dvc.repo.index import Index

        graph = Index.from_file(self._repo, f"{self._repo.root_dir}/dvc.yaml").graph
        self._stages = {stage.name: stage for stage in nx.dfs_postorder_nodes(graph)}
        self._memo.clear()
        # DVC hashes a dependency, or parses params.yaml, up to seven times for each stage.
        for dep in (dep for stage in graph for dep in stage.deps):
            if isinstance(dep, ParamsDependency):
                dep.read_params = partial(self._read_params, dep)
            else:
                if not dep.hash_info:  # DVC takes a dependency that dvc.lock lacks for a 2.x one
                    dep.update_legacy_hash_name(force=True)
                dep.get_hash = partial(self._memoize, (dep.fs_path, dep.hash_name), dep.get_hash)
        return {
            name: Stage(
                command=" && ".join(stage.cmd) if isinstance(stage.cmd, list) else stage.cmd,
                meta=dict(stage.meta or {}),
                parents=[parent.name for parent in graph[stage]],
                outputs=[Path(out.def_path) for out in stage.outs],
                is_recorded=any(out.hash_info for out in stage.outs),
            )
            for name, stage in self._stages.items()
        }

    def clear_memo(self) -> None:
        self._memo.clear()

    @translate_dvc_errors()
    def list_changes(self, name: str) -> list[str]:
        """Return what makes the stage stale: "command", parameter keys and paths."""
        stage = self._stages[name]
        if stage.frozen:
            return []
        changes = ["command"] if stage.changed_stage() or stage.always_changed else []
        for entry in (*stage.deps, *stage.outs):
            for status in entry.status().values():
                changes += list(status) if isinstance(status, dict) else [entry.def_path]
        return changes

    @translate_dvc_errors()
    def hash_dependencies(self, name: str) -> dict[str, object]:
        """Return the hash of each dependency by its path, or None if it does not exist."""
        deps = self._stages[name].deps
        return {dep.def_path: dep.get_hash() if dep.exists else None for dep in deps}

    @translate_dvc_errors()
    def remove_outputs(self, name: str) -> None:
        self._stages[name].remove_outs()

    @translate_dvc_errors()
    def restore_outputs(self, name: str) -> bool:
        """Check out the outputs from the run cache, and return whether it had them."""
        from dvc.stage.cache import RunCacheNotFoundError

        for pull in (False, True) if "remote" in self._repo.config["core"] else (False,):
            try:
                self._repo.stage_cache.restore(self._stages[name], pull=pull)
                return True
            except RunCacheNotFoundError:
                continue
            except Exception as error:  # a remote's plugin or credentials may be missing
                if not pull:
                    raise
                logging.getLogger("ups").warning(f"Cannot pull {name}, so it will run: {error}")
        return False

    @translate_dvc_errors()
    def commit_stage(self, name: str) -> str:
        """Store the outputs, then their run cache entry. Return the stage's entry for dvc.lock."""
        from dvc.stage.serialize import to_single_stage_lockfile
        from dvc.utils.serialize import dumps_yaml

        stage = self._stages[name]
        stage.save(run_cache=False)
        is_linked = "hardlink" in self._repo.cache.repo.cache_types
        for out in stage.outs:
            # Relinking would copy an array that shares its inode with the row cache.
            out.commit(relink=is_linked or not out.def_path.endswith(".npy"))
        self._repo.stage_cache.save(stage)
        text = dumps_yaml({"stages": {name: to_single_stage_lockfile(stage)}})
        return text.removeprefix("stages:\n")

    def _memoize(self, key: object, compute: Callable[[], Any]) -> Any:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def _read_params(self, dep: Any) -> dict[str, Any]:
        from dvc.utils.serialize import load_path

        params = self._memoize(dep.fs_path, partial(load_path, dep.fs_path, dep.fs))
        values = {key: get_nested_value(params, key, MISSING) for key in dep.params or params}
        return {key: value for key, value in values.items() if value is not MISSING}


class SnakemakeWorkflow:
    """The options and the scheduler of Snakemake. Options are known once it builds its DAG."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    def is_main_process(self) -> bool:
        return self._workflow.is_main_process

    def has_executor(self) -> bool:
        """Return False for --rulegraph, --conda-create-envs-only and the like."""
        return bool(self._workflow.executor_plugin)

    def is_executing(self) -> bool:
        return self.has_executor() and not self._workflow.dryrun

    def is_on_cluster(self) -> bool:
        if self.is_executing():
            return not (self.is_main_process() and self._workflow.local_exec)
        return self._workflow.nodes is not None

    def get_until_targets(self) -> set[str]:
        return set(self._workflow.dag_settings.until)

    def get_forced_targets(self) -> list[str] | None:
        """Return the targets of --forcerun and --force, or None for --forceall."""
        settings = self._workflow.dag_settings
        targets = settings.targets if settings.forcetargets else ()
        return None if settings.forceall else [*settings.forcerun, *targets]

    def list_scheduled_stages(self) -> set[str]:
        return {job.wildcards.get("stage") for job in self._workflow.dag.needrun_jobs()}

    def limit_local_resources(self, cpu_count: int, gpu_count: int) -> None:
        self._workflow.register_resource("_cores", min(self._workflow.cores, cpu_count))
        if "gpu" not in self._workflow.global_resources.keys():  # noqa: SIM118
            self._workflow.register_resource("gpu", gpu_count)

    def configure_dag(self) -> None:
        # Snakemake's own --until stalls at a rule that recurs in the next generation.
        self._workflow.dag.untilrules.clear()
        if self.has_executor():
            self._workflow.execution_settings.use_threads = True  # record jobs share one DVC

    def configure_scheduler(self, is_skipped: Callable[[str], bool]) -> None:
        """Keep skipped jobs out of the cluster's queue, and retry preempted jobs."""
        from snakemake.jobs import Job
        from snakemake.logging import logger

        logger.addFilter(should_emit_record)
        is_local = Job.is_local.fget
        Job.is_local = property(lambda job: is_local(job) or is_skipped(job.wildcards.get("stage")))
        if slurm := sys.modules.get("snakemake_executor_plugin_slurm"):
            slurm.query_job_status = partial(query_slurm_jobs, slurm.query_job_status)  # type: ignore[attr-defined]


async def query_slurm_jobs(query: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """Report PREEMPTED as a failure. The plugin would wait for a requeue that may never come."""
    states, duration = await query(*arguments)
    for job_id, state in (states or {}).items():
        if state == "PREEMPTED" or state.startswith("CANCELLED"):  # sacct: "CANCELLED by UID"
            states[job_id] = "CANCELLED"
    return states, duration


def should_emit_record(record: logging.LogRecord) -> bool:
    """Filter the bookkeeping between stages out of Snakemake's log. Errors always pass."""
    event = getattr(record, "event", None)
    if event == "job_info":
        return getattr(record, "rule_name", None) != "record"
    if event == "job_finished":
        return not record.getMessage().endswith("(Rule: record)")
    return event != "job_started" and not record.getMessage().startswith(SUPPRESSED_LOG_PREFIXES)
