"""WRN-28-2 (Zagoruyko and Komodakis)."""

from pathlib import Path

from torch import Tensor, nn

from ups.models.architectures.layers import (
    create_average_pooling,
    create_conv,
    create_feature_dropout,
    list_block_shapes,
)
from ups.models.network import Network, Standardize
from ups.models.spec import ModelSpec


class WideBlock(nn.Module):
    """A pre-activation residual block. Stored models fix the attribute names."""

    def __init__(self, in_channels: int, out_channels: int, stride: int, spec: ModelSpec) -> None:
        super().__init__()
        self.before = nn.Sequential(nn.BatchNorm2d(in_channels), nn.LeakyReLU(0.1, inplace=True))
        self.branch = nn.Sequential(
            create_conv(in_channels, out_channels, stride=stride),
            nn.BatchNorm2d(out_channels),
            nn.LeakyReLU(0.1, inplace=True),
            create_feature_dropout(spec),
            create_conv(out_channels, out_channels),
        )
        is_projected = in_channels != out_channels
        self.shortcut = create_conv(in_channels, out_channels, 1, stride) if is_projected else None

    def forward(self, inputs: Tensor) -> Tensor:
        activations = self.before(inputs)
        shortcut = inputs if self.shortcut is None else self.shortcut(activations)
        return self.branch(activations) + shortcut


def create_wide_resnet(spec: ModelSpec, _: Path) -> Network:
    channel_count = spec.stored_shape[-1]
    trunk = nn.Sequential(Standardize(channel_count), create_conv(channel_count, 16))
    blocks = [WideBlock(*shape, spec) for shape in list_block_shapes(16, (32, 64, 128))]
    body = nn.Sequential(*blocks, nn.BatchNorm2d(128), nn.LeakyReLU(0.1), *create_average_pooling())
    return Network(trunk, body, nn.Linear(128, len(spec.space.classes)))
