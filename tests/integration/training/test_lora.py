"""A loop whose last generation trains LoRA adapters on an otherwise frozen backbone."""

from pathlib import Path

import numpy as np

from benchmarks.trainers import create_striped_dataset
from ups.artifacts.paths import ProjectPaths
from ups.artifacts.tables import read_json, read_table
from ups.heads.storage import is_head_file
from ups.inference.scorer import load_scorer


def test_last_generation_trains_adapters_and_is_not_estimated_as_a_head(project, local_backbone):
    dataset = create_striped_dataset(90, (16, 16, 3))
    labels = dataset.targets.argmax(1)
    np.savez("input.npz", x=dataset.rows, y=labels)
    project.params["generations"][1]["train"] = {"lora_rank": 2, "lr": 0.01, "steps": 40}
    project.update_params({"data.path": "input.npz", "data.keep_labels": 30, "decode.size": 16})
    project.update_params(
        {"model.name": local_backbone, "model.input_size": 32, "model.layers": [0.5]}
    )
    project.update_params({"train.batch_size": 16, "train.shift": 0, "train.warp": 0})
    project.prepare_data()
    project.run_generations()
    project.run_delivery()

    paths = ProjectPaths(Path())
    assert is_head_file(paths.get_generation_paths(0, 0).model)
    scorer = load_scorer(paths.final.model, paths.final.backbone, "cpu")
    assert scorer.spec.train.lora_rank == 2
    assert np.mean(scorer.score(dataset.rows)["mean"].argmax(1) == labels) > 0.9
    assert not read_table(paths.crossfit)[1]["whole_loop"]
    assert read_json(paths.final.verdict)["pool_accuracy"]["method"] == "cross-fit of generation 0"
