"""The stages on CUDA, from the check to the delivered model."""

from pathlib import Path

from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json


def test_stages_label_the_digits(project):
    project.update_params({"data.keep_labels": 100, "decode.size": 8, "decode.channels": 1})
    project.update_params(
        {"model.name": "fast-deep", "model.width": 16, "execution.device": "cuda"}
    )
    project.update_params({"train.steps": 300, "train.flip": False, "train.reselect_steps": 50})
    project.prepare_data()
    project.run_generations()
    project.run_delivery()
    paths = ProjectPaths(Path())
    assert "on cuda" in (paths.logs / "train-seed0-gen1.log").read_text()
    assert read_json(paths.get_generation_paths(0, 1).metrics)["test"]["accuracy"] > 0.94
    assert paths.final.labels.exists()
