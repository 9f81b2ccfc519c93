"""Dropout, SpatialDropout and DropBlock, for training and for MC inference."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLOCK_SIZE = 3


class MCDropout(nn.Module):
    """Dropout whose inference masks are a function of `seed`.

    In training each sample draws its own mask. In an inference pass all samples share one mask, so
    a sample's scores do not depend on its batch, shard or order. A `seed` of None disables dropout
    in inference.
    """

    def __init__(self, rate: float, kind: str = "dropout") -> None:
        super().__init__()
        self.rate = rate
        self.kind = kind
        self.seed: tuple[int, ...] | None = None
        self._masks: dict[tuple[object, ...], Tensor] = {}

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.rate or not (self.training or self.seed):
            return inputs
        # `template` has the shape and memory format of the mask.
        template = inputs
        if self.kind == "spatial":
            template = inputs[(slice(None),) * 2 + (slice(1),) * (inputs.ndim - 2)]
        if self.training:
            uniform = torch.rand_like(template, dtype=torch.float32)
            return inputs * self._convert_to_mask(uniform).to(inputs.dtype)
        # A network may apply one layer to inputs of several shapes.
        shape = (1, *map(int, template.shape[1:]))
        cache_key = (self.seed, shape, inputs.dtype, inputs.device)
        if cache_key not in self._masks:
            uniform = torch.from_numpy(np.random.default_rng(self.seed).random(shape, np.float32))
            mask = self._convert_to_mask(uniform)
            self._masks[cache_key] = torch.empty_like(template[:1]).copy_(mask)
        return inputs * self._masks[cache_key]

    def _convert_to_mask(self, uniform: Tensor) -> Tensor:
        if self.kind != "dropblock" or uniform.ndim < 4:
            return uniform.ge_(self.rate).div_(1 - self.rate)
        # Each center zeroes a square. This threshold keeps 1 - rate of the interior positions.
        centers = (uniform > (1 - self.rate) ** (1 / BLOCK_SIZE**2)).float().flatten(1, -3)
        mask = 1 - F.max_pool2d(centers, BLOCK_SIZE, 1, BLOCK_SIZE // 2).reshape(uniform.shape)
        return mask / mask.mean(tuple(range(1, mask.ndim)), keepdim=True).clamp_min(1e-3)


def replace_dropout_layers(module: nn.Module) -> nn.Module:
    """Replace torch's dropout layers in `module` with MCDropout, in place."""
    for name, child in module.named_children():
        if isinstance(child, nn.Dropout):
            setattr(module, name, MCDropout(child.p))
        elif isinstance(child, nn.Dropout1d | nn.Dropout2d | nn.Dropout3d):
            setattr(module, name, MCDropout(child.p, "spatial"))
        else:
            replace_dropout_layers(child)
    return module
