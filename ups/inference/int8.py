"""8-bit convolutions, which an x86 CPU runs about twice as fast as floating-point ones.

Batch norm's weights give each channel's range, so no calibration data is needed, and a sample's
scores do not depend on its batch.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ups.models.device import ComputeContext
from ups.models.dropout import MCDropout
from ups.models.network import Network

CLIP_STD_COUNT = 10  # standard deviations above a channel's mean at which it is clipped
ZERO_POINT = 24  # levels below 0, for a leaky ReLU with slope 0.1


class Int8Conv(nn.Module):
    """A quantized copy of `conv`, whose input channels are clipped at `input_maxima`."""

    def __init__(self, conv: nn.Conv2d, input_maxima: Tensor, compute: ComputeContext) -> None:
        super().__init__()
        self.input_scales = ((255 - ZERO_POINT) / input_maxima).to(compute.dtype)[:, None, None]
        self.offset = torch.tensor(ZERO_POINT + 0.5, dtype=compute.dtype)  # the cast truncates
        weight = conv.weight.detach() / self.input_scales.float()
        scales = weight.abs().amax((1, 2, 3)).clamp_min(1e-20) / compute.max_int8_weight
        quantized = (weight / scales[:, None, None, None]).round().to(torch.int8).contiguous()
        geometry = (conv.stride, conv.padding, conv.dilation, conv.groups)
        packed = torch.ops.onednn.qconv_prepack(quantized, scales, 1.0, ZERO_POINT, *geometry, None)
        self.arguments = (packed, scales, torch.zeros_like(scales).long(), conv.bias, *geometry)

    def forward(self, inputs: Tensor) -> Tensor:
        levels = torch.addcmul(self.offset, inputs, self.input_scales).clamp_(0, 255)
        output_options: tuple = (1.0, 0, self.offset.dtype, "none", [], "")
        return torch.ops.onednn.qconv2d_pointwise(
            levels.short().byte(), 1.0, ZERO_POINT, *self.arguments, *output_options
        )


def compute_input_maxima(network: Network) -> dict[str, Tensor]:
    """Return the input range of each convolution after batch norm and a leaky ReLU, by name."""
    layers = [
        (f"{part_name}.{name}", layer)
        for part_name in ("trunk", "body")
        if type(part := getattr(network, part_name)) is nn.Sequential
        for name, layer in part.named_children()
    ]
    maxima_by_name = {}
    maxima = None
    for (_, previous), (name, layer) in pairwise(layers):
        if isinstance(previous, nn.BatchNorm2d) and isinstance(layer, nn.LeakyReLU):
            maxima = (previous.bias.abs() + CLIP_STD_COUNT * previous.weight.abs() + 1e-6).detach()
        elif maxima is not None and isinstance(layer, MCDropout):
            maxima = maxima / (1 - layer.rate)
        elif maxima is not None and isinstance(layer, nn.Conv2d):
            maxima_by_name[name] = maxima
            maxima = None
    return maxima_by_name
