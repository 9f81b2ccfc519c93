"""The optimizers and learning-rate schedules. On CUDA, a graph can capture each `step`."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from ups.config.train import OptimizerName
from ups.models.device import ComputeContext
from ups.models.network import Network
from ups.models.registry import get_architecture
from ups.models.spec import ModelSpec

WARMUP_STEPS = 10
SGD_LR = 0.03
ADAMW_LR = 3e-3
FINE_TUNING_LR = 1e-4
LORA_LR = 5e-4
MIN_NEW_HEAD_LR = 0.01  # a new head must learn faster than a pretrained backbone
MAX_MUON_LR = 0.15
MUON_LR_SCALE = 3.2  # the default rate is this over the square root of the step count
AUXILIARY_LR_RATIO = 0.15  # AdamW's rate over Muon's, where Muon's is relative to the weights
ADAMW_UPDATE_RMS = 0.2
NEWTON_SCHULZ_STEPS = 3


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Move the singular values of (count, rows, columns) toward 1 by Newton-Schulz iteration."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    result = (matrices / (norms + 1e-7)).to(dtype)
    result = result.mT if is_tall else result
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.baddbmm(result, polynomial, result, beta=3.4445)
    return result.mT if is_tall else result


class Muon(Optimizer):
    """Jordan's Muon: Nesterov momentum with orthogonalized updates.

    torch.optim.Muon rejects convolution weights, which are not 2-D.

    Args:
        params: Weights with at least two dimensions, of which the first is the output.
        lr: The learning rate. A tensor allows a schedule under CUDA graph capture.
        dtype: The precision of the orthogonalization.
        normalize: Keep each weight's rows at an RMS norm of 1, which makes `lr` a relative step
            size. Valid only before batch norm. Otherwise updates have about the RMS of AdamW's.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float | Tensor = 0.03,
        momentum: float = 0.8,
        dtype: torch.dtype = torch.float32,
        *,
        normalize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "dtype": dtype, "normalize": normalize}
        super().__init__(params, defaults)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # Weights of one shape share their kernel launches.
            weights_by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    weights_by_shape[weight.shape].append(weight)
            for weights in weights_by_shape.values():
                self._update_weights(weights, group)

    def _update_weights(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum_buffer"] for weight in weights]
        torch._foreach_mul_(momenta, group["momentum"])
        torch._foreach_add_(momenta, gradients)
        nesterov_updates = torch._foreach_add(gradients, momenta, alpha=group["momentum"])
        # Moving the channels last matches the memory format, so flattening copies nothing.
        updates = torch.stack([update.movedim(1, -1) for update in nesterov_updates])
        matrices = orthogonalize(updates.flatten(2), group["dtype"])
        step_size = group["lr"]
        if group["normalize"]:
            norms = torch.stack(torch._foreach_norm(weights))
            torch._foreach_mul_(weights, (len(weights[0]) ** 0.5 / norms).unbind())
        else:
            step_size = step_size * ADAMW_UPDATE_RMS * max(matrices.shape[1:]) ** 0.5
        updates = (matrices.to(updates.dtype) * step_size).reshape(updates.shape)
        torch._foreach_sub_(weights, updates.movedim(-1, 2).unbind())


def get_optimizer_name(spec: ModelSpec) -> OptimizerName:
    if spec.train.optimizer != "auto":
        return spec.train.optimizer
    return "muon" if get_architecture(spec).is_builtin else "adamw"


def get_lr_multiplier(optimizer_name: OptimizerName, step: int, step_count: int) -> float:
    """Return the paper's cosine schedule for SGD, and otherwise a warm-up and a linear decay."""
    if optimizer_name == "sgd":
        return math.cos(7 * math.pi / 16 * step / step_count)
    return min(1, (step + 1) / WARMUP_STEPS) * (1 - step / step_count)


def create_optimizers(
    network: Network, spec: ModelSpec, step_count: int, compute: ComputeContext
) -> list[Optimizer]:
    """Return optimizers that together update each trainable parameter once."""
    name = get_optimizer_name(spec)
    groups = network.get_parameter_groups()
    is_cuda = compute.device.type == "cuda"

    def create_group(parameters: list[nn.Parameter], lr: float) -> list[dict[str, Any]]:
        # A graph reads a tensor rate at each replay, whereas a number would become a constant.
        live_lr = torch.tensor(lr, device=compute.device) if is_cuda else lr
        return [{"params": parameters, "lr": live_lr, "initial_lr": lr}] if parameters else []

    if name == "sgd":
        parameters = [*groups.matrices, *groups.vectors, *groups.head]
        sgd_groups = create_group(parameters, spec.train.lr or SGD_LR)
        sgd = SGD(sgd_groups, momentum=0.9, nesterov=True, fused=True)
        for parameter in parameters:  # the fused kernel needs buffers for all parameters or none
            sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return [sgd]

    normalize = name == "muon" and get_architecture(spec).is_builtin
    if normalize:
        lr = spec.train.lr or min(MAX_MUON_LR, MUON_LR_SCALE / step_count**0.5)
    elif network.is_pretrained:
        lr = spec.train.lr or (LORA_LR if spec.train.lora_rank else FINE_TUNING_LR)
    else:
        lr = spec.train.lr or ADAMW_LR
    adamw_lr = AUXILIARY_LR_RATIO * lr if normalize else lr
    head_lr = max(adamw_lr, MIN_NEW_HEAD_LR) if network.is_pretrained else adamw_lr
    adamw_parameters = groups.vectors if name == "muon" else [*groups.matrices, *groups.vectors]
    optimizers: list[Optimizer] = []
    if name == "muon" and groups.matrices:
        muon_groups = create_group(groups.matrices, lr)
        optimizers.append(Muon(muon_groups, dtype=compute.dtype, normalize=normalize))
    if adamw_groups := create_group(adamw_parameters, adamw_lr) + create_group(
        groups.head, head_lr
    ):
        optimizers.append(
            AdamW(adamw_groups, betas=(0.9, 0.99), weight_decay=0, fused=True, capturable=is_cuda)
        )
    return optimizers


def create_scheduler(optimizer: Optimizer, spec: ModelSpec, step_count: int) -> LambdaLR:
    name = get_optimizer_name(spec)
    return LambdaLR(optimizer, lambda step: get_lr_multiplier(name, step, step_count))
