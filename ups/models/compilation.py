"""The use of torch.compile on CUDA, for training and for inference."""

import logging
from collections.abc import Callable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from ups.models.dropout import MCDropout

logger = logging.getLogger("ups")
MIN_COMPILED_PIXELS = 5e9  # input pixels, summed over steps or passes, that repay a compilation
# Autotuning would select reduction kernels by timing. Eager random numbers make compiled and eager
# steps comparable.
COMPILE_OPTIONS: dict[str, Any] = {"deterministic": True, "fallback_random": True}


def is_compilation_worthwhile(image_count: int, side: int) -> bool:
    """Decide from the amount of work, not from timings, since compilation changes rounding."""
    return image_count * side**2 >= MIN_COMPILED_PIXELS


def compile_module(module: Callable) -> Callable:
    """Return a version of `module` that compiles at its first call with each input shape."""
    return torch.compile(module, dynamic=False, options=COMPILE_OPTIONS)


def log_compile_failure(error: Exception) -> None:
    """Typical causes are a missing C compiler and a GPU that Triton does not support."""
    logger.warning(f"torch.compile failed, so the job continues without it: {error}")


class CompiledLayers(nn.Module):
    """Runs `layers` compiled for inputs of `batch_size` rows, and eagerly for any other size."""

    def __init__(self, layers: nn.Sequential, batch_size: int) -> None:
        super().__init__()
        self.layers = layers
        self.batch_size = batch_size
        self._function: Callable = compile_module(layers)

    def forward(self, inputs: Tensor) -> Tensor:
        if len(inputs) == self.batch_size:
            try:
                return self._function(inputs)
            except torch._dynamo.exc.TorchDynamoException as error:
                log_compile_failure(error)
                self._function = self.layers
        return self.layers(inputs)


def compile_deterministic_layers(module: nn.Module, batch_size: int) -> nn.Module:
    """Compile each run of a sequence's layers that has no dropout, whose masks the host selects."""
    if type(module) is not nn.Sequential:
        return module

    def has_dropout(layer: nn.Module) -> bool:
        return any(isinstance(child, MCDropout) for child in layer.modules())

    parts: list[nn.Module] = []
    for is_stochastic, group in groupby(module, has_dropout):
        layers = list(group)
        parts += layers if is_stochastic else [CompiledLayers(nn.Sequential(*layers), batch_size)]
    return nn.Sequential(*parts)
