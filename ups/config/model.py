from typing import Annotated, Literal

from pydantic import Field

from ups.config.base import BaseConfig


class ModelConfig(BaseConfig):
    """The network."""

    name: str = Field(
        "fast",
        min_length=1,
        description="fast, fast-deep, cnn13, wrn28-2, shake-shake, r3d18, linear, "
        "a timm name or directory, or module:Class",
    )
    pretrained: bool = Field(True, description="timm models: start from the published weights")
    frozen: bool = Field(True, description="pretrained models: train only a head on their features")
    extra_backbones: list[str] = Field(
        [], description="frozen: further timm models, whose features join those of name"
    )
    layers: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        [], description="frozen: relative depths of intermediate layers to pool as features too"
    )
    prompt: str | None = Field(
        "a photo of a {}",
        pattern=r"\{\}",
        description="frozen ViT-B-16-SigLIP2: describes the class named {}; null: ignore the names",
    )
    int8: bool = Field(
        True, description="frozen transformers and cnn13: 8-bit inference on an x86 CPU"
    )
    input_size: int | None = Field(
        None, ge=8, le=1024, description="timm models: null is decode.size, but at least 98"
    )
    frames: int | None = Field(
        None, ge=1, description="video: frames that the network sees; null: all of decode.frames"
    )
    width: int = Field(32, ge=8, le=256, description="fast, fast-deep: channels of the first block")
    dropout: float = Field(0.05, ge=0, lt=1, description="in training and in the passes")
    noise: Literal["dropout", "spatial", "dropblock"] = Field(
        "dropout", description="what is dropped in feature maps: dropout, spatial or dropblock"
    )

    @property
    def is_frozen(self) -> bool:
        """Whether a timm model only provides features."""
        return self.pretrained and self.frozen

    @property
    def backbone_names(self) -> list[str]:
        return [self.name, *(self.extra_backbones if self.is_frozen else [])]
