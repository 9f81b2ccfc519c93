"""The default networks: `fast` for a CPU and `fast-deep` for a GPU.

Both follow the design of Jordan's cifar10-airbench: a whitening stem, identity initialization and
pooling before normalization.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ups.models.architectures.layers import create_feature_dropout
from ups.models.dropout import MCDropout
from ups.models.network import Classifier, FittedLayer, Network, Standardize
from ups.models.spec import ModelSpec


class Whiten(nn.Conv2d, FittedLayer):
    """Projects 3x3 patches onto their whitened principal components, with both signs."""

    def __init__(self, channel_count: int) -> None:
        super().__init__(channel_count, 2 * min(16, 8 * channel_count), 3, padding=1, bias=False)
        self.requires_grad_(False)

    def fit(self, inputs: Tensor) -> None:
        stride = 1 + inputs.shape[-1] // 12
        patches = F.unfold(inputs, 3, stride=stride).transpose(1, 2).flatten(0, 1)
        variances, axes = torch.linalg.eigh((patches.T @ patches).double() / len(patches))
        filters = (axes / (variances + 5e-4).sqrt()).T[-self.out_channels // 2 :]
        self.weight.copy_(torch.cat([filters, -filters]).reshape(self.weight.shape))


class Residual(nn.Sequential):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class GlobalMaxPool(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.amax((2, 3))


def create_block(in_channels: int, out_channels: int, *, pool: bool = False) -> list[nn.Module]:
    """Return a convolution block. Pooling precedes batch norm, which quarters the latter's cost."""
    conv = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
    nn.init.dirac_(conv.weight[: min(in_channels, out_channels)])
    norm = nn.BatchNorm2d(out_channels, momentum=0.3)
    norm.weight.requires_grad_(False)
    return [conv, *[nn.MaxPool2d(2, ceil_mode=True)] * pool, norm, nn.GELU()]


def create_stage(in_channels: int, out_channels: int, depth: int, *, pool: bool) -> list[nn.Module]:
    """Return a block, followed by a residual branch of `depth` blocks."""
    layers = create_block(in_channels, out_channels, pool=pool)
    branch = [layer for _ in range(depth) for layer in create_block(out_channels, out_channels)]
    return [*layers, Residual(*branch)] if depth else layers


def create_cnn(spec: ModelSpec, multipliers: tuple[int, ...], depths: tuple[int, ...]) -> Network:
    """Return three stages that reduce the side to about 4. Small images skip the first poolings.

    `multipliers` are the stages' widths in units of `model.width`.
    """
    image_size, channel_count = spec.stored_shape[-2:]
    pooling_count = (image_size + 4).bit_length() - 3
    first_width, middle_width, last_width = (spec.model.width * factor for factor in multipliers)
    stem = Whiten(channel_count)
    layers = [Standardize(channel_count), stem, nn.GELU()]
    layers += create_stage(stem.out_channels, first_width, depths[0], pool=pooling_count >= 3)
    for _ in range(pooling_count - 3):
        layers += create_stage(first_width, first_width, depths[0], pool=True)
    layers += create_stage(first_width, middle_width, depths[1], pool=pooling_count >= 2)
    last_layers = [*create_stage(middle_width, last_width, depths[2], pool=True), GlobalMaxPool()]
    classifier = Classifier(last_width, len(spec.space.classes), 4 / last_width**0.5)
    head = nn.Sequential(MCDropout(spec.model.dropout), classifier)
    if spec.model.noise == "dropout":
        return Network(nn.Sequential(*layers, *last_layers), nn.Identity(), head)
    body = nn.Sequential(create_feature_dropout(spec), *last_layers)
    return Network(nn.Sequential(*layers), body, head[1:])


def create_fast_cnn(spec: ModelSpec, _: Path) -> Network:
    return create_cnn(spec, multipliers=(1, 2, 6), depths=(0, 1, 1))


def create_deep_cnn(spec: ModelSpec, _: Path) -> Network:
    return create_cnn(spec, multipliers=(1, 4, 4), depths=(2, 2, 2))
