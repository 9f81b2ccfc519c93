"""8-bit linear layers for a frozen transformer, which an x86 CPU runs faster than fp32 ones.

A transformer's activations have a few very large channels, which would leave the others almost no
levels. A Hadamard rotation of both inputs and weights leaves the product unchanged, and spreads
each such channel over 32 (Ashkboos et al., 2024). Each token has its own scale, so no
calibration data is needed, and a sample's features do not depend on its batch.
"""

from functools import reduce

import torch
from torch import Tensor, nn

from ups.models.device import ComputeContext

ROTATION = reduce(torch.kron, [torch.tensor([[1, 1], [1, -1]])] * 5) / 32**0.5  # Sylvester's
ROTATION_SIZE = len(ROTATION)
MAX_INPUT_LEVEL = 127
ZERO_POINT = 128
MIN_WIDTH = 256  # narrower layers gain no time


def _rotate_and_scale(rows: Tensor, max_level: int) -> tuple[Tensor, Tensor]:
    """Return `rows` rotated and scaled to at most `max_level`, and each row's divisor."""
    rotated = (rows.reshape(-1, ROTATION_SIZE) @ ROTATION).view(-1, rows.shape[-1])
    scales = torch.maximum(rotated.amax(1), -rotated.amin(1)).clamp_min(1e-20) / max_level
    return rotated.mul_(1 / scales[:, None]), scales


class Int8Linear(nn.Module):
    """A quantized copy of `linear`."""

    @torch.no_grad()
    def __init__(self, linear: nn.Linear, compute: ComputeContext) -> None:
        super().__init__()
        weight, scales = _rotate_and_scale(linear.weight, compute.max_int8_weight)
        packed = torch.ops.onednn.qlinear_prepack(weight.round_().char(), None)
        self.arguments = (packed, scales, torch.zeros_like(scales).long(), None)
        self.bias = torch.zeros_like(scales) if linear.bias is None else linear.bias.clone()

    def forward(self, inputs: Tensor) -> Tensor:
        levels, scales = _rotate_and_scale(inputs, MAX_INPUT_LEVEL)
        levels = levels.add_(ZERO_POINT + 0.5).int().byte()  # the cast truncates
        output_options: tuple = (1.0, 0, torch.float32, "none", [], "")
        outputs = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, ZERO_POINT, *self.arguments, *output_options
        )
        torch.addcmul(self.bias, outputs, scales[:, None], out=outputs)
        return outputs.view(*inputs.shape[:-1], -1)


def quantize_transformer(model: nn.Module, compute: ComputeContext) -> None:
    """Replace the wide linear layers of timm's standard transformer blocks by `Int8Linear`.

    Other blocks are left as they are, since some read their layers' weights directly.
    """
    from timm.models.vision_transformer import Block

    for block in [module for module in model.modules() if type(module) is Block]:
        for name, layer in list(block.named_modules()):
            if type(layer) is not nn.Linear or layer.in_features % ROTATION_SIZE:
                continue
            if layer.in_features >= MIN_WIDTH:
                block.set_submodule(name, Int8Linear(layer, compute))
