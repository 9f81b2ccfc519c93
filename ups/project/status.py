"""The state of a project's stages, and its scores so far."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json
from ups.config.yaml_file import read_params
from ups.errors import UpsError
from ups.orchestration.status import get_stage_statuses

GENERATION_STAGES = ("train", "infer", "select", "evaluate")


@dataclass(frozen=True)
class GenerationStatus:
    """One seed's generation. Its scores are from earlier settings unless `evaluate` is done."""

    seed: int
    generation: int
    states: dict[str, str]  # by name in GENERATION_STAGES
    val_score: float | None  # accuracy, or mAP for multi-label data
    test_score: float | None
    positive_count: int | None  # None: not evaluated yet


@dataclass(frozen=True)
class ProjectStatus:
    """The result of `Project.get_status`.

    Attributes:
        states: "done", "stale", "waiting", "running" or "to do", by DVC stage name.
        changes: The changed settings and paths of each stale stage.
        generations: An entry for each seed and generation.
        verdict: The contents of verdict.json, or None unless it is up to date.
    """

    states: dict[str, str]
    changes: dict[str, list[str]]
    generations: list[GenerationStatus]
    verdict: dict[str, Any] | None


def get_project_status(root: Path) -> ProjectStatus:
    paths = ProjectPaths(root)
    stages = get_stage_statuses(root)  # also validates params.yaml
    states: dict[str, str] = {stage.name: stage.state for stage in stages}
    changes = {stage.name: list(stage.changes) for stage in stages if stage.state == "stale"}
    params = read_params(paths.params)
    generations = [
        _read_generation_status(paths, seed, generation, states)
        for seed in params["seeds"]
        for generation in range(len(params["generations"]))
    ]
    verdict = read_json(paths.final.verdict) if states.get("choose") == "done" else None
    return ProjectStatus(states, changes, generations, verdict)


def _read_generation_status(
    paths: ProjectPaths, seed: int, generation: int, states: dict[str, str]
) -> GenerationStatus:
    try:
        metrics = read_json(paths.get_generation_paths(seed, generation).metrics)
    except UpsError:
        metrics = {}

    def get_score(split: str) -> float | None:
        split_metrics = metrics.get(split, {})
        return split_metrics.get("accuracy", split_metrics.get("map"))

    return GenerationStatus(
        seed=seed,
        generation=generation,
        states={
            stage: states.get(f"{stage}@{seed}-gen{generation}", "-") for stage in GENERATION_STAGES
        },
        val_score=get_score("val"),
        test_score=get_score("test"),
        positive_count=metrics.get("pseudo", {}).get("positives"),
    )
