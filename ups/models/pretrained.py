"""A timm model, rebuilt offline from the backbone directory."""

import math
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ups.artifacts.backbone import EncoderSpec
from ups.artifacts.tables import translate_read_errors


class Encoder(nn.Module):
    """Maps images (N, C, H, W) or clips (N, C, T, H, W) in [0, 1] to features (N, width).

    The columns are those of `spec.list_blocks`. Without `directory` the weights are random.
    """

    def __init__(self, spec: EncoderSpec, directory: Path | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.net = _load_timm_model(spec, directory) if directory else _create_timm_model(spec)
        self.mean = nn.Buffer(torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor(spec.std).view(-1, 1, 1), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim == 5:
            frames = self._preprocess(inputs.transpose(1, 2).flatten(0, 1))
            feature_maps = self._compute_feature_maps(frames).unflatten(0, (-1, inputs.shape[2]))
            return pool_by_motion(feature_maps.float(), inputs)
        images = self._preprocess(inputs)
        if not self.spec.layer_indices:
            return self.net(images)
        last_map, feature_maps = self.net.forward_intermediates(
            images, indices=self.spec.layer_indices, norm=True
        )
        blocks = [self.net.forward_head(last_map)]
        for feature_map in feature_maps:
            blocks += [feature_map.mean((2, 3)), feature_map.amax((2, 3))]
        return torch.cat(blocks, 1)

    def _compute_feature_maps(self, images: Tensor) -> Tensor:
        """Return the last feature map as (N, width, h, w), whatever the model's own layout."""
        features = self.net.forward_features(images)
        if features.ndim == 3:
            side = math.isqrt(features.shape[1] - getattr(self.net, "num_prefix_tokens", 0))
            return features[:, -(side**2) :].transpose(1, 2).unflatten(2, (side, side))
        is_channels_last = getattr(self.net, "output_fmt", "") == "NHWC"
        return features.movedim(-1, 1) if is_channels_last else features

    def _preprocess(self, images: Tensor) -> Tensor:
        size = self.spec.input_size
        if images.shape[-1] != size:
            antialias = images.shape[-1] > size
            images = F.interpolate(images.float(), size, mode="bicubic", antialias=antialias)
            images = images.clamp(0, 1)
        images = (images - self.mean) / self.std  # broadcasts one channel to three
        return images.to(next(self.net.parameters()).dtype)


def _create_timm_model(spec: EncoderSpec) -> Any:
    import timm  # takes seconds to import, and only timm models need it

    return timm.create_model(spec.architecture, **spec.arguments)


def _load_timm_model(spec: EncoderSpec, directory: Path) -> Any:
    weights_path = directory / spec.weights_file_name
    with translate_read_errors(weights_path, SafetensorError):
        state = load_file(weights_path)
    with torch.device("meta"):  # random initialisation takes over a second for a ViT-B
        model = _create_timm_model(spec)
    if any(name not in state for name, _ in model.named_buffers()):  # computed on construction
        with torch.random.fork_rng(devices=[]):
            model = _create_timm_model(spec)
    model.load_state_dict(state, assign=True)
    return model


def pool_by_motion(feature_maps: Tensor, clips: Tensor) -> Tensor:
    """Average (N, T, width, h, w) maps, weighting positions where pixels and features vary in time.

    An unweighted average describes the static scene rather than the action.
    """
    pixel_std = clips.std(2, correction=0).mean(1, keepdim=True)
    pixel_motion = F.adaptive_avg_pool2d(pixel_std, feature_maps.shape[-1])
    feature_motion = feature_maps.detach().var(1, correction=0).mean(1, keepdim=True)
    weights = (pixel_motion + 1e-3) * (feature_motion + 1e-6) ** 2
    return (feature_maps.mean(1) * weights).sum((2, 3)) / weights.sum((2, 3))
