"""The `Project` class. Methods import what they use, so that each call loads only what it needs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ups.artifacts.paths import GenerationPaths, ProjectPaths
from ups.errors import ConfigError, ProjectError

if TYPE_CHECKING:
    import pandas as pd

    from ups.prediction.predictor import Predictor
    from ups.project.status import ProjectStatus

ExportFormat = Literal["onnx", "label-studio", "cvat", "imagefolder"]


class Project:
    """A project directory. Progress and notes go to the logger "ups", at level INFO.

    Args:
        root: A directory that `Project.create` or `ups init` created. It is resolved here, so a
            later change of the working directory has no effect.

    Raises:
        ProjectError: `root` is not a project.
    """

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().resolve()
        self.paths = ProjectPaths(self.root)
        has_pipeline = any((self.root / name).is_file() for name in ("dvc.yaml", "ups.lock"))
        if not (has_pipeline and self.paths.params.is_file()):
            raise ProjectError(
                f"{self.root} is not a project: it lacks params.yaml or dvc.yaml. "
                "Create one with `ups init`."
            )

    def __repr__(self) -> str:
        return f"Project({str(self.root)!r})"

    @classmethod
    def create(
        cls,
        root: str | Path,
        data: str | Path | None = None,
        labels: str | Path | None = None,
        preset: str | None = None,
        generations: int | None = None,
        overrides: dict[str, Any] | None = None,
        *,
        gpu: bool | None = None,
        scratch: str | Path | None = None,
    ) -> Project:
        """Create a project, as `ups init` does. After an error, nothing is left behind.

        Args:
            root: The project directory. It may exist, and may contain the data.
            data: A data directory, archive or .npz. None uses the preset's data set.
            labels: A label table, or a directory of them.
            preset: None selects one that suits the data.
            generations: The number of generations, including generation 0.
            overrides: Settings by dotted key, such as `{"select.tau_p": 0.8}`.
            gpu: Whether the jobs will have a GPU. None detects one on this machine.
            scratch: A directory for intermediate outputs and caches.

        Raises:
            ConfigError: A setting is invalid.
            DataError: The data is unreadable, or its labels are ambiguous.
            ProjectError: An existing file would be overwritten.
        """
        from ups.project.create import create_project
        from ups.project.overrides import collect_overrides

        overrides = collect_overrides(data, labels, generations, overrides)
        create_project(Path(root), preset, overrides, Path(scratch) if scratch else None, gpu=gpu)
        return cls(root)

    def upgrade(self, *, scratch: str | Path | None = None) -> None:
        """Update the project's code to the installed version, as `ups init --upgrade` does."""
        from ups.project.upgrade import upgrade_project

        upgrade_project(self.root, Path(scratch) if scratch else None)

    def run(
        self,
        cores: int | Literal["all"] = "all",
        *,
        targets: Sequence[str] = (),
        arguments: Sequence[str] = (),
    ) -> None:
        """Run the stale stages with Snakemake, in a child process that inherits the output streams.

        Args:
            cores: Snakemake's `--cores`.
            targets: Rules such as "gen1", or paths relative to the project. Defaults to everything.
            arguments: Other Snakemake options, such as `["--until", "decode"]`.

        Raises:
            ProjectError: A stage failed. Calling this again resumes the run.
        """
        from ups.orchestration.launcher import start_snakemake

        with start_snakemake(self.root, [*targets, "--cores", str(cores), *arguments]) as process:
            exit_status = process.wait()
        if exit_status:
            raise ProjectError(
                f"Snakemake exited with status {exit_status}. The cause is in its output, and in "
                f"{self.paths.logs}."
            )

    def get_status(self) -> ProjectStatus:
        """Return the state of each stage and the scores so far. Repairs a truncated dvc.lock."""
        from ups.project.status import get_project_status

        return get_project_status(self.root)

    def read_labels(self) -> pd.DataFrame:
        """Return data/final/labels.csv: a row for each pool sample."""
        from ups.prediction.delivered_labels import read_delivered_labels

        return read_delivered_labels(self.paths.final)[0].to_pandas()

    def read_uncertainty(self, generation: int = -1, seed: int | None = None) -> pd.DataFrame:
        """Return a generation's uncertainty.parquet: a row for each sample.

        Args:
            generation: A negative index counts from the last generation.
            seed: Defaults to the first of `seeds`.

        Raises:
            ConfigError: The project has no such generation or seed.
            ArtifactError: The stage has not run yet.
        """
        return _read_frame(self._get_generation_paths(generation, seed).uncertainty)

    def read_manifest(self, generation: int = -1, seed: int | None = None) -> pd.DataFrame:
        """Return the labels that a generation selected. Arguments are as in `read_uncertainty`."""
        return _read_frame(self._get_generation_paths(generation, seed).manifest)

    def read_metrics(self, generation: int | None = None, seed: int | None = None) -> pd.DataFrame:
        """Return metrics.json as a row for each seed and generation, or only for those given.

        The columns are `seed`, `generation`, and dotted keys such as `test.accuracy`.
        """
        import pandas as pd

        from ups.artifacts.tables import read_json

        runs = self._list_runs(generation, seed)
        return pd.json_normalize(
            [run | read_json(self.paths.get_generation_paths(**run).metrics) for run in runs]
        )

    def read_verdict(self) -> dict[str, Any]:
        """Return verdict.json, with the delivered generation and `pool_accuracy`."""
        from ups.artifacts.tables import read_json

        return read_json(self.paths.final.verdict)

    def load_predictor(self) -> Predictor:
        """Load the delivered model on the project's `execution.device`."""
        from ups.prediction.predictor import Predictor

        return Predictor.load(self.paths.final.directory)

    def export(self, format: ExportFormat, output_path: str | Path) -> list[Path]:
        """Write the model as ONNX, or the pool's predictions for another tool.

        Returns:
            The paths written: `output_path`, and any configuration file that the tool needs.

        Raises:
            ProjectError: A path holds something other than UPS's own unedited output.
        """
        from ups.prediction.export import export_project

        return export_project(self.paths, format, Path(output_path).expanduser())

    def _list_runs(self, generation: int | None, seed: int | None) -> list[dict[str, int]]:
        """Return the seed and generation of each matching run. None matches all."""
        from ups.config.params import validate_params
        from ups.config.yaml_file import read_params

        params = read_params(self.paths.params)
        validate_params(params)
        count = len(params["generations"])
        if seed not in (None, *params["seeds"]):
            raise ConfigError(f"seed={seed!r}: the project's seeds are {params['seeds']}.")
        if generation not in (None, *range(-count, count)):
            raise ConfigError(f"generation={generation!r}: the generations are 0 to {count - 1}.")
        return [
            {"seed": run_seed, "generation": index}
            for run_seed in (params["seeds"] if seed is None else [seed])
            for index in (range(count) if generation is None else [generation % count])
        ]

    def _get_generation_paths(self, generation: int, seed: int | None) -> GenerationPaths:
        return self.paths.get_generation_paths(**self._list_runs(generation, seed)[0])


def _read_frame(path: Path) -> pd.DataFrame:
    from ups.artifacts.tables import read_table

    return read_table(path)[0].to_pandas()
