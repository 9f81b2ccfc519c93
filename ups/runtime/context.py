"""The entry point that all stages share: arguments, log, lock, parameters, inputs and outputs.

Outputs are renamed to their final paths only after the stage has succeeded, and only if the
parameters, inputs and code that it used are unchanged. DVC hashes dependencies after the command,
so it would otherwise record an edit made during the run as if it had been used.
"""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ups.artifacts.paths import ProjectPaths
from ups.config.base import BaseConfig
from ups.config.execution import ExecutionConfig
from ups.config.yaml_file import read_params
from ups.errors import DISK_FULL_MESSAGE, ArtifactError, ProjectError, UpsError
from ups.runtime import fingerprints
from ups.runtime.disk import is_disk_full_error
from ups.runtime.jobs import format_job_name, log_job, parse_job_arguments
from ups.runtime.threads import get_thread_count
from ups.storage import files
from ups.storage.locks import lock_job

MAX_HASHED_INPUT_BYTES = 2**22
logger = logging.getLogger("ups")


class StageContext:
    """One execution of a stage.

    Args:
        stage: The stage's name in dvc.yaml.
        argv: The options --seed, --generation and --shard. None reads `sys.argv`.
        root: The project directory.
        stages_directory: The directory that holds the stage's script; by default `root`/stages.
    """

    def __init__(
        self,
        stage: str,
        argv: Sequence[str] | None = None,
        root: Path = Path(),
        stages_directory: Path | None = None,
    ) -> None:
        arguments = parse_job_arguments(stage, argv)
        self.seed: int = arguments.seed
        self.generation: int = arguments.generation
        self.shard: tuple[int, int] | None = arguments.shard
        self.name = format_job_name(stage, self.seed, self.generation)
        self.paths = ProjectPaths(root)
        self.params = read_params(self.paths.params)
        self.execution = ExecutionConfig.parse(self.params.get("execution", {}), "execution")
        self.thread_count = get_thread_count(self.execution.threads)
        self._used_params: dict[str, Any] = {}
        self._input_signatures: dict[Path, object] = {}
        self._output_paths: list[Path] = []
        self._stages_directory = stages_directory or root / "stages"
        self._code_hashes = self._hash_code(stage)

    def get_config[C: BaseConfig](self, config_class: type[C], generation: int | None = None) -> C:
        """Parse a section of params.yaml, with the overrides of the job's generation.

        A job that has no generation may pass `generation`.
        """
        name = config_class.__name__.removesuffix("Config").lower()
        values = self.get_param(name)
        if generation is not None:
            values = values | self.get_param("generations")[generation][name]
        return config_class.parse(values, name)

    def get_param(self, name: str) -> Any:
        """Return a top-level value of params.yaml, which must not change until the stage ends."""
        self._used_params[name] = self._resolve_param(self.params, name)
        return self._used_params[name]

    def track_inputs(self, *paths: Path) -> None:
        """Declare inputs before reading them. They must not change until the stage ends."""
        for path in paths:
            if not path.exists():
                raise ArtifactError(f"{path} is missing. Run the upstream stages, or dvc pull.")
            if path not in self._input_signatures:
                self._input_signatures[path] = _get_signature(path)

    def register_output(self, path: Path) -> Path:
        """Declare an output, and return the temporary path to write it to."""
        path.parent.mkdir(parents=True, exist_ok=True)
        files.remove_path(files.get_temporary_path(path))
        self._output_paths.append(path)
        return files.get_temporary_path(path)

    def compute_cache_key(self, *parts: object) -> str:
        """Hash the stage's code, each `Path`'s contents and each other part's `repr`."""
        return files.compute_cache_key(self._code_hashes, *parts)

    def get_work_directory(self, key: str, owner: str | None = None) -> Path:
        """Return a directory outside DVC for resumable work, and delete those of other keys."""
        parent = self.paths.work / "work" / (owner or self.name)
        (parent / key).mkdir(parents=True, exist_ok=True)
        for sibling in parent.iterdir():
            if sibling.name != key and not self.shard:
                files.remove_path(sibling)
        return parent / key

    def owns_block(self, block_index: int) -> bool:
        """Return whether this job's shard computes the block."""
        return self.shard is None or block_index % self.shard[1] == self.shard[0]

    def commit_outputs(self) -> None:
        """Rename the outputs to their final paths, unless a dependency has changed."""
        params = read_params(self.paths.params)
        changes = fingerprints.list_changed_code(self._code_hashes, self._stages_directory)
        for name, value in self._used_params.items():
            if self._resolve_param(params, name) != value:
                changes.append(name)
        for path, signature in self._input_signatures.items():
            if _get_signature(path) != signature:
                changes.append(str(path))
        if changes:
            raise ProjectError(
                f"{', '.join(changes)} changed while this stage ran, so its output was discarded. "
                "Run the same command again."
            )
        for path in self._output_paths:
            files.commit_temporary_path(path)

    def discard_outputs(self) -> None:
        for path in self._output_paths:
            files.remove_path(files.get_temporary_path(path))

    def _hash_code(self, stage: str) -> dict[str, str]:
        """Hash the stage's code. If DVC will record the job, it must match the fingerprint."""
        fingerprint = fingerprints.read_fingerprint(self.paths, stage)
        hashes = fingerprints.hash_stage_code(stage, self._stages_directory, fingerprint)
        if "DVC_STAGE" in os.environ and fingerprint.get("code", hashes) != hashes:
            fingerprints.link_library(self.paths)  # makes check stale if the link was outdated
            changes = fingerprints.list_changed_code(fingerprint["code"], self._stages_directory)
            raise ProjectError(
                f"{', '.join(changes)} changed after the check stage ran. Run the pipeline again, "
                "including check."
            )
        return hashes

    def _resolve_param(self, params: dict[str, Any], name: str) -> Any:
        value = params.get(name)
        if self.generation is None or not isinstance(value, dict):
            return value
        override_key = f"generations.{self.generation}.{name}"
        return value | fingerprints.get_nested_value(params, override_key, {})


def run_stage(
    stage: str,
    main: Callable[[StageContext], None],
    argv: Sequence[str] | None = None,
    root: Path = Path(),
) -> None:
    """Run `main` as the stage's program. An `UpsError` or a full disk exits with a message."""
    try:
        context = StageContext(stage, argv, root, Path(main.__code__.co_filename).parent)
        label = context.name + (f"-shard{context.shard[0]}" if context.shard else "")
        with (
            log_job(context.paths.logs / f"{label}.log"),
            lock_job(context.paths.work, label),
            threadpool_limits(context.thread_count, "blas"),
        ):
            try:
                main(context)
                context.commit_outputs()
            finally:
                context.discard_outputs()
    except Exception as error:
        if is_disk_full_error(error):
            sys.exit(f"{stage}: {DISK_FULL_MESSAGE}")
        if isinstance(error, UpsError):
            sys.exit(f"{stage}: {error}")
        raise


def _get_signature(path: Path) -> object:
    """Identify small files by content, since DVC and editors touch them, and others by mtime."""
    signature = []
    for file in files.list_files(path):
        stat = file.stat()
        is_small = stat.st_size < MAX_HASHED_INPUT_BYTES
        version = files.hash_file(file) if is_small else stat.st_mtime_ns
        signature.append((file, stat.st_size, version))
    return signature
