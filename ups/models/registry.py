"""The registry of architectures, and the construction of a network from a ModelSpec."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from ups.artifacts.backbone import EncoderSpec, get_feature_width
from ups.errors import ConfigError
from ups.models.architectures.cnn13 import create_cnn13
from ups.models.architectures.fast_cnn import create_deep_cnn, create_fast_cnn
from ups.models.architectures.r3d import create_r3d18
from ups.models.architectures.shake_shake import create_shake_shake
from ups.models.architectures.wide_resnet import create_wide_resnet
from ups.models.dropout import MCDropout
from ups.models.lora import add_lora_adapters
from ups.models.network import Classifier, Network, Standardize
from ups.models.pretrained import Encoder
from ups.models.spec import ModelSpec
from ups.models.user_module import create_user_module

INPUT_KINDS = {1: "embeddings", 3: "images", 4: "clips"}  # by the number of stored dimensions
HEAD_GAIN = 110


@dataclass(frozen=True)
class Architecture:
    """A registry entry.

    Attributes:
        create: Takes the spec and the backbone directory, and returns a new network.
        input_kinds: The values of INPUT_KINDS that the network accepts.
        is_resizable: Whether training may reduce the resolution (`train.shrink`).
        is_builtin: Whether the layers are this package's own. Then every convolution feeds batch
            norm, and the forward pass has no data-dependent control flow.
    """

    create: Callable[[ModelSpec, Path], Network]
    input_kinds: tuple[str, ...] = ("images", "clips")
    is_resizable: bool = False
    is_builtin: bool = True


def _create_head(spec: ModelSpec, width: int) -> nn.Module:
    # Adam's step is equal for all weights, so without this scale logits would grow with the width.
    classifier = Classifier(width, len(spec.space.classes), HEAD_GAIN / width)
    return nn.Sequential(MCDropout(spec.model.dropout), classifier)


def _create_linear_network(spec: ModelSpec, _: Path) -> Network:
    width = get_feature_width(spec.backbone, spec.stored_shape)
    return Network(Standardize(width), nn.Identity(), _create_head(spec, width))


def _create_timm_network(spec: ModelSpec, backbone_directory: Path) -> Network:
    weights_directory = backbone_directory if spec.model.pretrained else None
    # Intermediate layers and extra encoders apply only to frozen features.
    encoder_spec = EncoderSpec.from_metadata(spec.backbone)
    encoder_spec = replace(encoder_spec, layer_indices=[], layer_widths=[])
    encoder = Encoder(encoder_spec, weights_directory)
    if spec.train.lora_rank:
        add_lora_adapters(encoder.net, spec.train.lora_rank)
    (block,) = encoder_spec.list_blocks(is_clip=len(spec.stored_shape) == 4)
    head = _create_head(spec, block.width)
    return Network(
        encoder, nn.Identity(), head, is_temporal=True, is_pretrained=spec.model.pretrained
    )


def _create_user_network(spec: ModelSpec, backbone_directory: Path) -> Network:
    class_count = len(spec.space.classes)
    module = create_user_module(
        spec.model.name, backbone_directory, class_count, spec.stored_shape[-1]
    )
    return Network(nn.Identity(), module, nn.Identity())


ARCHITECTURES = {
    "fast": Architecture(create_fast_cnn, is_resizable=True),
    "fast-deep": Architecture(create_deep_cnn, is_resizable=True),
    "cnn13": Architecture(create_cnn13),
    "wrn28-2": Architecture(create_wide_resnet),
    "shake-shake": Architecture(create_shake_shake),
    "r3d18": Architecture(create_r3d18, input_kinds=("clips",)),
    "linear": Architecture(_create_linear_network, ("embeddings",), is_builtin=False),
}
FROZEN_HEAD = Architecture(_create_linear_network, is_builtin=False)
TIMM_NETWORK = Architecture(_create_timm_network, is_builtin=False)
USER_NETWORK = Architecture(_create_user_network, tuple(INPUT_KINDS.values()), is_builtin=False)


def get_architecture(spec: ModelSpec) -> Architecture:
    """Return the registry entry that constructs `spec`."""
    if spec.backbone["kind"] == "user":
        return USER_NETWORK
    if spec.backbone["kind"] == "timm":
        return FROZEN_HEAD if spec.reads_features else TIMM_NETWORK
    return ARCHITECTURES[spec.model.name]


def create_model(spec: ModelSpec, backbone_directory: Path) -> Network:
    """Return a new network on the CPU, initialized from torch's generator or pretrained weights.

    Raises:
        ConfigError: The architecture does not support the kind of input, or LoRA.
    """
    architecture = get_architecture(spec)
    input_kind = INPUT_KINDS[len(spec.stored_shape)]
    if input_kind not in architecture.input_kinds:
        alternative = "linear" if input_kind == "embeddings" else "fast"
        raise ConfigError(
            f"model.name: {spec.model.name} cannot read {input_kind}. Use {alternative}."
        )
    if spec.train.lora_rank and not (architecture is TIMM_NETWORK and spec.model.pretrained):
        raise ConfigError(
            f"train.lora_rank={spec.train.lora_rank} needs a pretrained timm model, but "
            f"model.name is {spec.model.name} and model.pretrained is {spec.model.pretrained}."
        )
    return architecture.create(spec, backbone_directory)


def restore_model(
    spec: ModelSpec, backbone_directory: Path, state: Mapping[str, Tensor]
) -> Network:
    """Return a network with the weights `state`, in evaluation mode on the CPU."""
    with torch.random.fork_rng(devices=[]):  # initialization must not advance the caller's stream
        network = create_model(spec, backbone_directory)
    network.load_state_dict(state)
    return network.eval()
