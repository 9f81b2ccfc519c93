"""The backbone directory, from which a model is rebuilt offline.

backbone.json has `kind` (builtin, user or timm) and `frozen`. For a timm model it also has `int8`
and the fields of an `EncoderSpec`, with those of any further encoders under `extra_encoders`, and
the directory has their weights. For a user's module the directory has a copy of models/.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

METADATA_FILE_NAME = "backbone.json"
WEIGHTS_FILE_NAME = "weights.safetensors"
BUILTIN_MODELS = ("fast", "fast-deep", "cnn13", "wrn28-2", "shake-shake", "r3d18", "linear")
TOKEN_POOLINGS = ("mean", "max")


class FeatureBlock(NamedTuple):
    """A contiguous range of columns in features.npy."""

    name: str
    width: int


@dataclass(frozen=True)
class EncoderSpec:
    """How to create a timm model and normalise its input."""

    architecture: str
    arguments: dict[str, Any]  # for timm.create_model
    input_size: int
    mean: list[float]
    std: list[float]
    width: int  # of the pooled output
    clip_width: int  # of the last feature map, which is what clips pool
    layer_indices: list[int] = field(default_factory=list)  # intermediate layers to pool as well
    layer_widths: list[int] = field(default_factory=list)
    weights_file_name: str = WEIGHTS_FILE_NAME

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        return cls(
            **{item.name: metadata[item.name] for item in fields(cls) if item.name in metadata}
        )

    def list_blocks(self, *, is_clip: bool) -> list[FeatureBlock]:
        pooled_name = f"{self.architecture}/pooled"
        if is_clip:
            return [FeatureBlock(pooled_name, self.clip_width)]
        return [FeatureBlock(pooled_name, self.width)] + [
            FeatureBlock(f"{self.architecture}/layer{index + 1}-{pooling}", width)
            for index, width in zip(self.layer_indices, self.layer_widths, strict=True)
            for pooling in TOKEN_POOLINGS
        ]


def list_encoder_specs(metadata: Mapping[str, Any]) -> list[EncoderSpec]:
    """Return the encoders of a timm backbone, that of `model.name` first."""
    return list(map(EncoderSpec.from_metadata, [metadata, *metadata.get("extra_encoders", [])]))


def list_feature_blocks(
    metadata: Mapping[str, Any], stored_shape: Sequence[int]
) -> list[FeatureBlock]:
    """Return the blocks that a head reads, for rows of pixels.npy with shape `stored_shape`."""
    if len(stored_shape) == 1:
        return [FeatureBlock("embedding", stored_shape[0])]
    is_clip = len(stored_shape) == 4
    specs = list_encoder_specs(metadata)
    return [block for spec in specs for block in spec.list_blocks(is_clip=is_clip)]


def get_feature_width(metadata: Mapping[str, Any], stored_shape: Sequence[int]) -> int:
    return sum(block.width for block in list_feature_blocks(metadata, stored_shape))
