"""One invocation of Snakemake: which stages become jobs, and the bookkeeping between them.

Each stage that may have to run is a job. Once its parents are recorded, the submit host writes its
job script, which is empty if the stage turns out to be fresh or is restored from the run cache.
"""

import logging
import os
import shlex
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from snakemake.exceptions import WorkflowError
from snakemake.logging import logger

from ups.config.yaml_file import read_params
from ups.errors import DISK_FULL_MESSAGE, ProjectError, UpsError
from ups.orchestration import sentinels
from ups.orchestration.pipeline import Pipeline, get_rule_name
from ups.orchestration.resources import JobResources
from ups.runtime.disk import is_disk_full_error
from ups.runtime.fingerprints import get_library_link, link_library
from ups.runtime.fork_server import OWNER_VARIABLE
from ups.runtime.inputs import require_inputs
from ups.runtime.scratch import link_gitignores
from ups.storage.locks import get_lock_path


@contextmanager
def translate_errors() -> Iterator[None]:
    """Have Snakemake report an error that the user can correct without a traceback."""
    try:
        yield
    except Exception as error:
        if is_disk_full_error(error):
            raise WorkflowError(DISK_FULL_MESSAGE) from None
        if isinstance(error, UpsError):
            raise WorkflowError(str(error)) from None
        raise


