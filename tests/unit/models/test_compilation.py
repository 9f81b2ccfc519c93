"""The partition of a network for compiled inference. tests/gpu runs the compiler itself."""

import torch
from torch import nn

from ups.models import compilation
from ups.models.dropout import MCDropout


def test_dropout_stays_eager_and_a_compiler_failure_changes_no_output(monkeypatch, caplog):
    batch_sizes = []

    def fail_to_compile(inputs):
        batch_sizes.append(len(inputs))
        raise torch._dynamo.exc.TorchDynamoException("no compiler")

    monkeypatch.setattr(compilation, "compile_module", lambda _: fail_to_compile)
    layers = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), MCDropout(0.5), nn.Linear(4, 2)).eval()
    layers[2].seed = (0,)

    compiled = compilation.compile_deterministic_layers(layers, batch_size=5)

    assert compiled[1] is layers[2]
    for inputs in (torch.rand(2, 3), torch.rand(5, 3), torch.rand(5, 3)):
        assert torch.equal(compiled(inputs), layers(inputs))
    assert batch_sizes == [5, 5]  # one attempt for each of the two parts
    assert "no compiler" in caplog.text
