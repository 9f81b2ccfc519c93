"""Captures a function as a CUDA graph, and determines whether a network permits that."""

import gc
import pickle
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ups.errors import TrainingError

WARMUP_CALL_COUNT = 3


class CapturedFunction:
    """Runs a function of tensors eagerly a few times, and from then on as a CUDA graph.

    The warm-up calls are real calls. They launch the same kernels with the same random numbers as
    a replay, so results do not depend on the call at which capture occurs.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._stream = torch.cuda.Stream()
        self._call_count = 0
        self._static_inputs: list[Tensor] = []
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> None:
        self._call_count += 1
        if self._call_count <= WARMUP_CALL_COUNT:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._function(*inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self.graph is None:
            self._static_inputs = [tensor.clone() for tensor in inputs]
            self.graph = self._capture_graph()
        for static_input, tensor in zip(self._static_inputs, inputs, strict=True):
            static_input.copy_(tensor)
        self.graph.replay()

    def _capture_graph(self) -> torch.cuda.CUDAGraph:
        gc.collect()  # destroying an earlier graph during a capture would invalidate it
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, stream=self._stream):
                self._function(*self._static_inputs)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # a failed capture can leave the CUDA generator unusable
            raise TrainingError(
                f"The training step cannot be captured: {error}\nSet train.cuda_graph: false."
            ) from error
        return graph


@contextmanager
def use_deterministic_kernels(*, enabled: bool) -> Iterator[None]:
    """Require deterministic kernels in this block. Attention's default backward pass is not."""
    was_enabled = torch.are_deterministic_algorithms_enabled()
    was_warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    if not enabled:
        yield
        return
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_enabled, warn_only=was_warn_only)


def has_deterministic_kernels(run_passes: Callable[[], None]) -> bool:
    """Return whether every operation in `run_passes` has a deterministic implementation."""
    try:
        with use_deterministic_kernels(enabled=True):
            run_passes()
    except RuntimeError as error:
        if "deterministic" not in str(error):
            raise
        return False
    return True


def is_capturable(run_passes: Callable[[], None], network: nn.Module) -> bool:
    """Return whether replaying a graph of `run_passes` is equivalent to calling it.

    It is not if the passes synchronize with the host, or if they change host state such as a
    counter or a random generator, which a replay would leave constant.
    """
    previous_state = _get_host_state(network)
    previous_mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # the debug mode warns that it is a prototype
        torch.cuda.set_sync_debug_mode("error")
        try:
            run_passes()
        except RuntimeError:
            return False
        finally:
            torch.cuda.set_sync_debug_mode(previous_mode)
    return _get_host_state(network) == previous_state


def _get_host_state(network: nn.Module) -> bytes:
    attributes = [
        value.get_state().numpy() if isinstance(value, torch.Generator) else value
        for module in network.modules()
        for value in vars(module).values()
        if isinstance(value, int | float | random.Random | np.random.Generator | torch.Generator)
    ]
    generators = (random.getstate(), np.random.get_state(), torch.get_rng_state().numpy())
    return pickle.dumps((attributes, generators))
