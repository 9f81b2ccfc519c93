"""The one training step: gathering, augmentation, loss, optimizer and EMA, on static shapes."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ups.models.compilation import compile_module, log_compile_failure
from ups.models.device import ComputeContext
from ups.models.network import Network
from ups.models.registry import get_architecture
from ups.models.spec import ModelSpec
from ups.training import cuda_graph
from ups.training.augment import Augmentation
from ups.training.input_store import InputStore
from ups.training.losses import compute_multi_label_loss, compute_single_label_loss
from ups.training.optimizer import create_optimizers, create_scheduler

logger = logging.getLogger("ups")


class Objective(nn.Module):
    """The loss of `network` on a batch in which each sample is mixed with its predecessor."""

    def __init__(self, network: Network, spec: ModelSpec, compute: ComputeContext) -> None:
        super().__init__()
        self.network = network
        self.compute = compute
        self.is_single_label = spec.space.is_single_label
        self.is_mixed = spec.train.mixup > 0 or spec.train.cutmix > 0
        self.smoothing = nn.Buffer(torch.tensor(spec.train.label_smoothing))
        self.negative_weight = nn.Buffer(torch.tensor(spec.train.negative_weight))
        # Log class priors, added only in training so that the network need not learn them.
        self.logit_offsets = nn.Buffer(torch.zeros(len(spec.space.classes)))

    def forward(self, inputs: Tensor, targets: Tensor, partner_weights: Tensor) -> Tensor:
        with self.compute.autocast():
            logits = self.network(inputs).float()
        weights: Tensor | float = 1
        if self.is_mixed:
            logits = torch.cat([logits, logits])
            targets = torch.cat([targets, targets.roll(1, 0)])
            weights = 2 * torch.cat([1 - partner_weights, partner_weights])
        if not self.is_single_label:
            return compute_multi_label_loss(logits, targets, self.smoothing, weights)
        return compute_single_label_loss(
            logits + self.logit_offsets, targets, self.smoothing, self.negative_weight, weights
        )


class TrainingStep:
    """Updates `network` from one batch. On CUDA, a call replays a graph of `update`.

    Attributes:
        ema_parameters: Exponential moving averages of the trainable parameters, by name. Empty if
            `ema_rate` is 0.
        loss_sum: The sum of all losses so far, on the device.
    """

    def __init__(
        self,
        network: Network,
        spec: ModelSpec,
        compute: ComputeContext,
        store: InputStore,
        step_count: int,
        ema_rate: float = 0,
    ) -> None:
        self.network = network
        self.store = store
        self.augmentation = Augmentation(spec.train, spec.model.frames).to(compute.device)
        self.objective = Objective(network, spec, compute).to(compute.device)
        self.optimizers = create_optimizers(network, spec, step_count, compute)
        self.schedulers = [create_scheduler(item, spec, step_count) for item in self.optimizers]
        self.parameters = {
            name: parameter.detach()
            for name, parameter in network.named_parameters()
            if parameter.requires_grad
        }
        self.ema_rate = ema_rate
        self.ema_parameters = {
            name: parameter.clone() for name, parameter in self.parameters.items() if ema_rate
        }
        self.loss_sum = torch.zeros((), device=compute.device)
        is_cuda = compute.device.type == "cuda"
        self.is_captured = is_cuda and spec.train.cuda_graph
        self._needs_probe = is_cuda and not get_architecture(spec).is_builtin
        self._is_strictly_deterministic = False
        self._variant: tuple[int | None, bool] | None = None
        self._function: Callable[[Tensor, Tensor], None]

    def __call__(
        self, batch: Tensor, targets: Tensor, side: int | None = None, *, compiled: bool = False
    ) -> None:
        """Train on a result of `store.transfer_batch` at `side` pixels; advance the schedule."""
        if self._variant != (side, compiled):
            self._variant = (side, compiled)
            self._function = self._create_function(side, compiled=compiled)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable")
            try:
                self._function(batch, targets)
            except torch._dynamo.exc.TorchDynamoException as error:
                log_compile_failure(error)
                self._function = self._create_function(side, compiled=False)
                self._function(batch, targets)
        for scheduler in self.schedulers:
            scheduler.step()

    def update(
        self,
        augment: Callable,
        objective: Callable,
        side: int | None,
        batch: Tensor,
        targets: Tensor,
    ) -> None:
        """Run the step. It reads no value on the host, so its operations never vary."""
        inputs, partner_weights = augment(self.store.gather_rows(batch), side)
        with cuda_graph.use_deterministic_kernels(enabled=self._is_strictly_deterministic):
            loss = objective(inputs, targets, partner_weights)
            loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if self.ema_parameters:
            averages = list(self.ema_parameters.values())
            torch._foreach_lerp_(averages, list(self.parameters.values()), self.ema_rate)
        self.loss_sum += loss.detach()

    def probe_network(self, rows: Tensor, targets: Tensor) -> None:
        """On CUDA, test a network that is not built in for determinism and capturability."""
        if not self._needs_probe:
            return
        inputs, partner_weights = self.augmentation(rows)
        buffers = [buffer.clone() for buffer in self.network.buffers()]

        def run_passes() -> None:
            with cuda_graph.use_deterministic_kernels(enabled=self._is_strictly_deterministic):
                self.objective(inputs, targets, partner_weights).backward()

        self._is_strictly_deterministic = cuda_graph.has_deterministic_kernels(run_passes)
        if not self._is_strictly_deterministic:
            logger.warning("The network uses nondeterministic CUDA kernels, so runs may differ.")
        if self.is_captured and not cuda_graph.is_capturable(run_passes, self.network):
            self.is_captured = False
            logger.info("The network's forward pass depends on the host, so it runs eagerly.")
        self.network.zero_grad()
        for buffer, original in zip(self.network.buffers(), buffers, strict=True):
            buffer.copy_(original)

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "ema": self.ema_parameters,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "schedulers": [scheduler.state_dict() for scheduler in self.schedulers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore `state`, whose tensors must be on the compute device."""
        self.network.load_state_dict(state["network"])
        for name, average in self.ema_parameters.items():
            average.copy_(state["ema"][name])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        for scheduler, saved in zip(self.schedulers, state["schedulers"], strict=True):
            scheduler.load_state_dict(saved)
        self._variant = None  # a captured graph would refer to the replaced optimizer state

    def _create_function(self, side: int | None, *, compiled: bool) -> Callable[..., None]:
        modules: list[Callable] = [self.augmentation, self.objective]
        if compiled and self.is_captured:
            # The optimizers stay uncompiled: their kernels are already fused or batched.
            modules = [compile_module(module) for module in modules]
        augment, objective = modules
        function = partial(self.update, augment, objective, side)
        return cuda_graph.CapturedFunction(function) if self.is_captured else function
