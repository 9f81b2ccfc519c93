"""CNN-13 (Laine and Aila), with weight normalization."""

from itertools import pairwise
from pathlib import Path

from torch import nn
from torch.nn.utils.parametrizations import weight_norm

from ups.models.architectures.layers import create_average_pooling, create_feature_dropout
from ups.models.network import Network, Standardize
from ups.models.spec import ModelSpec


def create_conv_stack(*widths: int, size: int = 3, padding: int = 1) -> list[nn.Module]:
    return [
        layer
        for in_channels, out_channels in pairwise(widths)
        for layer in (
            weight_norm(nn.Conv2d(in_channels, out_channels, size, padding=padding)),
            nn.BatchNorm2d(out_channels),
            nn.LeakyReLU(0.1, inplace=True),
        )
    ]


def create_cnn13(spec: ModelSpec, _: Path) -> Network:
    image_size, channel_count = spec.stored_shape[-2:]
    trunk = nn.Sequential(
        Standardize(channel_count),
        *create_conv_stack(channel_count, 128, 128, 128),
        nn.MaxPool2d(2),
    )
    body = nn.Sequential(
        create_feature_dropout(spec),
        *create_conv_stack(128, 256, 256, 256),
        nn.MaxPool2d(2),
        create_feature_dropout(spec),
        *create_conv_stack(256, 512, padding=int(image_size < 12)),
        *create_conv_stack(512, 256, 128, size=1, padding=0),
        *create_average_pooling(),
    )
    return Network(trunk, body, weight_norm(nn.Linear(128, len(spec.space.classes))))
