"""`ups study`: run each variant in one work project, whose caches hold what variants share."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ups.artifacts.ownership import check_overwritable
from ups.artifacts.paths import ProjectPaths
from ups.errors import ProjectError
from ups.orchestration.launcher import start_snakemake
from ups.project.initial_config import DOWNLOAD_DIRECTORY, download_dataset
from ups.project.overrides import Overrides, Params
from ups.project.params_file import render_params
from ups.project.repository import run_git
from ups.project.scaffold import (
    MANIFEST_NAME,
    copy_file,
    has_embedded_library,
    list_template_files,
    write_file,
)
from ups.storage.files import remove_path
from ups.study.plan import StudyConfig
from ups.study.results import RESULT_FILE_NAMES, read_runs, write_results

logger = logging.getLogger("ups")
MARKER_NAME = ".ups-study"


@dataclass(frozen=True)
class StudyResult:
    markdown: str  # empty if no variant finished
    failed_variants: list[str]


def run_study(
    study_path: Path,
    root: Path,
    *,
    output_directory: Path,
    work_directory: Path,
    preset: str | None = None,
    overrides: Overrides | None = None,
    snakemake_arguments: Sequence[str] = (),
) -> StudyResult:
    """Run every variant of a study, and write the results of those that finish.

    Args:
        study_path: The study file.
        root: The directory that relative input paths start from. If it is a project, the variants
            use its stages, workflow and models.
        output_directory: Receives RESULT_FILE_NAMES.
        work_directory: The work project. It must be absent, empty, or from an earlier study.
        preset: Replaces the study's preset.
        overrides: Take precedence over the study's `set`, but not over its variants.
        snakemake_arguments: Defaults to `--cores all`.
    """
    study = StudyConfig.read(study_path, preset, overrides or {})
    config = study.build_base_config(root)
    variants = study.expand_variants(config.params, root)
    for name in RESULT_FILE_NAMES:
        check_overwritable(output_directory / name)
    config.log_messages()
    arguments = _resolve_profile_paths(snakemake_arguments or ["--cores", "all"], root)
    work_paths = ProjectPaths(work_directory)
    runs = []
    failed_variants = []
    with _lock_work_directory(work_directory):
        _populate_work_directory(
            work_paths, ProjectPaths(root), copy_corrections=study.uses_project_params
        )
        if config.download:
            download_dataset(config.download, work_directory / DOWNLOAD_DIRECTORY)
        for number, (name, params) in enumerate(variants.items(), 1):
            logger.info("\nVariant %d of %d: %s", number, len(variants), name)
            if _run_variant(work_paths, params, arguments):
                runs += read_runs(work_paths, name, params)
            else:
                failed_variants.append(name)
    title = study.title or study_path.stem
    markdown = write_results(output_directory, title, runs, failed_variants) if runs else ""
    return StudyResult(markdown, failed_variants)


@contextmanager
def _lock_work_directory(directory: Path) -> Iterator[None]:
    """Each variant rewrites the work project, so it must belong to one study at a time."""
    is_occupied = directory.is_file() or any(directory.glob("*"))
    if is_occupied and not (directory / MARKER_NAME).exists():
        raise ProjectError(f"{directory} has other files. --work must be a new or empty directory.")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MARKER_NAME).touch()
    try:
        lock = FileLock(directory / f"{MARKER_NAME}.lock").acquire(blocking=False)
    except Timeout:
        raise ProjectError(f"A study is running in {directory}. Wait, or set --work DIR.") from None
    with lock:
        yield


def _populate_work_directory(
    work_paths: ProjectPaths, project_paths: ProjectPaths, *, copy_corrections: bool
) -> None:
    work_directory = work_paths.root
    root = project_paths.root
    code_directories = (work_directory / "stages", work_directory / "workflow")
    for directory in (*code_directories, work_paths.models, work_paths.corrections):
        remove_path(directory)
    template_files = list_template_files()
    if (root / MANIFEST_NAME).is_file() and not has_embedded_library(root):
        template_files |= list_template_files(root)
    for name, source in template_files.items():
        copy_file(source, work_directory / name)
    if project_paths.models.is_dir():
        shutil.copytree(project_paths.models, work_paths.models, dirs_exist_ok=True)
    if copy_corrections and project_paths.corrections.is_dir():
        shutil.copytree(project_paths.corrections, work_paths.corrections, dirs_exist_ok=True)
    weights_directory = project_paths.work / "weights"
    if weights_directory.is_dir() and not (work_paths.work / "weights").exists():
        work_paths.work.mkdir(exist_ok=True)
        (work_paths.work / "weights").symlink_to(weights_directory.resolve())
    run_git(work_directory, "init")


def _run_variant(paths: ProjectPaths, params: Params, arguments: list[str]) -> bool:
    """Return whether the variant produced the metrics of every seed and generation."""
    write_file(paths.params, render_params(params).encode())
    metrics_paths = [
        paths.get_generation_paths(seed, entry["id"]).metrics
        for seed in params["seeds"]
        for entry in params["generations"]
    ]
    # A dry run succeeds without output, and must not report the previous variant's metrics.
    for path in metrics_paths:
        path.unlink(missing_ok=True)
    exit_status = start_snakemake(paths.root, [*arguments, "--until", "evaluate"]).wait()
    return exit_status == 0 and all(path.exists() for path in metrics_paths)


def _resolve_profile_paths(arguments: Sequence[str], root: Path) -> list[str]:
    """Make profile directories absolute, since Snakemake runs in the work project."""
    tokens = []
    for argument in arguments:
        tokens += argument.split("=", 1) if argument.startswith("--") else [argument]
    for index, token in enumerate(tokens[1:], 1):
        if tokens[index - 1].endswith("profile") and (root / token).exists():
            tokens[index] = str((root / token).resolve())
    return tokens
