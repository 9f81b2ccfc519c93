"""The output of `ups status`."""

from collections import defaultdict
from typing import Any

from ups.formatting import format_table
from ups.project.status import GENERATION_STAGES, GenerationStatus, ProjectStatus


def format_status(status: ProjectStatus) -> str:
    stage_rows = [
        (name, state)
        for name, state in status.states.items()
        if name.partition("@")[0] not in GENERATION_STAGES
    ]
    generation_rows = [
        (item.seed, item.generation, *item.states.values(), *_format_scores(item))
        for item in status.generations
    ]
    headers = ("seed", "generation", *GENERATION_STAGES, "val", "test", "positives")
    lines = [format_table(stage_rows), "", format_table(generation_rows, headers), ""]
    names_by_cause = defaultdict(list)
    for name, changes in status.changes.items():
        names_by_cause[", ".join(changes)].append(name)
    for cause, names in names_by_cause.items():
        lines.append(f"Changed or missing: {cause} (for {', '.join(names)})")
    if status.verdict:
        lines += [*_format_pool_accuracy(status.verdict), status.verdict["statement"]]
    done_count = list(status.states.values()).count("done")
    return "\n".join([*lines, f"{done_count} of {len(status.states)} stages are done."])


def _format_pool_accuracy(verdict: dict[str, Any]) -> list[str]:
    accuracy = verdict.get("pool_accuracy", {})
    if accuracy.get("estimate") is None:
        return []
    return [
        f"pool_accuracy: {accuracy['estimate']:.1%} (95% interval {accuracy['low']:.1%} to "
        f"{accuracy['high']:.1%}; {accuracy['method']})"
    ]


def _format_scores(item: GenerationStatus) -> list[str]:
    """Scores from earlier settings are in parentheses."""
    if item.positive_count is None:
        return ["", "", ""]
    scores = (item.val_score, item.test_score)
    cells = ["-" if score is None else f"{score:.1%}" for score in scores]
    cells.append(f"{item.positive_count:,}")
    return cells if item.states["evaluate"] == "done" else [f"({cell})" for cell in cells]
