"""Layers that several architectures share."""

from itertools import pairwise

from torch import nn

from ups.models.dropout import MCDropout
from ups.models.spec import ModelSpec

BLOCKS_PER_STAGE = 4


def create_conv(in_channels: int, out_channels: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    """Return a padded convolution with He initialization and no bias."""
    conv = nn.Conv2d(in_channels, out_channels, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return conv


def create_feature_dropout(spec: ModelSpec) -> MCDropout:
    """Return the dropout layer that `model.noise` selects for feature maps."""
    return MCDropout(spec.model.dropout, spec.model.noise)


def create_average_pooling() -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


def list_block_shapes(stem_width: int, stage_widths: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Return (in_channels, out_channels, stride) for each block of a residual network."""
    widths = [stem_width, *(width for width in stage_widths for _ in range(BLOCKS_PER_STAGE))]
    return [
        (in_channels, out_channels, 2 if index and index % BLOCKS_PER_STAGE == 0 else 1)
        for index, (in_channels, out_channels) in enumerate(pairwise(widths))
    ]
