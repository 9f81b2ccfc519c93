"""3D ResNet-18 (Tran et al.), with dropout before its last stage and its classifier."""

from pathlib import Path

import torch.nn.functional as F
from torch import nn

from ups.models.architectures.layers import create_feature_dropout
from ups.models.dropout import MCDropout
from ups.models.network import Network, Standardize
from ups.models.spec import ModelSpec


def make_temporal_padding_explicit(conv: nn.Conv3d) -> None:
    """Pad before `conv`: oneDNN's bf16 weight gradient is wrong when it pads a two-frame input."""
    temporal_padding, *spatial_padding = map(int, conv.padding)
    conv.padding = (0, *spatial_padding)
    padding = [0] * 4 + [temporal_padding] * 2
    conv.register_forward_pre_hook(lambda _, inputs: F.pad(inputs[0], padding))


def create_r3d18(spec: ModelSpec, _: Path) -> Network:
    from torchvision.models.video import r3d_18

    channel_count = spec.stored_shape[-1]
    resnet = r3d_18(num_classes=len(spec.space.classes))
    resnet.stem[0] = nn.Conv3d(channel_count, 64, (3, 7, 7), (1, 2, 2), (1, 3, 3), bias=False)
    for layer in resnet.modules():
        if isinstance(layer, nn.Conv3d) and layer.padding[0]:
            make_temporal_padding_explicit(layer)
    trunk = nn.Sequential(
        Standardize(channel_count), resnet.stem, resnet.layer1, resnet.layer2, resnet.layer3
    )
    body = nn.Sequential(create_feature_dropout(spec), resnet.layer4, resnet.avgpool, nn.Flatten())
    head = nn.Sequential(MCDropout(spec.model.dropout), resnet.fc)
    return Network(trunk, body, head, is_temporal=True)
