"""The train stage: checkpoints, divergence and selection within a generation."""

import os
import signal
from pathlib import Path

import pytest

from ups.artifacts.paths import ProjectPaths
from ups.training.reselection import Reselector
from ups.training.trainer import Trainer

MODEL_PATH = ProjectPaths(Path()).get_generation_paths(0, 0).model


@pytest.fixture
def prepared_project(project):
    project.update_params({"data.keep_labels": 30, "decode.size": 8, "decode.channels": 1})
    project.update_params({"model.width": 8, "train.steps": 8, "train.batch_size": 16})
    project.prepare_data()
    return project


def interrupt_training(project, monkeypatch, step_count):
    """Send SIGTERM in step `step_count`, and return a list that records all executed steps."""
    run_step = Trainer.run_step
    executed_steps = []

    def record_step(self, step_index):
        executed_steps.append(step_index)
        if executed_steps == list(range(step_count)):
            os.kill(os.getpid(), signal.SIGTERM)
        run_step(self, step_index)

    monkeypatch.setattr(Trainer, "run_step", record_step)
    with pytest.raises(SystemExit, match=f"SIGTERM after step {step_count}"):
        project.run("train", generation=0)
    return executed_steps


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
def test_resuming_after_sigterm_gives_identical_bytes(prepared_project, monkeypatch, optimizer):
    prepared_project.update_params({"train.optimizer": optimizer, "train.mixup": 1})
    executed_steps = interrupt_training(prepared_project, monkeypatch, 5)
    assert not MODEL_PATH.exists()
    prepared_project.run("train", generation=0)
    prepared_project.run("train", generation=0)  # as if killed before DVC recorded the output
    assert executed_steps == list(range(8))
    assert not list(Path(".ups").rglob("checkpoint*"))

    resumed_bytes = MODEL_PATH.read_bytes()
    next(Path(".ups/work").glob("train*/*/*.safetensors")).unlink()
    prepared_project.run("train", generation=0)
    assert len(executed_steps) == 16
    assert MODEL_PATH.read_bytes() == resumed_bytes


@pytest.mark.parametrize("cause", ["corruption", "settings"])
def test_corrupt_or_outdated_checkpoint_is_ignored(prepared_project, monkeypatch, cause):
    executed_steps = interrupt_training(prepared_project, monkeypatch, 5)
    if cause == "corruption":
        (path,) = Path(".ups").rglob("checkpoint.pt")
        content = bytearray(path.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 4096] = b"\xff" * 4096
        path.write_bytes(content)
    else:
        prepared_project.update_params({"train.lr": 0.01})
    prepared_project.run("train", generation=0)
    assert executed_steps[5:] == list(range(8))


def test_divergence_stops_with_a_message_and_writes_no_model(prepared_project):
    prepared_project.update_params({"train.optimizer": "sgd", "train.lr": 1e30})
    with pytest.raises(SystemExit, match=r"Non-finite loss.*train.lr=1e\+30"):
        prepared_project.run("train", generation=0)
    assert not list(MODEL_PATH.parent.glob("*"))


def test_reselection_uses_the_thresholds_of_the_preceding_selection(prepared_project, monkeypatch):
    select_training_set = Reselector.select_training_set
    thresholds = []

    def record_threshold(self, *arguments):
        thresholds.append(self.select_config.tau_p)
        return select_training_set(self, *arguments)

    monkeypatch.setattr(Reselector, "select_training_set", record_threshold)
    prepared_project.update_params(
        {"train.reselect_steps": 1, "select.tau_p": 0.3, "infer.passes": 2}
    )
    prepared_project.run("train", "infer", "select", generation=0)
    assert thresholds == []
    prepared_project.update_params({"train.steps": 40, "train.batch_size": 256})
    prepared_project.run("train", generation=1)
    assert thresholds == [0.3]
