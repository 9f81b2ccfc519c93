import numpy as np
import pytest
import torch

from benchmarks.trainers import create_spec, create_striped_dataset, create_trainer
from tests.unit.training.support import (
    InterruptingCheckpoint,
    assert_equal_weights,
    train_and_compute_accuracy,
)
from ups.config.select import SelectConfig
from ups.errors import TrainingError
from ups.inference.mc_dropout import MCDropoutPredictor
from ups.training.checkpoint import Checkpoint


def create_reselecting_trainer(dataset, keep=(0.5, 1.0), **settings):
    defaults = {"steps": 32, "batch_size": 30, "reselect_steps": 8, "shift": 0.25, "cutout": 0}
    spec = create_spec(dataset, {"width": 8}, **defaults | settings)
    return create_trainer(dataset, spec, select=SelectConfig(keep=list(keep)))


@pytest.mark.parametrize("tags", [False, True])
def test_reselection_adds_correct_pseudo_labels_up_to_the_interpolated_quota(tags):
    dataset = create_striped_dataset(60, (8, 8, 3), 12, tags=tags)
    trainer = create_reselecting_trainer(dataset, steps=64, reselect_steps=16)
    assert train_and_compute_accuracy(trainer, dataset) > 0.95
    training_set = trainer.sampler.training_set
    assert training_set.sample_indices[training_set.labeled_mask].tolist() == list(range(12))
    rows, classes = np.nonzero(training_set.targets.toarray() > 0)
    assert (dataset.targets[training_set.sample_indices[rows], classes] == 1).all()
    assert len(rows) - 12 == pytest.approx(0.875 * 48, abs=3)  # last selection at step 48 of 64


def test_reselection_excludes_as_many_samples_as_the_preceding_selection_found_foreign():
    dataset = create_striped_dataset(60, (8, 8, 3), 12)
    trainer = create_reselecting_trainer(dataset, keep=[1.0])
    trainer.reselector.ood_count = 6
    trainer.run()
    assert 45 < len(trainer.sampler.training_set) <= 54

    embeddings = np.float32(dataset.targets)
    embeddings[-6:] = 1  # equally far from all classes
    ood_mask = trainer.reselector.find_ood_samples(embeddings)
    assert np.flatnonzero(ood_mask).tolist() == list(range(54, 60))


def test_training_set_is_constant_without_reselect_steps():
    trainer = create_reselecting_trainer(
        create_striped_dataset(60, (8, 8, 3), 12), reselect_steps=0
    )
    trainer.run()
    assert len(trainer.sampler.training_set) == 12


@pytest.mark.parametrize("stop_step", [8, 11])
def test_resuming_across_a_reselection_gives_identical_weights(tmp_path, stop_step):
    dataset = create_striped_dataset(60, (8, 8, 3), 12)
    settings = {"steps": 20, "mixup": 1, "augment": "strong"}
    path = tmp_path / "checkpoint.pt"
    with pytest.raises(TrainingError, match=f"after step {stop_step}"):
        create_reselecting_trainer(dataset, **settings).run(InterruptingCheckpoint(path, stop_step))
    resumed = create_reselecting_trainer(dataset, **settings).run(Checkpoint(path, 1e9))
    assert_equal_weights(resumed, create_reselecting_trainer(dataset, **settings).run())


def test_training_preserves_the_callers_random_state():
    expected = torch.get_rng_state()
    create_reselecting_trainer(create_striped_dataset(12, (8, 8, 3)), steps=2).run()
    assert torch.equal(torch.get_rng_state(), expected)


def test_reselection_scores_at_the_resolution_of_training(monkeypatch):
    sides = []
    forward = MCDropoutPredictor.forward

    def record_side(self, inputs):
        sides.append(inputs.shape[-1])
        return forward(self, inputs)

    monkeypatch.setattr(MCDropoutPredictor, "forward", record_side)
    dataset = create_striped_dataset(30, (32, 32, 3), 12)
    create_reselecting_trainer(dataset, shrink=0.6).run()
    assert sides == [16, 24, 32]
