import pytest
import torch

from benchmarks.trainers import create_spec, create_striped_dataset, create_trainer
from tests.unit.training.support import (
    VIT_BACKBONE,
    train_and_compute_accuracy,
    write_pretrained_weights,
)
from ups.training.optimizer import Muon, orthogonalize

DATASET = create_striped_dataset(96, (16, 16, 3), 48)


@pytest.mark.parametrize("shape", [(2, 8, 40), (2, 40, 8)])
def test_orthogonalize_approximates_the_polar_factor(shape):
    torch.manual_seed(0)
    matrices = torch.randn(shape) * torch.tensor([1, 100]).view(2, 1, 1)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    error = torch.linalg.matrix_norm(orthogonalize(matrices, torch.float32) - left @ right, 2)
    assert error.max() < 0.35


def test_muon_solves_a_least_squares_problem():
    torch.manual_seed(0)
    expected = torch.randn(2, 6, 4, 3, 3)
    weights = [torch.zeros(6, 4, 3, 3, requires_grad=True) for _ in expected]
    optimizer = Muon(weights, lr=0.4)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 150)
    for _ in range(150):
        (torch.stack(weights) - expected).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
    assert (torch.stack(weights) - expected).abs().max() < 0.05


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
def test_each_optimizer_learns(optimizer):
    spec = create_spec(DATASET, {"width": 8}, optimizer=optimizer, steps=25, batch_size=12)
    assert train_and_compute_accuracy(create_trainer(DATASET, spec), DATASET) > 0.95


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_fine_tuning_learns_and_updates_the_backbone(tmp_path, optimizer):
    pretrained = write_pretrained_weights(tmp_path)
    settings = {"optimizer": optimizer, "lr": 1e-3, "steps": 40, "batch_size": 12, "shift": 0}
    spec = create_spec(DATASET, {"name": "vit"}, VIT_BACKBONE, **settings)
    trainer = create_trainer(DATASET, spec, backbone_directory=tmp_path)
    assert train_and_compute_accuracy(trainer, DATASET) > 0.95
    for name, weight in trainer.network.trunk.net.named_parameters():
        assert 0 < (weight - pretrained[name]).abs().max() < 0.1, name


def test_lora_learns_and_leaves_the_pretrained_weights_unchanged(tmp_path):
    pretrained = write_pretrained_weights(tmp_path)
    settings = {"lora_rank": 4, "lr": 3e-3, "steps": 40, "batch_size": 12, "shift": 0}
    spec = create_spec(DATASET, {"name": "vit"}, VIT_BACKBONE | {"frozen": True}, **settings)
    trainer = create_trainer(DATASET, spec, backbone_directory=tmp_path)
    assert train_and_compute_accuracy(trainer, DATASET) > 0.95
    state = trainer.network.trunk.net.state_dict()
    base_state = {name.replace(".base_layer", ""): weight for name, weight in state.items()}
    assert all(torch.equal(base_state[name], weight) for name, weight in pretrained.items())
    adapters = [weight for name, weight in state.items() if "lora_B" in name]  # initially zero
    assert len(adapters) == 8
    assert all(weight.any() for weight in adapters)


def test_muon_scales_all_vit_updates_with_lr(tmp_path):
    pretrained = write_pretrained_weights(tmp_path)

    def compute_update_norms(lr):
        spec = create_spec(DATASET, {"name": "vit"}, VIT_BACKBONE, optimizer="muon", lr=lr, steps=3)
        network = create_trainer(DATASET, spec, backbone_directory=tmp_path).run()
        parameters = network.trunk.net.named_parameters()
        return torch.stack([(weight - pretrained[name]).norm() for name, weight in parameters])

    ratios = compute_update_norms(1e-3) / compute_update_norms(1e-4)
    assert ratios.tolist() == pytest.approx([10] * len(ratios), rel=0.25)
