"""Merges normalization into convolution weights, which leaves a network's outputs unchanged."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.nn.utils.fusion import fuse_conv_bn_weights


@torch.no_grad()
def fuse_conv_batch_norm(network: nn.Module) -> None:
    """Fuse weight norm, and each batch norm that follows a convolution, in place."""
    for module in list(network.modules()):
        if parametrize.is_parametrized(module, "weight"):
            parametrize.remove_parametrizations(module, "weight")
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        indices = [
            index for index, layer in enumerate(layers) if not isinstance(layer, nn.MaxPool2d)
        ]
        for conv_index, norm_index in pairwise(indices):
            conv = layers[conv_index]
            norm = layers[norm_index]
            if (
                isinstance(conv, nn.Conv2d | nn.Conv3d)
                and (type(norm) is nn.BatchNorm2d or type(norm) is nn.BatchNorm3d)
                and norm.running_mean is not None
                and norm.running_var is not None
                # Only an increasing function commutes with max pooling.
                and (norm_index == conv_index + 1 or norm.weight is None or (norm.weight > 0).all())
            ):
                statistics = (norm.running_mean, norm.running_var, norm.eps)
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, *statistics, norm.weight, norm.bias
                )
                layers[norm_index] = nn.Identity()