class WorkflowRun:
    """The state of the run on the submit host."""

    def __init__(self, resources: JobResources, params: dict[str, Any]) -> None:
        self.resources = resources
        self.workflow = resources.workflow
        self.paths = resources.paths
        self.params = params
        self.run_id = uuid.uuid4().hex[:8]
        self.generation_names = [f"gen{entry['id']}" for entry in params["generations"]]
        require_inputs(self.paths, params)
        self.pipeline = Pipeline(self.paths, params)
        self._unrecorded_parents: dict[str, set[str]] = {}
        self._mutex = threading.Lock()
        self._run_lock = FileLock(get_lock_path(self.paths.work, "snakemake"), thread_local=False)

    def list_extra_targets(self, arguments: list[str]) -> list[str]:
        """Return the generations, and the command-line `arguments` that name stages."""
        return list(filter(self.resolve_target, dict.fromkeys(self.generation_names + arguments)))

    def resolve_target(self, target: str) -> list[str]:
        """Return the stages named by `gen1`, `train@0-gen1` or the path of an output."""
        if target in self.generation_names:
            return [name for name in self.pipeline.stages if name.endswith(f"-{target}")]
        if "@" in target and target in self.pipeline.stages:
            return [target]
        return self.pipeline.find_producers(Path(os.path.relpath(target))) if "/" in target else []

    def get_target_inputs(self, names: Iterable[str]) -> list[str]:
        """Return the inputs of a rule that requests these stages."""
        with translate_errors():
            pending = self._pending_stages
        required = self.pipeline.add_ancestors(names)
        if until_targets := self.workflow.get_until_targets():
            required = self.pipeline.add_ancestors(required & self._resolve_rules(until_targets))
        required &= pending
        leaves = required.difference(*(self.pipeline.stages[name].parents for name in required))
        # A rule without inputs would be a job.
        return self._get_sentinels(sorted(leaves)) or ["dvc.yaml"]

    def get_job_inputs(self, name: str, shard_count: int = 0) -> list[str]:
        if shard_count:
            format_path = partial(sentinels.SHARD_PATTERN.format, run=self.run_id, stage=name)
            return [format_path(shard=index) for index in range(shard_count)]
        parents = self.pipeline.stages[name].parents
        return self._get_sentinels(parent for parent in parents if parent in self._pending_stages)

    @translate_errors()
    def start(self) -> None:
        logging.getLogger("dvc").setLevel(logging.WARNING)
        logging.getLogger("dulwich.ignore").setLevel(logging.ERROR)  # warns of links to scratch
        self.workflow.configure_scheduler(partial(sentinels.is_job_skipped, self.run_id))
        self.pipeline.acquire_lock()
        self._run_lock.acquire()
        link_library(self.paths)
        link_gitignores(self.paths, self.params)  # the run cache may be used before check runs
        shutil.rmtree(sentinels.RUNS_DIRECTORY, ignore_errors=True)
        (sentinels.RUNS_DIRECTORY / self.run_id).mkdir(parents=True, exist_ok=True)
        scheduled = self.workflow.list_scheduled_stages()
        self._unrecorded_parents = {
            name: scheduled.intersection(stage.parents)
            for name, stage in self.pipeline.stages.items()
            if name in scheduled
        }
        self._prepare_ready_stages()

    def record_stage(self, name: str) -> None:
        with self._mutex, translate_errors():
            self.pipeline.record_stage(name)
            for parents in self._unrecorded_parents.values():
                parents.discard(name)
            self._prepare_ready_stages()

    def finish(self) -> None:
        with self._mutex, translate_errors():
            # After an interrupt, or with --omit-from, a finished job may lack its record job.
            for sentinel in (sentinels.RUNS_DIRECTORY / self.run_id).glob("*.finished"):
                with suppress(UpsError):  # the record job has reported it
                    self.pipeline.record_stage(sentinel.stem)
            shutil.rmtree(sentinels.RUNS_DIRECTORY, ignore_errors=True)
            self.pipeline.repository.release_lock()
            self._run_lock.release()
            ignored: dict[str, Any] = {"execution": None}
            if read_params(self.paths.params) | ignored != self.params | ignored:
                raise ProjectError(
                    "params.yaml changed during this run. Run the same command again."
                )

    @cached_property
    def _pending_stages(self) -> set[str]:
        """First evaluated while Snakemake builds its DAG, when its options are known."""
        self.workflow.configure_dag()
        self.resources.limit_local_jobs()
        if not self.workflow.has_executor():
            return set(self.pipeline.stages)
        pending = self.pipeline.find_pending_stages(
            lambda name: name in self._forced_stages or self.pipeline.list_changes(name)
        )
        if pending:
            logger.info("A listed stage is skipped if its inputs turn out unchanged, or cached.")
        return pending

    @cached_property
    def _forced_stages(self) -> set[str]:
        targets = self.workflow.get_forced_targets()
        return set(self.pipeline.stages) if targets is None else self._resolve_rules(targets)

    def _resolve_rules(self, targets: Iterable[str]) -> set[str]:
        """Return the stages named by rule names or by other targets."""
        names: set[str] = set()
        for target in targets:
            instances = [name for name in self.pipeline.stages if get_rule_name(name) == target]
            names.update(instances or self.resolve_target(target))
        return names

    def _get_sentinels(self, names: Iterable[str]) -> list[str]:
        """A dry run or a graph omits the record jobs."""
        is_executing = self.workflow.is_executing()
        pattern = sentinels.RECORDED_PATTERN if is_executing else sentinels.FINISHED_PATTERN
        return [pattern.format(run=self.run_id, stage=name) for name in names]

    def _prepare_ready_stages(self) -> None:
        for name in [name for name, parents in self._unrecorded_parents.items() if not parents]:
            command = self.pipeline.prepare_stage(name, force=name in self._forced_stages)
            script = self._format_job_script(name, command) if command else ""
            sentinels.get_job_script_path(self.run_id, name).write_text(script)
            del self._unrecorded_parents[name]
            if not command:
                logger.info(f"{name} need not run: it is unchanged, or was in the run cache.")

    def _format_job_script(self, name: str, command: str) -> str:
        """A conda environment has no `ups`, so the job imports it through the project's link."""
        library_parent = shlex.quote(str(get_library_link(self.paths).parent.absolute()))
        owner_pid = 0 if self.workflow.is_on_cluster() else os.getpid()
        return (
            f"export {OWNER_VARIABLE}=${{{OWNER_VARIABLE}:-{owner_pid}}}\n"
            f"export DVC_STAGE={shlex.quote(name)}\n"
            f'export PYTHONPATH={library_parent}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
            f'{command} "$@"\n'
        )
