"""Shake-Shake 26 2x96d (Gastaldi)."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ups.models.architectures.layers import (
    create_average_pooling,
    create_conv,
    create_feature_dropout,
    list_block_shapes,
)
from ups.models.network import Network, Standardize
from ups.models.spec import ModelSpec


def create_branch(in_channels: int, out_channels: int, stride: int, spec: ModelSpec) -> nn.Module:
    return nn.Sequential(
        nn.ReLU(),
        create_conv(in_channels, out_channels, stride=stride),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
        create_feature_dropout(spec),
        create_conv(out_channels, out_channels),
        nn.BatchNorm2d(out_channels),
    )


class ShakeBlock(nn.Module):
    """Two residual branches, mixed with random weights in training."""

    def __init__(self, in_channels: int, out_channels: int, stride: int, spec: ModelSpec) -> None:
        super().__init__()
        self.left = create_branch(in_channels, out_channels, stride, spec)
        self.right = create_branch(in_channels, out_channels, stride, spec)
        self.stride = stride
        self.shortcut = nn.Sequential()
        if in_channels != out_channels:
            projection = nn.Conv2d(in_channels * stride, out_channels, 1, groups=stride, bias=False)
            self.shortcut = nn.Sequential(nn.ReLU(), projection, nn.BatchNorm2d(out_channels))

    def forward(self, inputs: Tensor) -> Tensor:
        left = self.left(inputs)
        right = self.right(inputs)
        if self.stride == 2:  # two subsampling grids, one pixel apart
            shifted = inputs.roll((-1, -1), (2, 3))
            inputs = torch.cat([inputs[..., ::2, ::2], shifted[..., ::2, ::2]], 1)
        if not self.training:
            return self.shortcut(inputs) + (left + right) / 2
        # The forward and backward passes use independent mixing weights.
        alpha, beta = torch.rand(2, len(inputs), 1, 1, 1, device=inputs.device, dtype=left.dtype)
        difference = left - right
        mixture = right + beta * difference + (alpha - beta) * difference.detach()
        return self.shortcut(inputs) + mixture


def create_shake_shake(spec: ModelSpec, _: Path) -> Network:
    channel_count = spec.stored_shape[-1]
    trunk = nn.Sequential(Standardize(channel_count), create_conv(channel_count, 16))
    blocks = [ShakeBlock(*shape, spec) for shape in list_block_shapes(16, (96, 192, 384))]
    body = nn.Sequential(*blocks, *create_average_pooling())
    return Network(trunk, body, nn.Linear(384, len(spec.space.classes)))
