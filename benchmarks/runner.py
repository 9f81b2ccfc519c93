"""Runs a project's stages in this process, with the outputs that either front end would write."""

import importlib
from pathlib import Path
from typing import Any

import yaml

from ups.artifacts.paths import ProjectPaths
from ups.project.overrides import Overrides, Params
from ups.runtime.context import run_stage

PATHS = ProjectPaths(Path())  # of the project in the working directory
PREPARATION_STAGES = ("check", "scan", "decode", "backbone", "prompts", "features")
GENERATION_STAGES = ("train", "infer", "select", "evaluate")
DELIVERY_STAGES = ("audit", "choose", "refit", "deliver")


class Runner:
    """The project in the working directory."""

    def __init__(self, params: Params) -> None:
        self.params = params
        for directory in (Path("data/labels"), PATHS.corrections, PATHS.models):
            directory.mkdir(parents=True, exist_ok=True)
        self.update_params({})

    def update_params(self, overrides: Overrides) -> None:
        """Edit params.yaml, as in {"select.tau_p": 0.8}."""
        for key, value in overrides.items():
            section, name = key.split(".")
            self.params[section][name] = value
        PATHS.params.write_text(yaml.safe_dump(self.params))

    def run(
        self, *stages: str, seed: int = 0, generation: int | None = None, shard: Any = None
    ) -> None:
        """Run `stages` in order. An UpsError is raised as SystemExit, with its message."""
        arguments: list[Any] = ["--seed", seed]
        arguments += [] if generation is None else ["--generation", generation]
        arguments += ["--shard", *shard] if shard else []
        for stage in stages:
            module = importlib.import_module(f"stages.{stage}")
            run_stage(stage, module.main, list(map(str, arguments)))

    def prepare_data(self, seed: int = 0) -> None:
        self.run(*PREPARATION_STAGES)
        self.run("split", seed=seed)

    def run_generations(self, seed: int = 0) -> None:
        for entry in self.params["generations"]:
            self.run(*GENERATION_STAGES, seed=seed, generation=entry["id"])

    def run_delivery(self, seed: int = 0) -> None:
        self.run(*DELIVERY_STAGES, seed=seed)

    def run_final_stages(self) -> None:
        self.run_delivery()
        self.run("report")

    def run_all(self) -> None:
        self.prepare_data()
        self.run_generations()
        self.run_final_stages()
