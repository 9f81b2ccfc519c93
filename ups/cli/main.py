"""The `ups` command: parse, call the API, print. Imports are local, so that --help is fast."""

import errno
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ups.api import ExportFormat, Project
from ups.cli.options import (
    DEFAULT_MODEL_DIRECTORY,
    AssignmentsOption,
    DataOption,
    GenerationsOption,
    LabelsOption,
    ModelOption,
    PresetOption,
)
from ups.cli.process import print_log_messages
from ups.errors import DISK_FULL_MESSAGE, ConfigError, ProjectError, UpsError

app = typer.Typer(
    help="Uncertainty-aware pseudo-labelling. Create a project with init, then run snakemake or "
    "dvc repro in it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
DEFAULT_EXPORT_NAMES = {
    "onnx": "model.onnx",
    "label-studio": "tasks.json",
    "cvat": "annotations.xml",
    "imagefolder": "imagefolder",
}


@app.callback()
def configure_process(context: typer.Context) -> None:
    context.with_resource(print_log_messages())
    if context.invoked_subcommand != "status":  # the others open images
        from ups.media.images import suspend_pillow_limit

        context.with_resource(suspend_pillow_limit())


@app.command("init")
def initialize_project(
    directory: Annotated[Path, Argument(metavar="DIR", help="The project directory.")],
    data: DataOption = None,
    labels: LabelsOption = None,
    preset: PresetOption = None,
    generations: GenerationsOption = None,
    assignments: AssignmentsOption = None,
    gpu: Annotated[
        bool | None, Option(help="Whether the jobs will have a GPU.  [default: detected]")
    ] = None,
    scratch: Annotated[
        Path | None, Option(metavar="DIR", help="Keep outputs, caches and environments here.")
    ] = None,
    upgrade: Annotated[
        bool, Option("--upgrade", help="Update a project's code; keep its settings and edits.")
    ] = False,
) -> None:
    """Create a project: the workflow, the stages, a commented params.yaml, git and DVC."""
    from ups.project.overrides import collect_overrides, parse_assignments

    overrides = collect_overrides(data, labels, generations, parse_assignments(assignments or []))
    if not upgrade:
        Project.create(directory, preset=preset, overrides=overrides, gpu=gpu, scratch=scratch)
    elif overrides or preset or gpu is not None:
        raise ConfigError("--upgrade keeps the settings. To change them, edit params.yaml.")
    else:
        Project(directory).upgrade(scratch=scratch)


@app.command("status")
def print_status() -> None:
    """Show what is done, stale or running, and the scores so far."""
    from ups.cli.status_text import format_status

    print(format_status(Project(Path.cwd()).get_status()))


@app.command("review")
def serve_review_page(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Label samples and correct predictions on a local web page."""
    from ups.media.images import suspend_pillow_limit
    from ups.review.server import serve_project

    root = Project(Path.cwd()).root
    with suspend_pillow_limit():
        serve_project(root, port=port, open_browser=browser, on_ready=typer.echo)


@app.command("predict")
def predict_labels(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, directories or .npz.")],
    output_path: Annotated[
        Path, Option("--out", metavar="FILE", help="A .parquet or .csv file to write.")
    ],
    model_directory: ModelOption = DEFAULT_MODEL_DIRECTORY,
    device: Annotated[
        Literal["auto", "cpu", "cuda", "mps"] | None,
        Option(help="[default: the project's execution.device]"),
    ] = None,
) -> None:
    """Label new files with the delivered model."""
    from ups.models.allocator import retain_freed_memory
    from ups.prediction.predictor import Predictor, read_project_device

    retain_freed_memory()
    predictor = Predictor.load(model_directory, device=device or read_project_device(Path.cwd()))
    row_count = predictor.write_predictions(paths, output_path)
    print(f"Wrote {row_count:,} predictions to {output_path}.")


@app.command("export")
def export_results(
    export_format: Annotated[ExportFormat, Option("--format")] = "onnx",
    output_path: Annotated[
        Path | None,
        Option("--out", metavar="PATH", help="A file, or a directory for imagefolder."),
    ] = None,
    model_directory: ModelOption = DEFAULT_MODEL_DIRECTORY,
) -> None:
    """Write the model as ONNX, or the pool's predictions for another tool."""
    output_path = output_path or Path(DEFAULT_EXPORT_NAMES[export_format])
    if export_format == "onnx":
        from ups.artifacts.paths import FinalPaths
        from ups.prediction.onnx_export import export_onnx

        paths = export_onnx(FinalPaths(model_directory), output_path)
    elif model_directory != DEFAULT_MODEL_DIRECTORY:
        raise ConfigError(
            f"--model is for onnx only. Run the {export_format} export in the project."
        )
    else:
        paths = Project(Path.cwd()).export(export_format, output_path)
    print(f"Wrote {' and '.join(map(str, paths))}.")


@app.command("study", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def compare_variants(
    context: typer.Context,
    study_path: Annotated[
        Path, Argument(metavar="FILE", help="A YAML file of variants or a grid.")
    ],
    data: DataOption = None,
    labels: LabelsOption = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="As for init, or `project` for ./params.yaml.")
    ] = None,
    generations: GenerationsOption = None,
    assignments: AssignmentsOption = None,
    output_directory: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="For the results.  [default: studies/<FILE's name>]"),
    ] = None,
    work_directory: Annotated[
        Path, Option("--work", metavar="DIR", help="The work project.")
    ] = Path(".ups/study"),
) -> None:
    """Compare variants of the settings over seeds.

    Other options after FILE, such as --cores and --profile, go to Snakemake.
    """
    from ups.project.overrides import collect_overrides, parse_assignments
    from ups.study.run import run_study

    output_directory = output_directory or Path("studies", study_path.stem)
    result = run_study(
        study_path,
        Path.cwd(),
        output_directory=output_directory,
        work_directory=work_directory.absolute(),
        preset=preset,
        overrides=collect_overrides(
            data, labels, generations, parse_assignments(assignments or [])
        ),
        snakemake_arguments=context.args,
    )
    if result.markdown:
        print(f"\n{result.markdown}\nWritten to {output_directory}.")
    if result.failed_variants:
        raise ProjectError(
            f"These variants have no results: {'; '.join(result.failed_variants)}. The cause is in "
            "Snakemake's output above. The same command resumes the study."
        )


def main() -> None:
    try:
        app(prog_name="ups")
    except UpsError as error:
        sys.exit(f"ups: {error}")
    except OSError as error:
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        sys.exit(f"ups: {DISK_FULL_MESSAGE if is_disk_full else error}")


if __name__ == "__main__":
    main()
