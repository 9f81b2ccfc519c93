"""Checks on the CPU that the step meets the conditions of compilation and graph capture."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from benchmarks.trainers import create_spec, create_striped_dataset, create_trainer
from ups.config.select import SelectConfig
from ups.training.losses import compute_single_label_loss

CASES = [
    ((8, 8, 3), False, {"name": "fast-deep"}, {"augment": "strong", "mixup": 1, "cutmix": 0.5}),
    ((4, 8, 8, 1), True, {"noise": "dropblock", "frames": 2}, {"augment": "randaugment"}),
    ((8, 8, 3), False, {"name": "cnn13", "noise": "spatial"}, {"optimizer": "sgd"}),
]


class OperationRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        shapes = tree_map_only(torch.Tensor, lambda tensor: tensor.shape, arguments)
        if operation.namespace == "aten":
            self.operations.append((operation, shapes))
        return operation(*arguments, **options or {})


def create_case_trainer(shape, tags, model, train):
    dataset = create_striped_dataset(12, shape, tags=tags)
    spec = create_spec(dataset, model | {"width": 8}, batch_size=4, reselect_steps=99, **train)
    return create_trainer(dataset, spec, select=SelectConfig())


@pytest.mark.parametrize(("shape", "tags", "model", "train"), CASES)
def test_operations_do_not_depend_on_the_data(shape, tags, model, train):
    trainer = create_case_trainer(shape, tags, model, train)
    step = trainer.step
    traces = []
    for step_index in range(3):  # the first step allocates the optimizer state
        batch = trainer.read_batch(step_index)
        with OperationRecorder() as recorder:
            step.update(step.augmentation, step.objective, None, *batch)
        traces.append(recorder.operations)
    assert traces[1] == traces[2]
    synchronizing = {torch.ops.aten._local_scalar_dense.default, torch.ops.aten.nonzero.default}
    assert not synchronizing & {operation for operation, _ in traces[2]}


@pytest.mark.parametrize(("shape", "tags", "model", "train"), CASES[:2])
def test_augmentation_and_loss_trace_as_one_graph(shape, tags, model, train):
    trainer = create_case_trainer(shape, tags, model, train)
    rows, targets = trainer.read_batch(0)

    def compute_loss():
        inputs, partner_weights = trainer.step.augmentation(rows)
        return trainer.step.objective(inputs, targets, partner_weights)

    torch.manual_seed(0)
    expected = compute_loss()
    torch.manual_seed(0)
    actual = torch.compile(compute_loss, backend="eager", fullgraph=True, dynamic=False)()
    torch.testing.assert_close(actual, expected)


def test_mixed_loss_is_cross_entropy_with_mixed_targets():
    objective = create_case_trainer(*CASES[0]).step.objective
    objective.network = torch.nn.Identity()
    objective.smoothing.zero_()
    logits = torch.randn(4, 3)
    targets = torch.eye(3)[[0, 1, 2, 1]]
    weights = torch.tensor([0, 0.25, 0.5, 1])
    mixed_targets = targets.lerp(targets.roll(1, 0), weights[:, None])
    expected = torch.nn.functional.cross_entropy(logits, mixed_targets)
    torch.testing.assert_close(objective(logits, targets, weights), expected)
    torch.testing.assert_close(
        objective(logits, targets, 0 * weights), compute_single_label_loss(logits, targets)
    )
